#include "policy/state/stamp.h"

#include <inttypes.h>

#include "policy/base/file.h"
#include "policy/base/hash.h"
#include "policy/state/plan.h"

enum { LIST_MAX = 8 << 20 };

uint64_t stamp_of(const struct stat *status)
{
    const int64_t facts[] = {(int64_t)status->st_ino, status->st_size,
                             status->st_mtim.tv_sec,  status->st_mtim.tv_nsec,
                             status->st_ctim.tv_sec,  status->st_ctim.tv_nsec};
    uint64_t hash = hash_more(HASH_START, facts, sizeof facts);
    return hash ? hash : 1;
}

uint64_t stamp_at(int dir, const char *path)
{
    struct stat status;
    return fstatat(dir, path, &status, AT_SYMLINK_NOFOLLOW) == 0 ? stamp_of(&status) : 0;
}

const char *stamp_record(const char *store, const char *item, const char *suffix)
{
    return strf("%s/" STATE_RECORDS "/%016" PRIx64 "%s", store, hash_text(item), suffix);
}

void stamp_list_add(struct buffer *list, uint64_t stamp, const char *path)
{
    buffer_add(list, &stamp, sizeof stamp);
    buffer_add(list, path, strlen(path) + 1);
}

bool stamp_list_holds(const char *file, uint64_t request)
{
    ARENA_SCOPE;
    size_t size = 0;
    const char *list = read_file_exact(AT_FDCWD, file, LIST_MAX, &size);
    size_t at = 0;
    while (list && at + sizeof request < size) {
        const char *path = list + at + sizeof request;
        uint64_t now = at ? stamp_at(AT_FDCWD, path) : request;
        if (memcmp(list + at, &now, sizeof now) != 0)
            return false;
        at += sizeof request + strlen(path) + 1;
    }
    return at && at == size;
}

#include "policy/state/stamp.h"

#include <inttypes.h>

#include "policy/base/file.h"
#include "policy/state/plan.h"

enum { LIST_MAX = 8 << 20 };

/* FNV-1a. A collision only delays a change until the next one. */
#define HASH_START 0xcbf29ce484222325

static uint64_t hash_byte(uint64_t hash, unsigned char byte)
{
    return (hash ^ byte) * 0x100000001b3;
}

uint64_t stamp_of(const struct stat *status)
{
    const int64_t facts[] = {(int64_t)status->st_ino, status->st_size,
                             status->st_mtim.tv_sec,  status->st_mtim.tv_nsec,
                             status->st_ctim.tv_sec,  status->st_ctim.tv_nsec};
    uint64_t hash = HASH_START;
    array_each (fact, facts)
        for (int shift = 0; shift < 64; shift += 8)
            hash = hash_byte(hash, (unsigned char)((uint64_t)*fact >> shift));
    return hash ? hash : 1;
}

uint64_t stamp_at(int dir, const char *path)
{
    struct stat status;
    return fstatat(dir, path, &status, AT_SYMLINK_NOFOLLOW) == 0 ? stamp_of(&status) : 0;
}

uint64_t stamp_text(const char *text)
{
    uint64_t hash = HASH_START;
    for (; *text; text++)
        hash = hash_byte(hash, (unsigned char)*text);
    return hash;
}

const char *stamp_record(const char *store, const char *item, const char *suffix)
{
    return strf("%s/" STATE_RECORDS "/%016" PRIx64 "%s", store, stamp_text(item), suffix);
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

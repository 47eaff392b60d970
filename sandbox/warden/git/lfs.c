/* Carries the files of Git LFS, each of which is named by its SHA-256. */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/git/mirror.h"
#include "sandbox/warden/git/carry.h"
#include "sandbox/warden/git/objects.h"

/* The copy is what gets hashed, since the sandbox can still change the original. */
static int carry_file(struct member *repo, const char *folder, const char *name)
{
    const char *target = strf("%s/" GIT_LFS_STORE "/%.2s/%.2s", repo->host.dir, name, name + 2);
    const char *draft = strf("claude-sandbox-%s.tmp", path_name(repo->carry->folder));
    if (read_link(AT_FDCWD, path_join(folder, name)) ||
        file_exists(AT_FDCWD, path_join(target, name)))
        return 0;
    AUTO_CLOSE int dir = make_folders(AT_FDCWD, target, 0777);
    if (dir < 0)
        return -1;
    int result = mirror_file(AT_FDCWD, path_join(folder, name), dir, draft);
    if (result == 0 && str_eq(digest_file(path_join(target, draft)), name) &&
        fchmodat(dir, draft, 0644, 0) == 0 && renameat(dir, draft, dir, name) == 0)
        return 0;
    bool for_now = result < 0 && (errno == ENOSPC || errno == EDQUOT || errno == EIO);
    unlinkat(dir, draft, 0);
    if (!for_now)
        note_refusal(repo, GIT_LFS_STORE, name, "its content does not match its name");
    return for_now ? -1 : 0;
}

static int carry_level(struct member *repo, const char *folder, int levels)
{
    struct strings names;
    if (list_folder(AT_FDCWD, folder, &names) < 0)
        return 0;
    vec_each (name, &names)
        if (levels ? carry_level(repo, path_join(folder, *name), levels - 1) < 0
                   : strlen(*name) == 64 && git_is_object_id(*name) &&
                         carry_file(repo, folder, *name) < 0)
            return -1;
    return 0;
}

int lfs_carry(struct member *repo)
{
    return carry_level(repo, path_join(repo->inside.dir, GIT_LFS_STORE), 2);
}

void lfs_link_inward(const struct member *repo)
{
    AUTO_CLOSE int host = open_exact(AT_FDCWD, repo->host.dir, O_PATH, 0);
    AUTO_CLOSE int inside = open_exact(AT_FDCWD, repo->inside.dir, O_PATH, 0);
    /* Without the links, LFS names the files that it misses. */
    (void)mirror_large_files(&repo->carry->copy, repo->name, host, inside);
}

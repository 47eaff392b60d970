#include "sandbox/warden/review/walk.h"

#include <errno.h>
#include <fts.h>
#include <stdio.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/review/report.h"

struct walk {
    const char *workspace;
    const struct scope *scope;
    size_t listed, counted;
};

static void list(struct walk *walk, bool counts, const char *kind, const char *path,
                 const char *detail)
{
    if (!walk->listed++)
        puts("In the whole tree:");
    walk->counted += counts;
    puts(text_inert(strf("%s %s%s", kind, report_path(path, walk->workspace), detail)));
}

static void visit_folder(struct walk *walk, const char *path)
{
    struct scan scan = {.scope = walk->scope};
    if (strstr(strf("%s/", path + strlen(walk->workspace)), "/.git/") ||
        !traps_find_at(&scan, path))
        return;
    list(walk, scan.traps.count > 0, "nested repository", path,
         scan.traps.count ? ", in which git would run code:" : " (ordinary)");
    vec_each (trap, &scan.traps)
        printf("    %s\n",
               text_inert(strf("%s (%s)", report_path(trap->path, walk->workspace), trap->what)));
}

static void visit_link(struct walk *walk, const char *path)
{
    const char *end = resolve_from(path_parent(path), path_name(path)).path;
    const char *target = read_link(AT_FDCWD, path);
    if (target && (!end || !path_within(end, walk->workspace)))
        list(walk, true, "symlink", path, strf(" points outside, to %s", end ? end : target));
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

size_t walk_workspace(const char *workspace, const struct scope *scope)
{
    struct walk walk = {.workspace = workspace, .scope = scope};
    FTS *tree =
        fts_open((char *[]){strf("%s", workspace), NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    for (const FTSENT *entry; tree && (errno = 0, entry = fts_read(tree));) {
        ARENA_SCOPE;
        const char *path = entry->fts_path;
        if (entry->fts_info == FTS_D && entry->fts_level > 0)
            visit_folder(&walk, path);
        else if (entry->fts_info == FTS_SL)
            visit_link(&walk, path);
        else if (entry->fts_info == FTS_F && entry->fts_statp->st_mode & (S_ISUID | S_ISGID))
            list(&walk, true, entry->fts_statp->st_mode & S_ISUID ? "setuid file" : "setgid file",
                 path, "");
        else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
                 entry->fts_info == FTS_NS)
            list(&walk, true, "cannot search", path, strf(": %s", strerror(entry->fts_errno)));
    }
    if (errno)
        list(&walk, true, "cannot search all of", workspace, strf(": %s", strerror(errno)));
    if (tree)
        fts_close(tree);
    return walk.counted;
}

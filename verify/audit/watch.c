#include "verify/audit/watch.h"

#include <signal.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/agents.h"
#include "policy/base/file.h"
#include "policy/base/path.h"

#define DECOY_PREFIX ".claude-sandbox-decoy-"

struct strings watch_usual_roots(const char *home, const char *tool)
{
    static const char *const starts[] = {".", ".config/", ".cache/", ".local/share/",
                                         ".local/state/"};
    struct strings roots = {0};
    const struct agent *agent = agent_find(tool);
    for (const struct agent_state *state = agent ? agent->state : NULL; state && state->path;
         state++)
        vec_push(&roots, path_join(home, state->path));
    if (!*tool || *tool == '.')
        return roots;
    array_each (start, starts)
        strings_add_once(&roots, strf("%s/%s%s", home, *start, tool));
    vec_push(&roots, strf("%s/.%src", home, tool));
    return roots;
}

/* The keeper makes the decoy, and removes it when the channel closes. It has a session of its own,
 * so that a signal to the caller's group does not cut that short. */
static _Noreturn void keep_decoy(int channel, const char *folder, const char *name, bool temporary)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    if (temporary && mkdir(folder, 0700) < 0)
        _exit(1);
    struct stat before;
    const char *path = path_join(folder, name);
    char made = (char)(stat(folder, &before) == 0 && mknod(path, S_IFREG | 0600, 0) == 0), end;
    if (made && write(channel, &made, 1) == 1)
        (void)!read(channel, &end, 1);
    if (made && unlink(path) == 0)
        utimensat(AT_FDCWD, folder, (struct timespec[]){before.st_atim, before.st_mtim}, 0);
    if (temporary)
        rmdir(folder);
    _exit(0);
}

static bool shows(const struct inventory *a, const struct inventory *b, enum change change,
                  const char *name)
{
    struct differences differences = inventory_compare(a, b);
    vec_each (difference, &differences)
        if (difference->change == change && str_eq(difference->entry->path, name))
            return true;
    return false;
}

/* 1 once proven, 0 if the folder can hold no decoy. *clean is the folder without it. */
static int prove(const char *folder, const char *name, bool temporary, struct inventory *clean)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0)
        return fail_errno("cannot place a decoy in %s", folder);
    struct inventory before = inventory_take(AT_FDCWD, folder, NULL), marked = {0};
    pid_t keeper = fork();
    if (keeper == 0) {
        close(channel[0]);
        keep_decoy(channel[1], folder, name, temporary);
    }
    close(channel[1]);
    char made = 0;
    if (read(channel[0], &made, 1) == 1)
        marked = inventory_take(AT_FDCWD, folder, NULL);
    close(channel[0]);
    if (keeper < 0 || waitpid(keeper, NULL, 0) < 0)
        return fail_errno("cannot place a decoy in %s", folder);
    *clean = made ? inventory_take(AT_FDCWD, folder, NULL) : before;
    if (made && !shows(&before, &marked, CHANGE_CREATED, name))
        return fail("a decoy in %s did not show, so changes there would not either", folder);
    if (made && !shows(&marked, clean, CHANGE_REMOVED, name))
        return fail("the decoy %s did not go away; remove it", path_join(folder, name));
    return made;
}

/* For a root that is missing, read-only or a file. One proof serves them all. */
static int prove_elsewhere(const char *name)
{
    static int proven;
    static const char *const parents[] = {"/dev/shm", "/tmp"};
    array_each (parent, parents)
        if (!proven)
            proven = prove(path_join(*parent, name), name, true, &(struct inventory){0});
    return proven ? proven : fail("cannot place a decoy in /dev/shm or /tmp; use --no-watch");
}

int watch_begin(struct watch *watch, const char *root)
{
    const char *real = canonical_path(root);
    unsigned long long unique;
    if (getrandom(&unique, sizeof unique, 0) < 0)
        return fail_errno("cannot name a decoy");
    const char *name = strf(DECOY_PREFIX "%016llx", unique);
    *watch = (struct watch){.root = real ? real : root};
    int proven = 0;
    if (is_folder(watch->root))
        proven = prove(watch->root, name, false, &watch->before);
    else
        watch->before = inventory_take(AT_FDCWD, watch->root, NULL);
    watch->decoy_in_root = proven > 0;
    return proven < 0 || (!proven && prove_elsewhere(name) < 0) ? -1 : 0;
}

/* Histories and lists of projects: the files that lie directly in the root. */
static bool is_index(const struct tree_entry *entry)
{
    return S_ISREG(entry->mode) && !strchr(entry->path, '/');
}

/* Another isolate may be proving its own detector here. */
static struct inventory without_decoys(const struct inventory *inventory)
{
    struct inventory rest = {.unreadable = inventory->unreadable};
    vec_each (entry, &inventory->entries)
        if (!is_index(entry) || entry->size || !str_after(entry->path, DECOY_PREFIX))
            vec_push(&rest.entries, *entry);
    return rest;
}

void watch_end(const struct watch *watch, cJSON *records, struct strings *findings)
{
    struct inventory now = inventory_take(AT_FDCWD, watch->root, NULL);
    struct inventory before = without_decoys(&watch->before), after = without_decoys(&now);
    size_t index_files = 0;
    vec_each (entry, &before.entries)
        index_files += is_index(entry);
    vec_each (folder, &after.unreadable)
        vec_push(findings, strf("%s cannot be listed, so it was not watched",
                                path_join(watch->root, *folder)));

    cJSON *record = json_append_object(records), *list = cJSON_CreateArray();
    bool index_unchanged = true;
    struct differences differences = inventory_compare(&before, &after);
    vec_each (difference, &differences) {
        const char *path = path_join(watch->root, difference->entry->path);
        cJSON *item = json_append_object(list);
        json_add_string(item, "path", path);
        json_add_string(item, "change", change_name(difference->change));
        vec_push(findings, strf("%s on the host: %s", change_name(difference->change), path));
        index_unchanged = index_unchanged && !is_index(difference->entry);
    }
    json_add_string(record, "root", watch->root);
    cJSON_AddBoolToObject(record, "exists", before.entries.count || after.entries.count);
    json_add_string(record, "decoy", watch->decoy_in_root ? "root" : "temporary folder");
    cJSON_AddNumberToObject(record, "entries_before", (double)inventory_count(&before));
    cJSON_AddNumberToObject(record, "entries_after", (double)inventory_count(&after));
    cJSON_AddNumberToObject(record, "index_files", (double)index_files);
    cJSON_AddBoolToObject(record, "index_unchanged", index_unchanged);
    cJSON_AddItemToObject(record, "differences", list);
}

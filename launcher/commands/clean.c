/* Shows and frees the space in the user's state folder. */
#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/command.h"
#include "launcher/stages/review/stage.h"
#include "launcher/stages/snapshot/job.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/tree.h"
#include "policy/git/private.h"
#include "policy/inside.h"
#include "policy/links.h"
#include "policy/remote.h"
#include "policy/snapshot.h"

enum { WORTH_ASKING = 1 << 20 };

struct cleaning {
    struct host host;
    struct links links;
    const char *state;
    bool dry_run, failed;
    uint64_t freed;
    size_t unconfirmed;
};

/* On the disk, without the folders' own blocks: an empty tree takes nothing. */
static uint64_t space_of(const char *path)
{
    uint64_t bytes = 0;
    FTS *tree = fts_open((char *[]){strf("%s", path), NULL}, FTS_PHYSICAL | FTS_XDEV, NULL);
    for (const FTSENT *entry; tree && (entry = fts_read(tree));)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_DNR)
            bytes += (uint64_t)entry->fts_statp->st_blocks * 512;
    if (tree)
        fts_close(tree);
    return bytes;
}

static int stop_at_file(const struct walk_entry *entry, void *context)
{
    (void)context;
    return S_ISDIR(entry->status.st_mode) ? 0 : WALK_STOP;
}

/* Not the same as taking space: a symlink takes none, and an unreadable folder may hold files. */
static bool holds_anything(const char *path)
{
    return walk_tree(AT_FDCWD, path, stop_at_file, NULL) != 0;
}

static const char *space_text(uint64_t bytes)
{
    double size = (double)bytes / 1024;
    const char *unit = "KMGT";
    for (; size >= 1024 && unit[1]; unit++)
        size /= 1024;
    return strf("%.*f %ciB", *unit != 'K', size, *unit);
}

static struct strings names_in(const char *folder)
{
    struct strings names;
    (void)list_folder(AT_FDCWD, folder, &names);
    return names;
}

static void show(const char *what, uint64_t bytes, const char *fate)
{
    printf("  %-16s %10s  %s\n", text_inert(what), space_text(bytes), text_inert(fate));
}

/* What became of something that was to be freed. */
static const char *outcome(struct cleaning *cleaning, int result, uint64_t bytes)
{
    cleaning->failed = cleaning->failed || result < 0;
    cleaning->freed += result < 0 ? 0 : bytes;
    return result < 0          ? strf("not freed: %s", failure())
           : cleaning->dry_run ? "would be freed"
                               : "freed";
}

static const char *free_tree(struct cleaning *cleaning, const char *path, uint64_t bytes)
{
    return outcome(cleaning, cleaning->dry_run ? 0 : remove_tree(AT_FDCWD, path), bytes);
}

#define UNCONFIRMED "kept: it may hold the only copy of some work"

static bool confirm(struct cleaning *cleaning, const char *what, uint64_t bytes)
{
    char answer[64] = "";
    if (!cleaning->dry_run && isatty(STDIN_FILENO)) {
        fflush(stdout);
        fprintf(stderr, "  Delete %s (%s)? It may hold the only copy of some work. [y/N] ",
                text_inert(what), space_text(bytes));
        if (!fgets(answer, sizeof answer, stdin))
            return false;
    } else {
        cleaning->unconfirmed++;
    }
    return !strcasecmp(answer, "y\n") || !strcasecmp(answer, "yes\n");
}

static void offer_tree(struct cleaning *cleaning, const char *label, const char *path)
{
    uint64_t bytes = space_of(path);
    show(label, bytes,
         !holds_anything(path) || confirm(cleaning, path, bytes) ? free_tree(cleaning, path, bytes)
                                                                 : strf(UNCONFIRMED " (%s)", path));
}

/* The folder itself stays: a launch may be about to mount it. */
static void clean_cache(struct cleaning *cleaning, const char *folder)
{
    uint64_t bytes = space_of(folder);
    struct strings names = names_in(folder);
    int result = 0;
    vec_each (name, &names)
        if (!cleaning->dry_run && remove_tree(AT_FDCWD, path_join(folder, *name)) < 0)
            result = -1;
    if (names.count)
        show("caches", bytes, outcome(cleaning, result, bytes));
}

static int prune_snapshots(const struct cleaning *cleaning, const char *store, bool all)
{
    struct warden_job job = {.name = "snapshot"};
    AUTO_JSON cJSON *input = cJSON_CreateObject();
    json_add_string(input, "action", "prune");
    json_add_string(input, "store", store);
    cJSON_AddBoolToObject(input, "all", all);
    job.input = input;
    vec_push(&job.write, store);
    return cleaning->dry_run ? 0 : warden_run(&job, NULL);
}

static size_t count_runs(const char *store)
{
    return names_in(path_join(store, HISTORY_FOLDER)).count;
}

static void clean_snapshots(struct cleaning *cleaning, const char *store, bool ask)
{
    uint64_t before = space_of(store);
    if (!before)
        return;
    size_t runs = count_runs(store);
    int result = prune_snapshots(cleaning, store, false);
    uint64_t left = space_of(store);
    if (result < 0 || left < before)
        show(result < 0 || count_runs(store) < runs ? "old snapshots" : "snapshot caches",
             before - left, outcome(cleaning, result, before - left));
    if (result < 0 || !count_runs(store))
        return;
    if (!ask || left < WORTH_ASKING || !confirm(cleaning, "its recent snapshots", left)) {
        show("snapshots", left, ask ? "kept: `rollback` needs them" : "kept");
        return;
    }
    result = prune_snapshots(cleaning, store, true);
    left -= space_of(store);
    show("snapshots", left, outcome(cleaning, result, left));
}

/* Null if it is not known: earlier releases did not write it down. */
static const char *workspace_of(const struct cleaning *cleaning, const char *folder)
{
    const char *written =
        read_file_exact(AT_FDCWD, path_join(folder, WORKSPACE_NAME_FILE), 65536, NULL);
    if (written && *written == '/')
        return written;
    vec_each (path, &cleaning->links.workspaces)
        if (str_eq(path_name(host_workspace_dir(&cleaning->host, *path)), path_name(folder)))
            return *path;
    return NULL;
}

/* The other parts of a workspace's folder. They stay as long as the workspace does. */
static const struct {
    const char *name, *label;
} lasting[] = {
    {"share", "~/.local/share"},
    {"agents", "agent state"},
    {"review/attic", "undone files"},
};

static void clean_workspace(struct cleaning *cleaning, const char *folder)
{
    const char *workspace = workspace_of(cleaning, folder);
    const char *store = path_join(folder, SNAPSHOT_STORE);
    bool deleted = workspace && path_answers(workspace) && !file_exists(AT_FDCWD, workspace) &&
                   errno == ENOENT;
    printf("%s%s: %s\n", text_inert(workspace ? workspace : folder), deleted ? " (deleted)" : "",
           space_text(space_of(folder)));
    if (workspace && pending_files(&cleaning->host, workspace).count) {
        puts("  left alone: a run is going there");
        return;
    }
    clean_cache(cleaning, path_join(folder, "cache"));
    clean_snapshots(cleaning, store, !deleted);
    bool holds_work = count_runs(store) > 0;
    array_each (part, lasting) {
        const char *path = path_join(folder, part->name);
        if (!holds_anything(path))
            continue;
        show(part->label, space_of(path), "kept");
        holds_work = true;
    }
    if (deleted && holds_work)
        offer_tree(cleaning, "all that is left", folder);
    else if (deleted)
        show("its records", 0, free_tree(cleaning, folder, 0));
}

static const char *free_git_copy(struct cleaning *cleaning, int users, const char *folder,
                                 uint64_t bytes)
{
    /* The question comes before the lock, which a launch would wait for. */
    bool confirmed = !git_private_in_use(users, folder) && git_private_holds_work(folder) &&
                     confirm(cleaning, folder, bytes);
    AUTO_CLOSE int lock = git_private_lock(folder);
    if (lock < 0)
        return outcome(cleaning, -1, 0);
    if (git_private_in_use(users, folder))
        return "left alone: a run uses it";
    if (!confirmed && git_private_holds_work(folder))
        return strf("kept: it holds work that was not carried to the repository (%s)", folder);
    if (cleaning->dry_run)
        return outcome(cleaning, 0, bytes);
    unlink(path_join(folder, PRIVATE_MADE));
    int result = remove_tree(AT_FDCWD, folder);
    /* NFS keeps a removed file, under another name, for as long as it is open. */
    close_fd(&lock);
    return outcome(cleaning, result < 0 ? rmdir(folder) : 0, bytes);
}

static void clean_git_copies(struct cleaning *cleaning)
{
    const char *folder = path_join(cleaning->state, PRIVATE_GIT_DIR);
    AUTO_CLOSE int users = open_exact(AT_FDCWD, path_join(folder, PRIVATE_USERS), O_RDWR, 0);
    struct strings names = names_in(folder);
    vec_each (name, &names) {
        const char *copy = path_join(folder, *name);
        const char *repository = git_private_read(copy, PRIVATE_REPOSITORY);
        if (!repository)
            continue;
        uint64_t bytes = space_of(copy);
        printf("%s\n", text_inert(str_trim(repository)));
        show("private copy", bytes, free_git_copy(cleaning, users, copy, bytes));
    }
}

static void clean_kept(struct cleaning *cleaning)
{
    const char *folder = path_join(cleaning->state, "kept");
    struct strings names = names_in(folder);
    if (names.count)
        puts("Files that runs wrote outside their workspace");
    vec_each (name, &names)
        offer_tree(cleaning, strf("%.15s", *name), path_join(folder, *name));
}

static int open_state(struct cleaning *cleaning, const struct call *call)
{
    if (inside_sandbox())
        return fail("the stored files are kept out of the sandbox's reach; run this on the host");
    if (host_gather(&cleaning->host, &call->env) < 0 ||
        links_load(&cleaning->links, &cleaning->host) < 0)
        return -1;
    struct resolved state = links_resolve(&cleaning->links, cleaning->host.state_dir);
    cleaning->state = state.path;
    return state.suspect ? fail("a sandbox may have made the symlink %s; remove it", state.suspect)
                         : 0;
}

static int run(struct call *call)
{
    struct cleaning cleaning = {0};
    const struct option options[] = {{"--dry-run", .flag = &cleaning.dry_run}, {0}};
    if (call_options(call, options, OPERANDS_NONE) < 0 || open_state(&cleaning, call) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    if (!cleaning.dry_run)
        review_recover(&cleaning.host);
    const char *workspaces = path_join(cleaning.state, "workspaces");
    struct strings names = names_in(workspaces);
    vec_each (name, &names)
        clean_workspace(&cleaning, path_join(workspaces, *name));
    clean_git_copies(&cleaning);
    clean_kept(&cleaning);
    printf("%s %s.\n", cleaning.dry_run ? "This would free" : "Freed", space_text(cleaning.freed));
    if (cleaning.unconfirmed)
        puts("On a terminal, `claude-sandbox clean` offers to delete what was kept.");
    return cleaning.failed ? EXIT_FINDING : EXIT_GOOD;
}

const struct command command_clean = {
    .name = "clean",
    .summary = "show and free stored space",
    .help = "Usage: claude-sandbox clean [--dry-run]\n"
            "\n"
            "Shows what is stored for each workspace. Frees the caches, snapshots past their age,\n"
            "and the leftovers of killed runs and deleted workspaces. Whatever may be the only\n"
            "copy of some work is named, and goes only if you confirm it on a terminal.\n"
            "Exits 0, 1 if something could not be freed, and 2 if it could not run.\n"
            "\n"
            "  --dry-run  only show; change nothing\n"
            "\n"
            "Examples:\n"
            "  claude-sandbox clean --dry-run\n"
            "  claude-sandbox clean\n",
    .run = run,
};

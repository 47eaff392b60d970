#include "sandbox/warden/snapshot/diff.h"

#include <unistd.h>

#include "policy/base/path.h"
#include "sandbox/warden/snapshot/compare.h"
#include "sandbox/warden/snapshot/repository.h"

enum { EXCLUDED_MAX = 200 };
#define COMMITS_MAX "--max-count=200"

const char *diff_ref_name(const struct store *store, const struct repository *repo, const char *ref)
{
    const char *branch = str_after(ref, "refs/heads/"), *tag = str_after(ref, "refs/tags/");
    const char *name = branch ? strf("branch %s", branch) : tag ? strf("tag %s", tag) : ref;
    const char *folder = path_within(repo->work_tree, store->workspace);
    return folder && *folder ? strf("%s of %s", name, folder) : name;
}

const char *diff_ref_value(const char *value)
{
    const char *branch = str_after(value, "refs/heads/");
    return branch ? branch : strf("%.10s", value);
}

/* What is reachable from the refs at the end and was not at the start, as "ID SUBJECT". */
static struct strings new_commits(const struct repository *old, const struct repository *new)
{
    struct git_call call = repository_call(
        new, LIST("log", COMMITS_MAX, "--format=%H %s", "--ignore-missing", "--stdin", "--"));
    struct strings moved = pairs_differing(&old->refs, &new->refs);
    vec_each (ref, &moved) {
        const char *value = pairs_get(&new->refs, *ref);
        if (value && !strchr(value, '/'))
            buffer_addf(&call.input, "%s\n", value);
    }
    if (!call.input.count)
        return (struct strings){0};
    vec_each (ref, &old->refs)
        if (!strchr(ref->value, '/'))
            buffer_addf(&call.input, "^%s\n", ref->value);
    (void)git_run(&call);
    return git_output_lines(&call);
}

static void note(const char *text)
{
    puts(text_inert(text));
}

static void print_move(const char *name, const char *old, const char *new)
{
    note(!old   ? strf("added %s at %s", name, diff_ref_value(new))
         : !new ? strf("removed %s, which was at %s", name, diff_ref_value(old))
                : strf("moved %s from %s to %s", name, diff_ref_value(old), diff_ref_value(new)));
}

static void print_repository(const struct store *store, const struct repository *old,
                             const struct repository *new)
{
    if (old->error || new->error) {
        note(strf("%s were not recorded: %s", diff_ref_name(store, new, "the branches"),
                  old->error ? old->error : new->error));
        return;
    }
    struct strings refs = pairs_differing(&old->refs, &new->refs), commits = new_commits(old, new),
                   stashes = pairs_differing(&old->stashes, &new->stashes);
    vec_each (ref, &refs)
        print_move(diff_ref_name(store, new, *ref), pairs_get(&old->refs, *ref),
                   pairs_get(&new->refs, *ref));
    vec_each (commit, &commits)
        note(strf("commit %.10s%s", *commit, *commit + strcspn(*commit, " ")));
    vec_each (stash, &stashes) {
        const char *added = pairs_get(&new->stashes, *stash);
        note(strf("%s %s: %s", added ? "added" : "dropped", diff_ref_name(store, new, "a stash"),
                  added ? added : pairs_get(&old->stashes, *stash)));
    }
    if (pairs_differing(&old->staged, &new->staged).count)
        note(strf("changed what is staged in %s", diff_ref_name(store, new, "the index")));
}

static void add_moves(cJSON *object, const char *name, const struct pairs *old,
                      const struct pairs *new)
{
    cJSON *array = cJSON_AddArrayToObject(object, name);
    struct strings keys = pairs_differing(old, new);
    vec_each (key, &keys) {
        cJSON *item = json_append_object(array);
        json_add_string(item, "name", *key);
        json_add_string(item, "old", pairs_get(old, *key));
        json_add_string(item, "new", pairs_get(new, *key));
    }
}

static void add_repository(cJSON *array, const struct repository *old, const struct repository *new)
{
    cJSON *item = json_append_object(array);
    const char *error = old->error ? old->error : new->error;
    json_add_string(item, "path", new->work_tree);
    json_add_string(item, "error", error);
    if (error)
        old = new;
    add_moves(item, "refs", &old->refs, &new->refs);
    add_moves(item, "stashes", &old->stashes, &new->stashes);
    struct strings commits = new_commits(old, new),
                   staged = pairs_differing(&old->staged, &new->staged);
    json_add_strings(item, "staged", &staged);
    cJSON *list = cJSON_AddArrayToObject(item, "commits");
    vec_each (line, &commits) {
        cJSON *commit = json_append_object(list);
        size_t size = strcspn(*line, " ");
        json_add_string(commit, "id", str_slice(*line, size));
        json_add_string(commit, "subject", *line + size + ((*line)[size] != '\0'));
    }
}

static void add_version(cJSON *object, const char *name, const struct version *version)
{
    if (!version_exists(version)) {
        cJSON_AddNullToObject(object, name);
        return;
    }
    cJSON *item = cJSON_AddObjectToObject(object, name);
    unsigned mode = version->mode;
    json_add_string(item, "type",
                    !mode           ? "not-recorded"
                    : S_ISDIR(mode) ? "folder"
                    : S_ISLNK(mode) ? "symlink"
                                    : "file");
    json_add_string(item, "mode", mode ? strf("%04o", mode & 07777) : NULL);
    json_add_string(item, "blob", mode && !S_ISDIR(mode) ? oid_text(version->id) : NULL);
    json_add_string(item, "reason", version->skipped);
}

static void print_json(const struct store *store, const struct recorded_run *run,
                       const struct snapshot *old, const struct snapshot *new,
                       const struct path_changes *changes, bool whole)
{
    AUTO_JSON cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "version", 1);
    json_add_string(json, "run", run->id);
    json_add_string(json, "command", run->command);
    json_add_string(json, "state", !run->ended ? "running" : run->killed ? "killed" : "ended");
    json_add_string(json, "workspace", store->workspace);
    cJSON *files = cJSON_AddArrayToObject(json, "files");
    vec_each (change, changes) {
        cJSON *item = json_append_object(files);
        json_add_string(item, "path", change->path);
        json_add_string(item, "change", change_word(change));
        add_version(item, "old", &change->old);
        add_version(item, "new", &change->new);
    }
    cJSON *repos = cJSON_AddArrayToObject(json, "repositories");
    for (size_t i = 0; whole && i < old->repositories.count && i < new->repositories.count; i++)
        add_repository(repos, &old->repositories.at[i], &new->repositories.at[i]);
    json_print(json);
}

/* Prints a line for a change that git's patch would not show. */
static void print_beyond_patch(const struct path_change *change, const struct path_change *next)
{
    const struct version *old = &change->old, *new = &change->new;
    const char *word = change_word(change), *path = change->path;
    if (old->skipped || new->skipped)
        note(strf("%s %s (not recorded: %s)", word, path,
                  new->skipped ? new->skipped : old->skipped));
    else if (git_folder_length(path) && !S_ISREG(old->mode) && !S_ISREG(new->mode))
        note(strf("%s the git folder %s", word, path));
    else if (old->mode != new->mode && !((old->mode ^ new->mode) & S_IFMT))
        note(strf("changed the mode of %s from %04o to %04o", path, old->mode & 07777,
                  new->mode & 07777));
    else if ((S_ISDIR(old->mode) || S_ISDIR(new->mode)) &&
             !(next->path && path_within(next->path, path)))
        note(strf("%s the empty folder %s", S_ISDIR(new->mode) ? "added" : "removed", path));
}

static int print_patch(struct store *store, const struct snapshot *old, const struct snapshot *new,
                       const struct path_changes *changes, bool stat, const struct strings *paths)
{
    struct strings args = strings_from(
        LIST("-c", "core.quotePath=false", "diff-tree", "-r", "-M", stat ? "--stat=100" : "-p",
             oid_text(old->tree), oid_text(new->tree), "--", ":(exclude,glob)**/.git/**"));
    vec_each (path, paths)
        vec_push(&args, **path ? strf(":(literal)%s", *path) : ".");
    /* Git would take a file that is no longer recorded for a deleted one. */
    size_t excluded = 0;
    vec_each (change, changes)
        if (((change->old.skipped && change->new.mode) ||
             (change->new.skipped && change->old.mode)) &&
            excluded++ < EXCLUDED_MAX)
            vec_push(&args, strf(":(exclude,literal)%s", change->path));
    struct git_call call = {args.at, strings_from(LIST("GIT_LITERAL_PATHSPECS=0")),
                            .output_fd = STDOUT_FILENO};
    fflush(stdout);
    return store_prepare_call(store, &call) < 0 ? -1 : git_run(&call);
}

/* One change stands for all that happened inside a git folder. */
static struct path_changes shown_changes(const struct path_changes *all,
                                         const struct strings *paths)
{
    struct path_changes shown = {0};
    vec_each (change, all) {
        size_t length = git_folder_length(change->path);
        const char *path = length ? str_slice(change->path, length) : change->path;
        if (!path_selected(path, paths) || (length && str_eq(change->new.skipped, SKIPPED_LATE)) ||
            (shown.count && str_eq(shown.at[shown.count - 1].path, path)))
            continue;
        const struct version folder = {.mode = S_IFDIR | 0755};
        vec_push(&shown,
                 str_eq(path, change->path) ? *change : (struct path_change){path, folder, folder});
    }
    return shown;
}

int diff_print(struct store *store, const struct recorded_run *run, enum diff_format format,
               const struct strings *paths)
{
    struct snapshot old, new;
    struct path_changes all;
    if (history_snapshots(store, run, &old, &new) < 0 || compare_files(store, &old, &new, &all) < 0)
        return -1;
    struct path_changes changes = shown_changes(&all, paths);
    if (format == DIFF_JSON) {
        print_json(store, run, &old, &new, &changes, !paths->count);
        return 0;
    }
    if (oid_equal(old.id, new.id) || (paths->count && !changes.count)) {
        printf("Run %s %s nothing%s. `claude-sandbox rollback --list` shows earlier runs.\n",
               history_title(run), run->ended ? "changed" : "has changed",
               paths->count ? " at those paths" : "");
        return 0;
    }
    printf("Run %s%s\n", history_title(run),
           !run->ended   ? ", which is still going"
           : run->killed ? ", which was killed"
                         : "");
    for (size_t i = 0; !paths->count && i < old.repositories.count && i < new.repositories.count;
         i++)
        print_repository(store, &old.repositories.at[i], &new.repositories.at[i]);
    vec_each (change, &changes)
        print_beyond_patch(change, change + 1);
    return print_patch(store, &old, &new, &changes, format == DIFF_STAT, paths);
}

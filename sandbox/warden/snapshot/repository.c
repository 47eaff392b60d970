#include "sandbox/warden/snapshot/repository.h"

#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/tree.h"
#include "policy/git/folder.h"
#include "sandbox/warden/confine.h"

#define NO_WORK_TREE WARDEN_SCRATCH "/no-files"

struct git_call repository_call(const struct repository *repo, const char *const *args)
{
    /* In an empty work tree, git has no file to run a filter on. */
    (void)mkdir(NO_WORK_TREE, 0500);
    struct strings words = strings_from(LIST("-c", "core.hooksPath=/dev/null", "-c",
                                             "core.fsmonitor=false", "-c", "log.showSignature=0"));
    strings_extend(&words, strings_from(args));
    return (struct git_call){
        .args = words.at,
        .env = strings_from(LIST(strf("GIT_DIR=%s", repo->git_dir), "GIT_WORK_TREE=" NO_WORK_TREE)),
        .cwd = NO_WORK_TREE,
    };
}

static int run_now(const struct repository *repo, const char *const *args, struct buffer *output)
{
    struct git_call call = repository_call(repo, args);
    int result = git_run(&call);
    *output = call.output;
    return result;
}

static struct oid answer_check(const char *question, const char *bytes, size_t size)
{
    const char *text = strf("%s %s", question, oid_text(object_id("blob", bytes, size)));
    return object_id("blob", text, strlen(text));
}

/* A workspace may hold hundreds of repositories, so git is asked again only if the stamp differs.
 * Each file in GIT_ANSWERS is a hash of the question and the answer, and then the answer. */
static int run_cached(int store_dir, const char *stamp, const struct repository *repo,
                      const char *const *args, struct buffer *output)
{
    struct strings words = strings_from(args);
    const char *question = strf("%s %s", stamp, strings_join(&words, " "));
    const char *name = strf(GIT_ANSWERS "/%.16s-%s", digest_text(repo->git_dir), args[0]);
    size_t size = 0;
    char *kept = read_file_exact(store_dir, name, OBJECT_MAX, &size);
    if (kept && size >= OID_SIZE) {
        *output = (struct buffer){kept + OID_SIZE, size - OID_SIZE, size - OID_SIZE};
        if (!memcmp(kept, answer_check(question, output->at, output->count).bytes, OID_SIZE))
            return 0;
    }
    if (run_now(repo, args, output) < 0)
        return -1;
    struct oid check = answer_check(question, buffer_text(output), output->count);
    AUTO_CLOSE int folder = make_folders(store_dir, GIT_ANSWERS, 0700);
    AUTO_CLOSE int fd = open_exact(folder, path_name(name), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (write_all(fd, check.bytes, OID_SIZE) == 0)
        (void)write_all(fd, output->at, output->count);
    return 0;
}

/* Set while repository_record runs, which may use the cache. */
static struct {
    int store_dir;
    const char *stamp;
} recording;

static int run(const struct repository *repo, const char *const *args, struct buffer *output)
{
    return recording.stamp ? run_cached(recording.store_dir, recording.stamp, repo, args, output)
                           : run_now(repo, args, output);
}

int repository_folders(const struct store *store, const struct repository *repo,
                       struct buffer *listing)
{
    return run_cached(store->objects.dir, "", repo, LIST("ls-tree", "-r", "-d", "-z", repo->commit),
                      listing);
}

const char *repository_ask(const struct repository *repo, const char *const *args)
{
    struct buffer output;
    if (run(repo, args, &output) < 0)
        return NULL;
    return str_slice(buffer_text(&output), strcspn(buffer_text(&output), "\n"));
}

/* From lines of "KEY VALUE". */
static int read_pairs(const struct repository *repo, const char *const *args, struct pairs *pairs)
{
    struct buffer output;
    if (run(repo, args, &output) < 0)
        return -1;
    struct strings lines = str_split(buffer_text(&output), "\n");
    vec_each (line, &lines) {
        const char *space = strchr(*line, ' ');
        if (space)
            vec_push(pairs, {str_slice(*line, (size_t)(space - *line)), space + 1});
    }
    pairs_sort(pairs);
    return 0;
}

static int read_refs(struct repository *repo, bool shared_too)
{
    struct pairs all = {0};
    if (read_pairs(repo,
                   LIST("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads",
                        "refs/tags", "refs/stash"),
                   &all) < 0)
        return -1;
    const char *branch = repository_ask(repo, LIST("symbolic-ref", "-q", "HEAD"));
    repo->commit = branch ? pairs_get(&all, branch)
                          : repository_ask(repo, LIST("rev-parse", "--verify", "HEAD"));
    if (!branch && !repo->commit)
        return -1;
    vec_push(&repo->refs, {"HEAD", branch ? branch : repo->commit});
    if (!shared_too)
        return 0;
    vec_each (ref, &all)
        if (!str_eq(ref->key, "refs/stash"))
            vec_push(&repo->refs, *ref);
    return pairs_get(&all, "refs/stash")
               ? read_pairs(repo, LIST("log", "-g", "--format=%H %gs", "refs/stash", "--"),
                            &repo->stashes)
               : 0;
}

/* From `ls-files --stage -z`, which gives the stages of one path next to each other. */
static int read_entries(const struct repository *repo, const char *which, struct pairs *entries)
{
    struct buffer output;
    if (run(repo, LIST("ls-files", "-z", which), &output) < 0)
        return -1;
    struct strings lines = buffer_fields(&output);
    vec_each (line, &lines) {
        const char *entry = str_slice(*line, strcspn(*line, "\t"));
        const char *path = *line + strlen(entry) + 1;
        struct pair *last = entries->count ? &entries->at[entries->count - 1] : NULL;
        if (last && str_eq(last->key, path))
            last->value = strf("%s,%s", last->value, entry);
        else
            vec_push(entries, {path, entry});
    }
    return 0;
}

/* Only the difference from the commit, so that a clean index takes no space. */
static int read_staged(struct repository *repo)
{
    struct buffer output;
    if (!repo->commit)
        return read_entries(repo, "--stage", &repo->staged);
    if (run(repo,
            LIST("diff-index", "--cached", "--raw", "-z", "--no-renames", "--no-abbrev",
                 "--ignore-submodules=none", repo->commit, "--"),
            &output) < 0)
        return -1;
    struct strings parts = buffer_fields(&output);
    bool unmerged = false;
    for (size_t i = 0; i + 1 < parts.count; i += 2) {
        /* :OLD-MODE NEW-MODE OLD-OID NEW-OID STATUS */
        struct strings words = str_split(parts.at[i], " ");
        if (words.count != 5)
            return fail("git diff-index gave an answer that was not expected");
        if (*words.at[4] == 'U')
            unmerged = true;
        else
            vec_push(&repo->staged,
                     {parts.at[i + 1],
                      *words.at[4] == 'D' ? "" : strf("%s %s 0", words.at[1], words.at[3])});
    }
    return unmerged ? read_entries(repo, "--unmerged", &repo->staged) : 0;
}

static const char *operation_in(const char *git_dir)
{
    static const struct pair signs[] = {
        {"rebase-apply/applying", "am"},     {"rebase-apply", "rebase"},
        {"rebase-merge", "rebase"},          {"MERGE_HEAD", "merge"},
        {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
    };
    array_each (sign, signs)
        if (file_exists(AT_FDCWD, path_join(git_dir, sign->key)))
            return sign->value;
    return NULL;
}

void repository_record(const struct store *store, struct repository *repo,
                       const struct repositories *all)
{
    bool first = true;
    for (const struct repository *other = all->at; other < repo; other++)
        first = first && !str_eq(other->common_dir, repo->common_dir);
    struct git_stamp stamp =
        git_stamp(repo->common_dir, &(struct git_stamp_options){.hidden = &(struct strings){0}});
    recording.store_dir = store->objects.dir;
    recording.stamp = git_stamp_text(&stamp);
    if (read_refs(repo, first) < 0 || read_staged(repo) < 0)
        *repo = (struct repository){repo->work_tree, repo->git_dir, repo->common_dir,
                                    .error = strf("%s", failure())};
    recording.stamp = NULL;
    pairs_sort(&repo->staged);
    repo->operation = operation_in(repo->git_dir);
}

static int stop_if_later(const struct walk_entry *entry, void *second)
{
    return entry->status.st_ctime > *(int64_t *)second ? WALK_STOP : 0;
}

bool repository_refs_written_after(const struct repository *repo, int64_t second)
{
    const char *places[] = {path_join(repo->git_dir, "HEAD"), "refs/heads", "refs/tags",
                            "packed-refs", "reftable"};
    array_each (place, places)
        if (walk_tree(AT_FDCWD, path_join(repo->common_dir, *place), stop_if_later, &second))
            return true;
    return false;
}

bool repository_lends(const struct repository *repo)
{
    return repo->commit && strlen(repo->commit) == OID_DIGITS;
}

/* A blob that git cannot read is skipped: a rollback names its path if it is needed. */
static int keep_blob(struct store *store, const struct repository *repo, struct batch *reader,
                     const char *name, struct oid *copy)
{
    ARENA_SCOPE;
    struct buffer bytes;
    if (oid_parse(name, copy) && object_exists(&store->objects, *copy))
        return 0;
    if (!reader->answers &&
        batch_start(reader, repository_call(repo, LIST("cat-file", "--batch"))) < 0)
        return -1;
    if (batch_object(reader, name, &bytes) < 0) {
        batch_stop(reader);
        return 0;
    }
    *copy = object_id("blob", bytes.at, bytes.count);
    return object_write(&store->objects, "blob", *copy, bytes.at, bytes.count);
}

int repository_keep_staged(struct store *store, struct repository *repo)
{
    CLEANUP(batch_stop) struct batch reader = {0};
    vec_each (path, &repo->staged) {
        struct strings words = str_split(path->value, " ,");
        for (size_t i = 0; i + 2 < words.count; i += 3) {
            struct oid copy;
            if (str_eq(words.at[i], "160000")) /* a submodule's commit */
                continue;
            if (keep_blob(store, repo, &reader, words.at[i + 1], &copy) < 0)
                return -1;
            vec_push(&repo->copies, {words.at[i + 1], oid_text(copy)});
        }
    }
    pairs_sort(&repo->copies);
    return 0;
}

int repository_index(const struct repository *repo, struct pairs *index)
{
    struct buffer output = {0};
    if (repo->commit && run(repo, LIST("ls-tree", "-r", "-z", repo->commit), &output) < 0)
        return -1;
    *index = (struct pairs){0};
    struct strings lines = buffer_fields(&output);
    vec_each (line, &lines) {
        /* MODE TYPE OID<tab>PATH */
        size_t size = strcspn(*line, "\t");
        struct strings words = str_split(str_slice(*line, size), " ");
        if (words.count == 3 && !pairs_get(&repo->staged, *line + size + 1))
            vec_push(index, {*line + size + 1, strf("%s %s 0", words.at[0], words.at[2])});
    }
    vec_each (entry, &repo->staged)
        if (*entry->value)
            vec_push(index, *entry);
    pairs_sort(index);
    return 0;
}

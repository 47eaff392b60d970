#include "sandbox/warden/snapshot/snapshot.h"

#include "policy/base/stored.h"
#include "policy/review/fields.h"
#include "sandbox/warden/snapshot/repository.h"
#include "sandbox/warden/snapshot/scan.h"

static const struct stored_format format = {1, OBJECT_MAX, "the next run records a new one"};

static const struct field repository_fields[] = {
    FIELD(repository, work_tree, FIELD_PATH),
    FIELD(repository, git_dir, FIELD_PATH),
    FIELD(repository, common_dir, FIELD_PATH),
    FIELD(repository, commit, FIELD_NULLABLE),
    FIELD(repository, operation, FIELD_NULLABLE),
    FIELD(repository, error, FIELD_NULLABLE),
    FIELD(repository, refs, FIELD_PAIRS),
    FIELD(repository, stashes, FIELD_PAIRS),
    FIELD(repository, staged, FIELD_PAIRS),
    FIELD(repository, copies, FIELD_PAIRS),
    {0},
};

static const struct field snapshot_fields[] = {
    FIELD(snapshot, modes, FIELD_PAIRS),
    FIELD(snapshot, skipped, FIELD_PAIRS),
    FIELD(snapshot, nested, FIELD_TEXTS),
    FIELD_LIST_OF(snapshot, repositories, repository_fields),
    {0},
};

unsigned snapshot_usual_mode(const struct snapshot *snapshot, unsigned git_mode)
{
    return S_ISLNK(git_mode)                         ? 0777
           : S_ISDIR(git_mode) || git_mode & S_IXUSR ? 0777 & ~snapshot->umask
                                                     : 0666 & ~snapshot->umask;
}

static int save(struct store *store, struct snapshot *snapshot)
{
    AUTO_JSON cJSON *json = fields_pack(snapshot_fields, snapshot);
    cJSON_AddNumberToObject(json, "version", format.version);
    json_add_string(json, "tree", oid_text(snapshot->tree));
    json_add_string(json, "umask", strf("%o", snapshot->umask));
    const char *text = json_bytes(json, false);
    size_t size = strlen(text);
    if (size > format.limit)
        return fail("its list of refs, staged files and modes is too long");
    snapshot->id = object_id("blob", text, size);
    return object_write(&store->objects, "blob", snapshot->id, text, size);
}

struct repositories snapshot_repositories(const cJSON *array)
{
    struct repositories repos = {0};
    for (const cJSON *item = array ? array->child : NULL; item; item = item->next) {
        struct repository repo = {0};
        if (!fields_unpack(repository_fields, &repo, item) && repo.work_tree && repo.git_dir &&
            repo.common_dir)
            vec_push(&repos, repo);
    }
    return repos;
}

int snapshot_load(struct store *store, struct oid id, struct snapshot *snapshot)
{
    struct buffer text;
    AUTO_JSON cJSON *json = NULL;
    if (object_read(&store->objects, "blob", id, &text) < 0)
        return fail("cannot read the snapshot: %s", failure());
    if (stored_parse(&json, &format, "the snapshot", text.at, text.count) != STORED_GOOD)
        return -1;
    *snapshot = (struct snapshot){.id = id};
    const char *umask = json_string(json, "umask");
    const char *wrong = !umask ? "umask"
                        : !oid_parse(json_string(json, "tree"), &snapshot->tree)
                            ? "tree"
                            : fields_unpack(snapshot_fields, snapshot, json);
    vec_each (repo, &snapshot->repositories)
        if (!repo->work_tree || !repo->git_dir || !repo->common_dir)
            wrong = "repositories";
    if (wrong)
        return stored_fail_member(&format, "the snapshot", wrong);
    snapshot->umask = (unsigned)strtoul(umask, NULL, 8);
    vec_each (repo, &snapshot->repositories)
        if (repository_lends(repo))
            store_borrow(store, repo->common_dir);
    return 0;
}

static int take(struct store *store, const struct snapshot *first, struct snapshot *snapshot)
{
    vec_each (repo, &snapshot->repositories) {
        repository_record(store, repo, &snapshot->repositories);
        if (snapshot->until && !repo->error && repository_refs_written_after(repo, snapshot->until))
            repo->error = "refs were changed after the run was killed";
    }
    if (tree_record(store, first, snapshot) < 0)
        return -1;
    vec_each (repo, &snapshot->repositories)
        if (repository_keep_staged(store, repo) < 0)
            return -1;
    return save(store, snapshot);
}

int snapshot_first(struct store *store, struct snapshot *snapshot)
{
    return take(store, NULL, snapshot);
}

int snapshot_again(struct store *store, const struct snapshot *first, struct snapshot *snapshot)
{
    return snapshot_late(store, first, 0, snapshot);
}

int snapshot_late(struct store *store, const struct snapshot *first, int64_t until,
                  struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){.umask = first->umask, .until = until};
    vec_each (repo, &first->repositories)
        vec_push(&snapshot->repositories, {.work_tree = repo->work_tree,
                                           .git_dir = repo->git_dir,
                                           .common_dir = repo->common_dir});
    return take(store, first, snapshot);
}

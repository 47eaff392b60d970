#include "sandbox/warden/snapshot/snapshot.h"

#include "policy/base/stored.h"
#include "sandbox/warden/snapshot/repository.h"
#include "sandbox/warden/snapshot/tree.h"

static const struct stored_format format = {1, OBJECT_MAX, "take another run"};

unsigned snapshot_usual_mode(const struct snapshot *snapshot, unsigned git_mode)
{
    return S_ISLNK(git_mode)                         ? 0777
           : S_ISDIR(git_mode) || git_mode & S_IXUSR ? 0777 & ~snapshot->umask
                                                     : 0666 & ~snapshot->umask;
}

static int save(struct store *store, struct snapshot *snapshot)
{
    AUTO_JSON cJSON *json = stored_new(&format);
    json_add_string(json, "tree", oid_text(snapshot->tree));
    json_add_string(json, "umask", strf("%o", snapshot->umask));
    pairs_to_json(json, "modes", &snapshot->modes);
    pairs_to_json(json, "skipped", &snapshot->skipped);
    json_add_strings(json, "nested", &snapshot->nested);
    cJSON *array = cJSON_AddArrayToObject(json, "repositories");
    vec_each (repo, &snapshot->repositories) {
        cJSON *item = json_append_object(array);
        json_add_string(item, "work_tree", repo->work_tree);
        json_add_string(item, "git_dir", repo->git_dir);
        json_add_string(item, "common_dir", repo->common_dir);
        json_add_string(item, "commit", repo->commit);
        json_add_string(item, "operation", repo->operation);
        json_add_string(item, "error", repo->error);
        pairs_to_json(item, "refs", &repo->refs);
        pairs_to_json(item, "stashes", &repo->stashes);
        pairs_to_json(item, "staged", &repo->staged);
        pairs_to_json(item, "copies", &repo->copies);
    }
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
        struct repository repo = {
            .work_tree = json_copy(item, "work_tree"),
            .git_dir = json_copy(item, "git_dir"),
            .common_dir = json_copy(item, "common_dir"),
            .commit = json_copy(item, "commit"),
            .operation = json_copy(item, "operation"),
            .error = json_copy(item, "error"),
            .refs = pairs_from_json(item, "refs"),
            .stashes = pairs_from_json(item, "stashes"),
            .staged = pairs_from_json(item, "staged"),
            .copies = pairs_from_json(item, "copies"),
        };
        if (repo.work_tree && repo.git_dir && repo.common_dir)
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
    *snapshot = (struct snapshot){
        .id = id,
        .modes = pairs_from_json(json, "modes"),
        .skipped = pairs_from_json(json, "skipped"),
        .nested = json_strings(json, "nested"),
        .repositories = snapshot_repositories(cJSON_GetObjectItem(json, "repositories")),
    };
    const char *umask = json_string(json, "umask");
    if (!umask || !oid_parse(json_string(json, "tree"), &snapshot->tree))
        return stored_fail_member(&format, "the snapshot", umask ? "tree" : "umask");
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

#include "sandbox/warden/git/objects.h"

#include <arpa/inet.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/git/refstore.h"
#include "sandbox/warden/git/stubs.h"

enum { PACK_SECONDS = 500, UNPACK_LIMIT = 100 /* git's own */, TIPS_NAMED = 20 };

/* Old histories have these flaws, which are harmless. */
#define STRICT                                                                                     \
    "--strict=zeroPaddedFilemode=ignore,badFilemode=ignore,badTimezone=ignore,badDate=ignore,"     \
    "zeroPaddedDate=ignore,badEmail=ignore,badName=ignore,missingEmail=ignore,"                    \
    "missingNameBeforeEmail=ignore,missingSpaceBeforeDate=ignore,missingSpaceBeforeEmail=ignore,"  \
    "missingTaggerEntry=ignore"

static bool is_partial(const struct member *repo)
{
    struct git_config settings = member_settings(repo);
    vec_each (entry, &settings.entries)
        if (git_key_in(entry->key, LIST("remote.*.promisor", "extensions.partialclone")))
            return true;
    return false;
}

/* 0 for success, 1 if git refused the objects, and -1 for a temporary failure. */
static int outcome(const struct git_call *call)
{
    return !call->status ? 0 : git_may_retry(call) ? -1 : 1;
}

static int feed_pack(struct member *repo, int pack, const char *const *args)
{
    struct git_call call = {args, .input_fd = pack, .seconds = PACK_SECONDS};
    if (lseek(pack, 0, SEEK_SET) < 0)
        return fail_errno("cannot read the pack");
    (void)git_on_side(repo, &repo->host, &call);
    return outcome(&call);
}

static int import_pack(struct member *repo, int pack)
{
    uint32_t header[3] = {0};
    if (pread(pack, header, sizeof header, 0) != sizeof header)
        return fail("git made no pack");
    if (!header[2])
        return 0;
    int result = feed_pack(repo, pack,
                           ntohl(header[2]) < UNPACK_LIMIT ? LIST("unpack-objects", "-q", STRICT)
                                                           : LIST("index-pack", "--stdin", STRICT));
    /* A partial clone lacks objects that its trees name, which only a promisor pack may. */
    if (result > 0 && is_partial(repo))
        result =
            feed_pack(repo, pack, LIST("index-pack", "--stdin", "--fsck-objects", "--promisor"));
    return result;
}

struct transfer {
    struct member *repo;
    struct strings ids;
    bool *whole;
};

static int transfer_some(void *context, size_t first, size_t count)
{
    struct transfer *transfer = context;
    struct member *repo = transfer->repo;
    const char *file = path_join(repo->carry->folder, "pack");
    const char *missing = is_partial(repo) ? "--missing=allow-any" : "--missing=error";
    AUTO_CLOSE int pack = open_exact(AT_FDCWD, file, O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (pack < 0 || unlink(file) < 0)
        return -1;
    struct git_call packing = {
        LIST("pack-objects", "--revs", "--local", "--stdout", "-q", "--delta-base-offset", missing),
        .output_fd = pack, .seconds = PACK_SECONDS};
    struct git_call check = {
        LIST("rev-list", "--objects", "--quiet", missing, "--stdin", "--not", "--all"),
        .seconds = PACK_SECONDS};
    git_input_lines(&check, "", transfer->ids.at + first, count);
    git_input_lines(&packing, "", transfer->ids.at + first, count);
    git_input_lines(&packing, "^", repo->host_tips.at, repo->host_tips.count);
    if (git_on_objects(repo, true, &packing) < 0)
        return outcome(&packing);
    int result = import_pack(repo, pack);
    if (result == 0 && git_on_side(repo, &repo->host, &check) < 0)
        result = outcome(&check);
    for (size_t i = 0; result == 0 && i < count; i++)
        transfer->whole[first + i] = true;
    return result;
}

int objects_carry(struct member *repo, const struct strings *names, struct strings *refused)
{
    struct transfer transfer = {.repo = repo};
    struct strings asked = {0};
    struct git_call find = {.args = LIST("cat-file", "--buffer", "--batch-check=%(objectname)")};
    *refused = (struct strings){0};
    if (!names->count)
        return 0;
    if (lfs_carry(repo) < 0)
        return -1;
    git_input_lines(&find, "", names->at, names->count);
    if (git_on_objects(repo, true, &find) < 0 && git_may_retry(&find))
        return -1;
    if (!find.status)
        failure_set("an object is missing");
    struct strings found = git_output_lines(&find);
    for (size_t i = 0; i < names->count; i++) {
        bool exists = i < found.count && git_is_object_id(found.at[i]);
        vec_push(exists ? &asked : refused, names->at[i]);
        if (exists)
            vec_push(&transfer.ids, found.at[i]);
    }
    transfer.whole = arena_alloc(asked.count + 1);
    if (try_in_halves(transfer_some, &transfer, asked.count) < 0)
        return -1;
    for (size_t i = 0; i < asked.count; i++)
        if (!transfer.whole[i])
            vec_push(refused, asked.at[i]);
    strings_sort(refused);
    return 0;
}

static int move_kept_ref(struct member *repo, const char *why, const struct tip *tips, size_t count)
{
    struct git_call call = {.args = LIST("update-ref", "--create-reflog", "-m", why, "--stdin")};
    struct strings names = strings_from(LIST(KEPT_REF));
    for (size_t i = 0; i < count; i++)
        buffer_addf(&call.input, "start\nupdate " KEPT_REF " %s\ncommit\n", tips[i].id);
    return refs_git(repo, &repo->host, &names, &call);
}

/* The ref's last value is the empty tree, which `git log --all` skips. The tips are then
 * unreachable from the ref, so git expires them from its reflog after 30 days. */
int tips_keep(struct member *repo, const struct tips *tips)
{
    struct git_call empty = {.args = LIST("hash-object", "-w", "-t", "tree", "--stdin")};
    if (!tips->count)
        return 0;
    if (git_on_side(repo, &repo->host, &empty) < 0)
        return -1;
    size_t named = tips->count < TIPS_NAMED ? tips->count : TIPS_NAMED;
    for (size_t i = 0; i < named; i++)
        if (move_kept_ref(repo, tips->at[i].why, tips->at + i, 1) < 0)
            return -1;
    if (named < tips->count && move_kept_ref(repo, "deleted or rewound in the sandbox",
                                             tips->at + named, tips->count - named) < 0)
        return -1;
    return move_kept_ref(repo, "end of list",
                         &(struct tip){.id = str_trim(buffer_text(&empty.output))}, 1);
}

int tip_keep(struct member *repo, const char *id, const char *why)
{
    return git_is_object_id(id) ? tips_keep(repo, &(struct tips){&(struct tip){id, why}, 1, 0}) : 0;
}

bool objects_are_private(const char *git_dir)
{
    const char *objects = path_join(git_dir, "objects");
    struct strings folders, names;
    if (list_folder(AT_FDCWD, objects, &folders) == 0)
        vec_each (folder, &folders)
            if (!str_eq(*folder, "info") &&
                list_folder(AT_FDCWD, path_join(objects, *folder), &names) == 0 && names.count)
                return true;
    return false;
}

/* Keeps the newest of the commits that no ref or reflog on the host reaches. */
static int keep_unreachable(struct member *repo, const struct strings *commits)
{
    struct git_call call = {LIST("rev-list", "--parents", "--stdin", "--not", "--all", "--reflog"),
                            .seconds = PACK_SECONDS};
    git_input_lines(&call, "", commits->at, commits->count);
    if (commits->count && git_on_side(repo, &repo->host, &call) < 0)
        return -1;
    struct strings lines = git_output_lines(&call), ids = {0}, parents = {0};
    vec_each (line, &lines) {
        struct strings words = str_split(*line, " ");
        vec_each (word, &words)
            vec_push(word == words.at ? &ids : &parents, *word);
    }
    strings_sort(&parents);
    struct tips tips = {0};
    vec_each (id, &ids)
        if (!strings_search(&parents, *id))
            vec_push(&tips, {*id, "made in the sandbox, and left on no branch"});
    return tips_keep(repo, &tips);
}

int objects_salvage(struct member *repo)
{
    struct git_call all = {LIST("cat-file", "--batch-all-objects", "--buffer",
                                "--batch-check=%(objectname) %(objecttype)"),
                           .seconds = PACK_SECONDS};
    struct git_call known = {LIST("cat-file", "--buffer", "--batch-check=%(objectname)"),
                             .seconds = PACK_SECONDS};
    if (lfs_carry(repo) < 0)
        return -1;
    if (!objects_are_private(repo->inside.dir)) {
        repo->salvaged = true;
        return 0;
    }
    if (git_on_objects(repo, false, &all) < 0)
        return git_may_retry(&all) ? -1 : 0;
    struct strings lines = git_output_lines(&all), ids = {0}, wanted = {0}, commits = {0}, refused;
    vec_each (line, &lines)
        vec_push(&ids, str_slice(*line, strcspn(*line, " ")));
    git_input_lines(&known, "", ids.at, ids.count);
    if (git_on_side(repo, &repo->host, &known) < 0)
        return -1;
    struct strings on_host = git_output_lines(&known);
    for (size_t i = 0; i < ids.count; i++)
        if (i >= on_host.count || !git_is_object_id(on_host.at[i]))
            vec_push(&wanted, ids.at[i]);
    if (objects_carry(repo, &wanted, &refused) < 0)
        return -1;
    bool whole = true;
    for (size_t i = 0; i < ids.count; i++) {
        if (str_ends(lines.at[i], " commit") && strings_search(&refused, ids.at[i]))
            whole = false;
        else if (str_ends(lines.at[i], " commit"))
            vec_push(&commits, ids.at[i]);
    }
    const char *cause = strf("%s", failure());
    if (keep_unreachable(repo, &commits) < 0)
        return -1;
    failure_set("%s", cause);
    repo->salvaged = whole;
    return 0;
}

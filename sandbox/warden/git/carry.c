#include "sandbox/warden/git/carry.h"

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/confine.h"
#include "sandbox/warden/git/objects.h"
#include "sandbox/warden/git/swap.h"

bool carry_writable(const struct carry *carry, const char *path)
{
    struct strings roots = json_strings(carry->job, "roots");
    return path_within_any(path, &roots);
}

const char *member_file(const struct member *member, const char *name)
{
    return git_member_path(git_member_path(member->carry->copy.path, member->name), name);
}

bool member_is_quiet(const struct member *repo)
{
    struct git_stamp now = git_private_inside_stamp(&repo->carry->copy);
    const struct git_member *own = git_stamp_find(&now, repo->name);
    return own && own->files == repo->inside_stamp.files;
}

/* Compares a member's stamps on one side with those that PRIVATE_CARRIED has for that side. */
static void find_changes(struct member *member, const struct git_stamp *stamp, const char *carried,
                         bool *index_changed)
{
    const struct git_member *now = git_stamp_find(stamp, member->name);
    struct strings words = str_split(now ? git_member_line(now) : "- - -", " \n");
    const char *line = strstr(carried, strf("%s ", words.at[0]));
    struct strings old = str_split(line ? str_slice(line, strcspn(line, "\n")) : "", " ");
    member->files_changed |= old.count != 3 || !str_eq(old.at[1], words.at[1]);
    *index_changed |= old.count != 3 || !str_eq(old.at[2], words.at[2]);
}

static void mark_changes(struct carry *carry, const struct git_stamps *stamps)
{
    const char *carried = git_private_read(carry->folder, PRIVATE_CARRIED);
    const char *middle = carried ? strstr(carried, "\n\n") : NULL;
    const char *inside = middle ? str_slice(carried, (size_t)(middle - carried)) : "";
    vec_each (each, &carry->members) {
        struct member *member = *each;
        const struct git_member *own = git_stamp_find(&stamps->inside, member->name);
        member->inside_stamp = own ? *own : (struct git_member){0};
        find_changes(member, &stamps->inside, inside, &member->inside_index_changed);
        find_changes(member, &stamps->host, middle ? middle : "", &member->host_index_changed);
    }
}

static void step(struct member *member, int (*part)(struct member *), bool *pending)
{
    struct carry *carry = member->carry;
    size_t notes = carry->notes.count;
    if (part(member) < 0) {
        carry->failure = carry->failure ? carry->failure : strf("%s", failure());
        *pending = true;
    }
    /* A refused change stays pending, so that the last carry finds and reports it. */
    *pending = *pending || carry->notes.count > notes;
}

/* In the order in which git itself writes: the index before the commit that it becomes. */
static void carry_repo(struct member *repo)
{
    struct carry *carry = repo->carry;
    struct members members = {0};
    bool changed = false;
    vec_each (member, &carry->members) {
        if ((*member)->repo == repo && (*member)->present) {
            vec_push(&members, *member);
            changed = changed || (*member)->files_changed;
        }
    }
    vec_each (member, &members)
        if ((*member)->files_changed)
            step(*member, config_carry, &(*member)->files_pending);
    if (repo->files_changed)
        step(repo, shallow_carry, &repo->files_pending);
    vec_each (member, &members)
        if ((*member)->host_index_changed || (*member)->inside_index_changed)
            step(*member, index_carry, &(*member)->index_pending);
    bool refs_pending = false;
    if (changed)
        step(repo, refs_carry, &refs_pending);
    if (repo->files_changed)
        step(repo, stash_carry, &repo->files_pending);
    vec_each (member, &members) {
        if ((*member)->files_changed)
            step(*member, operations_carry, &(*member)->files_pending);
        (*member)->files_pending |= refs_pending || carry->asked;
    }
    if (carry->last && !carry->failure && !carry->asked)
        step(repo, objects_salvage, &repo->files_pending);
}

/* The stamps are those from before the carry, so a change during it is seen by the next. */
static void record_stamps(struct carry *carry, struct git_stamps *stamps)
{
    vec_each (each, &carry->members) {
        const struct member *member = *each;
        struct git_member *own = (struct git_member *)git_stamp_find(&stamps->inside, member->name);
        if (own && (member->files_pending || carry->last))
            own->files = 1;
        if (own && (member->index_pending || carry->last))
            own->index = 1;
    }
    (void)file_put(carry->folder, PRIVATE_CARRIED, text_content(git_carried_text(stamps)));
}

static int carry_copy(struct carry *carry)
{
    locks_settle(carry, true);
    struct git_stamps stamps = git_private_stamps(&carry->copy, NULL, NULL);
    if ((carry->last && submodules_deliver(carry) < 0) || members_gather(carry, &stamps) < 0)
        return -1;
    mark_changes(carry, &stamps);
    vec_each (member, &carry->members)
        if ((*member)->present && (*member)->repo == *member)
            carry_repo(*member);
    record_stamps(carry, &stamps);
    if (carry->failure)
        return fail("%s", carry->failure);
    return carry->last && !carry->asked ? reset_copy(carry, &stamps.inside) : 0;
}

static void carry_one(const cJSON *job, const cJSON *json)
{
    ARENA_SCOPE;
    struct carry carry = {job, git_private_from_json(json), .report = json_is_true(job, "report")};
    carry.host = warden_conceal(carry.copy.path);
    carry.folder = warden_conceal(carry.copy.folder);
    AUTO_CLOSE int lock = git_private_lock(carry.folder);
    /* Another run that ended at the same time has finished the copy. */
    if (lock >= 0 && !git_private_read(carry.folder, PRIVATE_MADE))
        return;
    carry.last = carry.report && !git_private_in_use(WARDEN_PASSED_FD, carry.copy.folder);
    notes_load(&carry);
    if (lock < 0 || carry_copy(&carry) < 0) {
        carry_answer(CARRY_AGAIN,
                     strf("%s: %s. The run's changes are kept in %s, and the next run there "
                          "tries again",
                          carry.copy.path, failure(), carry.copy.folder));
    }
    carry.report = carry.report && !carry.asked;
    notes_close(&carry);
}

int git_job(const cJSON *input)
{
    for (const cJSON *copy = json_first(input, "copies"); copy; copy = copy->next)
        carry_one(input, copy);
    return 0;
}

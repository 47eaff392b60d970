/* Submodules that a run added or checked out. They are disarmed before the host's git gets them. */

#include <stdio.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/tree.h"
#include "sandbox/warden/git/carry.h"
#include "sandbox/warden/review/disarm.h"
#include "sandbox/warden/review/report.h"

static void record(const struct carry *carry, const struct findings *findings)
{
    if (!findings->count)
        return;
    const cJSON *started = cJSON_GetObjectItemCaseSensitive(carry->job, "started");
    AUTO_LEDGER struct ledger ledger;
    if (ledger_open(&ledger, json_string(carry->job, "review")) == 0) {
        ledger_add(&ledger, findings, (uint64_t)cJSON_GetNumberValue(started));
        if (ledger_save(&ledger) == 0)
            return;
    }
    vec_each (finding, findings)
        if (finding->change != CHANGE_NOT_CARRIED)
            carry_answer(CARRY_LINE, report_line(finding, json_string(carry->job, "workspace")));
}

void notes_record_refusals(const struct carry *carry)
{
    struct findings findings = {0};
    vec_each (note, &carry->notes)
        if (note->reason)
            vec_push(&findings,
                     (struct finding){note->path, strf("%s: %s", note->text, note->reason),
                                      .change = CHANGE_NOT_CARRIED});
    record(carry, &findings);
}

static struct findings disarm_at(const struct carry *carry, const char *folder)
{
    struct scope scope = {.roots = json_strings(carry->job, "roots"),
                          .guarded = json_strings(carry->job, "folders"),
                          .hooks_paths = json_strings(carry->job, "hooks_paths")};
    return disarm_folder(&scope, folder);
}

static bool all_disarmed(const struct findings *findings)
{
    vec_each (finding, findings)
        if (finding->change != CHANGE_DISARMED)
            return false;
    return true;
}

const char *submodule_obstacle(struct carry *carry, const char *path)
{
    struct strings guarded = json_strings(carry->job, "gitlinks");
    if (strings_has(&guarded, path))
        return NULL;
    if (!carry->last)
        return "a new submodule waits until the last run here has ended";
    struct findings findings = disarm_at(carry, path);
    record(carry, &findings);
    return all_disarmed(&findings) ? NULL : "the repository there could not be disarmed";
}

static const char *moved(const char *path, const char *from, const char *to)
{
    const char *rest = path ? path_within(path, from) : NULL;
    return rest ? path_join(to, rest) : path;
}

/* Copies a submodule's work tree to a sibling of its path, disarms it there, and renames it. In a
 * sibling, relative paths resolve the same way, and the host's git does not enter it. */
static int place_tree(struct carry *carry, const char *source, const char *path)
{
    const char *draft = strf("%s.claude-sandbox", path);
    AUTO_CLOSE int parent = open_folder_exact(AT_FDCWD, path_parent(path));
    if (parent < 0 || file_exists(parent, path_name(draft)))
        return parent < 0 ? -1 : fail("%s is in the way", draft);
    if (copy_tree(AT_FDCWD, source, parent, path_name(draft)) < 0) {
        const char *cause = strf("%s", failure());
        (void)remove_tree(parent, path_name(draft));
        return fail("%s", cause);
    }
    struct findings findings = disarm_at(carry, draft);
    struct stat status;
    if (fstatat(parent, path_name(path), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISDIR(status.st_mode))
        (void)!fchmodat(parent, path_name(draft), status.st_mode & 07777, 0);
    if (all_disarmed(&findings) &&
        renameat(parent, path_name(draft), parent, path_name(path)) == 0) {
        vec_each (finding, &findings) {
            finding->path = moved(finding->path, draft, path);
            finding->aside = moved(finding->aside, draft, path);
        }
    } else {
        notes_add(carry, (struct note){
                             path, .text = strf("what the run checked out here is in %s", draft)});
    }
    record(carry, &findings);
    return 0;
}

int submodules_deliver(struct carry *carry)
{
    vec_each (path, &carry->copy.empty_submodules) {
        const char *source = git_private_mount(&carry->copy, *path);
        struct strings names;
        (void)!chmod(source, 0700);
        if (list_folder(AT_FDCWD, source, &names) < 0 || !names.count)
            continue;
        if (place_tree(carry, source, *path) < 0)
            return -1;
        vec_each (name, &names)
            if (remove_tree(AT_FDCWD, path_join(source, *name)) < 0)
                return -1;
    }
    return 0;
}

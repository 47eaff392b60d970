#include "policy/git/subfolder.h"

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/plan.h"

#define WRAPPERS INSIDE_DIR "/subfolder"

/* Git's trace holds its errors, so its stderr can stay on the terminal. */
#define SCRIPT                                                                                     \
    "#!/bin/sh\n"                                                                                  \
    "git=%s advice=\n"                                                                             \
    "for word do\n"                                                                                \
    "    case $word in\n%s    esac\n"                                                              \
    "done\n"                                                                                       \
    "[ \"$advice\" ] && trace=$(mktemp) || exec \"$git\" \"$@\"\n"                                 \
    "trap 'rm -f \"$trace\"' EXIT\n"                                                               \
    "GIT_TRACE2=$trace \"$git\" \"$@\"\n"                                                          \
    "status=$?\n"                                                                                  \
    "grep -q ' error .*Read-only file system' \"$trace\" || exit $status\n"                        \
    "printf 'claude-sandbox: %%s\\n' \"$advice\" >&2\n"                                            \
    "exit $((status ? status : 1))\n"

static void add_case(struct buffer *cases, const char *commands, const char *advice)
{
    buffer_addf(cases, "    %s) advice=%s && break ;;\n", commands, text_shell_word(advice));
}

void git_plan_subfolder(struct plan *plan)
{
    const char *tree = plan->git->repos.count ? plan->git->repos.at[0].work_tree : NULL;
    if (!tree || !path_within(plan->workspace, tree) || plan->workspace_read_only)
        return;
    struct buffer cases = {0};
    enum mount_kind beside = plan_mount_at(plan, path_parent(plan->workspace))->kind;
    if (beside != MOUNT_SCRATCH && beside != MOUNT_WRITE)
        add_case(&cases, "worktree",
                 "that place is read-only in this run. Put the worktree in the workspace, or make "
                 "its folder on the host and start again with: allow-write = FOLDER");
    if (!plan_writes(plan, tree)) {
        const char *line = config_line(KEY_WORKSPACE_ROOT, tree);
        add_case(&cases,
                 "am | apply | bisect | checkout | cherry-pick | merge | pull | rebase | reset | "
                 "restore | revert | stash | switch",
                 strf("git stopped halfway, because only %s is writable in this run. Undo it (see "
                      "git status), and start again in %s, or with: %s",
                      plan->workspace, tree, line ? line : "workspace-root"));
    }
    const char *search_path = env_get(&plan->env, "PATH");
    const char *git = cases.count ? find_program("git", search_path) : NULL;
    if (!git)
        return;
    plan_add_file(plan, WRAPPERS "/git", strf(SCRIPT, text_shell_word(git), cases.at),
                  "explains git's errors about read-only folders");
    env_set(&plan->env, "PATH", strf(WRAPPERS ":%s", search_path));
}

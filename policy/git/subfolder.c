/* In a run that starts in a subfolder, the rest of the work tree is read-only. Git does not check
 * that before a checkout or merge, and may even report success, so a wrapper says what happened. */
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/parts.h"

#define WRAPPERS INSIDE_DIR "/subfolder"

/* Git's trace holds its errors, so its stderr can stay on the terminal. */
#define SCRIPT                                                                                     \
    "#!/bin/sh\n"                                                                                  \
    "git=%s trace=\n"                                                                              \
    "for word do\n"                                                                                \
    "    case $word in am | apply | bisect | checkout | cherry-pick | merge | pull | rebase | "    \
    "\\\n"                                                                                         \
    "        reset | restore | revert | stash | switch) trace=$(mktemp) && break ;;\n"             \
    "    esac\n"                                                                                   \
    "done\n"                                                                                       \
    "[ \"$trace\" ] || exec \"$git\" \"$@\"\n"                                                     \
    "trap 'rm -f \"$trace\"' EXIT\n"                                                               \
    "GIT_TRACE2=$trace \"$git\" \"$@\"\n"                                                          \
    "status=$?\n"                                                                                  \
    "grep -q ' error .*Read-only file system' \"$trace\" || exit $status\n"                        \
    "printf '%%s\\n' %s >&2\n"                                                                     \
    "exit $((status ? status : 1))\n"

void git_plan_subfolder(struct plan *plan)
{
    const char *tree = plan->git->repos.count ? plan->git->repos.at[0].work_tree : NULL;
    if (!tree || !path_within(plan->workspace, tree) || plan_writes(plan, tree) ||
        plan->workspace_read_only)
        return;
    const char *search_path = env_get(&plan->env, "PATH");
    const char *git = find_program("git", search_path);
    if (!git)
        return;
    const char *line = config_line(KEY_WORKSPACE_ROOT, tree);
    const char *advice =
        strf("claude-sandbox: git stopped halfway, because only %s is writable in this run. Undo "
             "it (see git status), and start again in %s, or with: %s",
             plan->workspace, tree, line ? line : "workspace-root");
    plan_add_file(plan, WRAPPERS "/git",
                  strf(SCRIPT, text_shell_word(git), text_shell_word(advice)),
                  "explains git's errors in a subfolder");
    env_set(&plan->env, "PATH", strf(WRAPPERS ":%s", search_path));
}

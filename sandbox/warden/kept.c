#include "sandbox/warden/kept.h"

#include <stdio.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/tree.h"
#include "sandbox/warden/confine.h"
#include "sandbox/warden/review/disarm.h"
#include "sandbox/warden/review/report.h"

enum { NAMED_MAX = 5 };

static int keep(const char *path, const char *folder)
{
    const char *parent = path_parent(path);
    if (!str_eq(strf("/%s", path), path_clean(strf("/%s", path))))
        return fail("it is no path in the home");
    AUTO_CLOSE int from = open_folder_exact(WARDEN_PASSED_FD, parent);
    AUTO_CLOSE int to = make_folders(AT_FDCWD, path_clean(path_join(folder, parent)), 0700);
    return from < 0 || to < 0 ? -1 : copy_tree(from, path_name(path), to, path_name(path));
}

static void answer(const char *line)
{
    puts(text_inert(line));
}

int kept_job(const cJSON *input)
{
    const char *folder = json_string(input, "folder");
    struct strings paths = json_strings(input, "paths"), named = {0};
    vec_each (path, &paths) {
        if (keep(*path, folder) < 0)
            answer(strf("~/%s was written outside the workspace and could not be kept whole: %s",
                        *path, failure()));
        else
            vec_push(&named, strf("~/%s", *path));
    }
    if (named.count)
        answer(strf("kept what was written outside the workspace (%s) in %s",
                    strings_summary(named, NAMED_MAX), folder));
    /* The user is sent there, so git must run nothing of the sandbox's in it. */
    struct strings git_folders = json_strings(input, "git_folders");
    struct findings findings = disarm_tree(folder, &git_folders);
    report_lines(&findings, folder, "git would have run code from what was kept:");
    return 0;
}

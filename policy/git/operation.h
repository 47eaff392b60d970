/* Which of a git folder's small files a sandbox may give the host, and with what in them: the state
 * of a merge, rebase, cherry-pick, revert or bisect, but nothing that makes git run a command or
 * write elsewhere. */
#pragma once

#include "policy/base/text.h"

struct git_operation_rule {
    bool (*fits)(const char *line); /* null if the file is never carried to the host */
    bool names_objects;
    bool local; /* not carried, but harmless in a repository that the run made */
    bool named; /* not carried, and the user is told so */
    const char *const *patterns;
};

/* For a path in a git folder; null if it is no such file. */
const struct git_operation_rule *git_operation_rule(const char *name);

bool git_any_line(const char *line);
bool git_is_object_id(const char *text);

/* The text with only the lines that fit, or that are in the sorted list `known`. */
const char *git_keep_lines(const char *text, bool (*fits)(const char *line),
                           const struct strings *known, struct strings *refused);

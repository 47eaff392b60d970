/* The allow-list, applied to one tool's settings. Nothing here touches the file system. */
#pragma once

#include "policy/tools/tools.h"

struct filtered {
    const char *text;          /* the file for the sandbox; empty if nothing is carried */
    struct strings values;     /* every string in it */
    struct strings left_out;   /* keys that are not carried, or that lost a password */
    struct strings unreadable; /* keys that may be carried, but whose value was not understood */
};

/* Fails if the text is not in that format. A setting that is one of the stand-ins is carried too,
 * and a URL keeps such a password. */
int settings_filter(const struct tool *tool, const struct format *format, const char *name,
                    const char *text, struct strings stand_ins, struct filtered *result);

/* The tool whose setting this variable is, or null. */
const struct tool *tool_of_variable(const char *name);
/* Whether the variable names one of the tool's files, whose copy is then put at that path. */
bool tool_file_variable(const struct tool *tool, const char *name);

/* Whether a URL in the text (or null) has a password, or over http a user: often a token. */
bool has_url_credential(const char *text);

/* The text without the users, passwords, queries and tokens of the URLs in it. */
const char *without_credentials(const char *text);

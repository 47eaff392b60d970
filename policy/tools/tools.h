/* The tools whose settings are carried inside. Adding one is adding a row. */
#pragma once

#include "policy/tools/formats.h"

/* It is at $VARIABLE/NAME, or else at ~/USUAL/NAME; any of the three may be null. A folder stands
 * for the files in it. */
struct tool_file {
    const struct format *format; /* null if it is not carried, and only doctor names it */
    const char *variable, *usual, *name;
    const char *in_parents; /* its name in the workspace's parents, if the tool looks there */
    const char *in_prefix;  /* its name in a toolchain's folder */
};

/* Keys are patterns, with a slash between levels; an array's items have the array's key. Letter
 * case and punctuation do not count, so that one pattern serves for a file and a variable. */
struct tool {
    const char *name;
    const struct tool_file *files; /* ends with an empty row; all have a format, or none */
    const char *const *keys;
    const char *section;         /* the keys also hold below this one */
    const char *const *prefixes; /* of the variables that are named after the keys */
    const char *const *variables;
    bool shows_paths;    /* a path among the values is a certificate or a local index, so show it */
    bool only_file_urls; /* a plain path may be a key, whose presence activates a profile */
};

/* Ends with a row whose name is null. */
extern const struct tool tools[];

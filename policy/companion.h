/* Companion commands: fixed host commands that a sandbox may trigger by keyword. This is their
 * stored form and the rules for what may be one. Nothing here changes the machine. */
#pragma once

#include "policy/base/json.h"

#define COMPANION_STORE "/var/lib/claude-sandbox/companions"

enum {
    COMPANION_KEYWORD_MAX = 64,
    COMPANION_FILE_MAX = 1 << 20,
    COMPANION_SECONDS_MAX = 24 * 60 * 60,
    COMPANION_OUTPUT_MAX = 64 << 20,
};

/* A word of the command that names a program or script, and what that held when it was added. */
struct companion_pin {
    size_t word;
    const char *sha256;
};

struct companion {
    const char *keyword;
    const char *workspace;
    struct strings command; /* the program is an absolute path */
    struct VEC(struct companion_pin) pins;
    uint64_t seconds, output_bytes;
    bool confirm;
};
struct companions VEC(struct companion);

bool companion_is_keyword(const char *word);
int companion_check_keyword(const char *word);

cJSON *companion_json(const struct companion *companion);
int companion_parse(struct companion *companion, const char *text, size_t size, const char *name);

/* The command as a shell would read it; inert. */
const char *companion_command_line(const struct companion *companion);

/* The folder of the store that holds a workspace's definitions, and the file of one. */
const char *companion_folder(const char *workspace);
const char *companion_file(const char *workspace, const char *keyword);

/* Adds a folder's definitions to the list, but not a keyword that is there already. A missing
 * folder holds none. Anything that others than root could have written is an error. */
int companions_read_folder(struct companions *list, const char *folder);
/* What is on offer in a folder: its own definitions, and those of the folders above it. */
int companions_offered(struct companions *list, const char *workspace);
const struct companion *companions_find(const struct companions *list, const char *keyword);

/* The keyword in the start of a queue file; null if its first line is not one. A BOM and CRLF, as
 * Windows tools write them, are no part of the line. */
const char *companion_queued_keyword(const char *bytes, size_t size);

/* ---- companion_runners.c ---- */

/* Fails, with the reason, for a command that runs whatever it is told or finds. Otherwise *script
 * is the word that an interpreter will run, or 0. real_program has no symlinks. */
int companion_check_command(const struct strings *command, const char *real_program,
                            size_t *script);

bool companion_is_interpreter(const char *program);

/* The option that lets this interpreter read its script from /dev/fd, or null if it needs none. */
const char *companion_descriptor_option(const char *program);

/* The words of a file's #! line; none if it has no such line. */
struct strings companion_shebang(int fd);

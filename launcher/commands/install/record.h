/* The install record: what `uninstall` has to put back. A change is recorded before it is made, so
 * every row may describe something that has not happened. */
#pragma once

#include "policy/base/text.h"

#define RECORD_DIR "/var/lib/claude-sandbox/install"
#define RECORD_PATH RECORD_DIR "/record.json"

struct recorded_file {
    const char *path;
    const char *before; /* null if we created it */
    bool made_folder;
};

struct recorded_agent {
    const char *folder; /* a name in AGENTS_DIR */
    const char *release;
    const char *source; /* the path that it was adopted from, or "npm" */
};

struct record {
    struct strings moved; /* entries outside WRAPPER_DIR that were moved aside */
    struct recorded_files VEC(struct recorded_file) files;
    struct recorded_agents VEC(struct recorded_agent) copies;
};

/* Refuses anyone but root, waits for another install to end, and reads the record if there is one.
 * The lock lasts until exit. */
int record_open(struct record *record, const char *command);
int record_save(const struct record *record);
int record_remove(void);

/* Null if there is no such row. */
struct recorded_file *record_file(const struct record *record, const char *path);
const struct recorded_agent *record_agent(const struct record *record, const char *folder);

/* replace_file, after clearing away what a killed one left. */
int replace_tidily(const char *path, const void *bytes, size_t size, unsigned mode);
void remove_leftovers(const char *path);

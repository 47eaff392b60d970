/* The root-owned copies of the agents. AGENTS_DIR/NAME is a symlink to a sibling folder that never
 * changes, so one rename switches release, and a running agent keeps the files that it started
 * with. */
#pragma once

#include "launcher/commands/install/node.h"
#include "launcher/commands/install/record.h"

/* For root alone, and gone after store_tidy. */
#define STAGING_DIR AGENTS_DIR "/.staging"

/* Clears what an earlier install left, and makes the staging folder. */
int store_open(void);

/* Copies the agent into a new folder that nothing uses yet, and checks that it starts. The node is
 * null unless the source needs one. */
int store_add(struct recorded_agent *added, const struct agent *agent, const struct source *source,
              const struct node *node);

/* Makes it the one that the wrapper starts. */
int store_activate(const struct agent *agent, const char *folder);

/* The active folder's row. One that no install made has an unknown release and source. */
struct recorded_agent store_current(const struct record *record, const struct agent *agent);

/* Removes the staging folder, and each inactive folder that no process runs from. */
void store_tidy(void);

/* Removes every agent, and the fetched Node. */
int store_remove(void);

/* The configuration: its layers, scopes and locks. Every value held here is valid and in its clean
 * form (a switch is "1" or "0", a path is absolute, a size is in bytes), and knows where it came
 * from. */
#pragma once

#include "policy/host.h"
#include "policy/key_list.h"

#define KEY_ENUMERATOR(key, ...) key,
enum key { KEY_LIST(KEY_ENUMERATOR) KEY_COUNT };

struct setting {
    const char *value;
    const char *origin; /* "FILE:LINE", "$VARIABLE", or the option that gave it */
};
struct settings VEC(struct setting);

struct config {
    struct settings of[KEY_COUNT];
    const char *locked_at[KEY_COUNT];
    struct strings files;   /* those that were read */
    struct strings notices; /* lines that were understood but have no effect */
};

/* Which [agent] and [workspace] sections apply; a null matches none. */
struct config_scope {
    const char *home;
    const char *agent;
    const char *cwd;
    const struct host *host; /* if given, a section is not reached through a planted symlink */
};

/* Every layer in order. config_load_system reads only the administrator's, under /etc. */
int config_load(struct config *config, const struct host *host, const char *agent);
int config_load_system(struct config *config, const struct config_scope *scope);

/* Adds the agents that the administrator's files define to the table. Call it first, and outside
 * any arena scope: a process reads those files once. Loading the configuration fails for the same
 * cause, so most callers need not report a failure. */
int config_load_agents(void);
/* The name, in lower case, in a line "[agent NAME]"; null for another section. */
const char *config_section_agent(const char *line);

/* One more layer. Only an administrator's may lock. Lines out of scope are checked all the same. */
int config_read_text(struct config *config, const struct config_scope *scope, const char *name,
                     const char *text, size_t size, bool administrator);

/* One more value, checked like a line of the user's file: a locked key is an error. */
int config_add(struct config *config, enum key key, const char *value, const char *origin);

const char *config_key_name(enum key key);
/* "KEY = VALUE", quoted where the reader needs it; null for a value that no line can hold. */
const char *config_line(enum key key, const char *value);
/* "KEY is locked at ORIGIN" if such a line of the user's would be ignored; else null. */
const char *config_lock_against(const struct config *config, const char *line);
/* A scalar's winning setting or value, or null if it was never set. */
const struct setting *config_last(const struct config *config, enum key key);
const char *config_value(const struct config *config, enum key key);
/* The same, but a switch has its default. */
const char *config_effective(const struct config *config, enum key key);
/* A switch, with its default. */
bool config_on(const struct config *config, enum key key);
/* A count or size; 0 if unset. */
uint64_t config_number(const struct config *config, enum key key);

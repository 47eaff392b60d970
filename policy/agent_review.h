/* What the exit review watches of an agent. Each list of rows ends with a null `what`. */
#pragma once

#include "policy/review/baseline.h"

struct known_paths {
    const char *what;
    const char *const *paths;
    enum reach reach;
    enum content_kind content;
    const char *pattern;
};

#define KNOWN_PATHS(...) ((const struct known_paths[]){__VA_ARGS__, {.what = NULL}})
#define AGENT_SETTINGS "agent settings"
#define AGENT_CODE "agent hook or extension"
#define MCP_SERVERS "MCP servers"

/* Stored reviews hold digests of what the three lists of keys select, for all agents together. */
struct agent_review {
    const struct known_paths *in_project;
    const struct known_paths *in_home; /* looked at only where a run writes the host's own state */
    const char *const *active_keys;    /* of a file of counters and caches: only these count */
    const char *const *idle_json_keys; /* of a settings file: all but these count */
    const char *const *idle_toml_keys;
};

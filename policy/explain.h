/* The verdict for a path, a variable or a host, from the same functions that decide the launch. */
#pragma once

#include "policy/net/policy.h"
#include "policy/plan.h"

enum query_kind { QUERY_PATH, QUERY_VARIABLE, QUERY_HOST };

struct query {
    enum query_kind kind;
    const char *name; /* a path is absolute and clean */
};

/* A path starts with /, . or ~, exists in the working folder, or starts with a folder that is no
 * host's name. A variable starts with $, or is in capitals. The rest is HOST[:PORT] or a URL. */
struct query query_read(const char *text, const char *home, const char *cwd);

/* {"target", "kind", "allowed", "rule", "allow": the line that would allow it, or null, "command":
 * the `allow` command that gives a running sandbox that line, or null}. */
cJSON *explanation(const struct config *config, struct query target, struct net_answer answer);

/* The same, and for a path also "access": "write", "read", "scratch" or "none", and perhaps
 * "advice". No symlink is resolved. Null, with a failure, if the target is malformed. */
cJSON *explain(const struct plan *plan, struct query target, bool offline);

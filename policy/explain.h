/* The verdict for a path, a variable or a host, from the same functions that decide the launch. */
#pragma once

#include "policy/plan.h"

enum target_kind { TARGET_PATH, TARGET_VARIABLE, TARGET_HOST };

struct target {
    enum target_kind kind;
    const char *name; /* a path is absolute and clean */
};

/* A path starts with /, . or ~, exists in the working folder, or starts with a folder that is no
 * host's name. A variable starts with $, or is in capitals. The rest is HOST[:PORT] or a URL. */
struct target target_read(const char *text, const char *home, const char *cwd);
const char *target_kind_name(enum target_kind kind);

/* {"target", "kind", "allowed", "rule", "allow": the line that would allow it, or null}, and for a
 * path "access": "write", "read", "scratch" or "none". A path is taken as it is, so this tells
 * nothing about the host's files. Null, with a failure, if the target is malformed. */
cJSON *explain(const struct plan *plan, struct target target, bool offline);

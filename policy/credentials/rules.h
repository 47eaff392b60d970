/* The keys `allow-request` and `allow-push`. The keeper enforces these verdicts, which are pure. */
#pragma once

#include "policy/base/text.h"

struct request_rule {
    const char *host; /* a clean name */
    uint16_t port;
    const char *path;     /* a normalised pattern; of a repository, without .git */
    struct strings words; /* methods, or patterns of branches */
    const char *why;
};

struct request_rules {
    struct VEC(struct request_rule) requests, pushes;
};

/* One value in its clean form. Null, with a failure that says what is wrong with it. */
const char *request_rule_clean(const char *value);
const char *push_rule_clean(const char *value);

int request_rules_add(struct request_rules *rules, const char *value, const char *why);
int push_rules_add(struct request_rules *rules, const char *value, const char *why);

struct web_request {
    const char *host; /* a clean name */
    uint16_t port;
    const char *method, *target;
};

struct ruling {
    const char *refusal; /* why it is refused; null if it is allowed */
    const char *allow;   /* the configuration line that would allow it, or null */
};

/* The first allow-request line for the request's host, or null. */
const struct request_rule *request_rule_for(const struct request_rules *rules,
                                            const struct web_request *request);
struct ruling judge_request(const struct request_rules *rules, const struct web_request *request);

/* For every request. If an allowed one carries a push, sets *repository: each of its commands must
 * then pass judge_ref. A request with a push's Content-Type counts as one whatever its path, since
 * servers differ in which spellings of the path they take. */
struct ruling judge_push(const struct request_rules *rules, const struct web_request *request,
                         bool typed_as_push, const char **repository);
struct ruling judge_ref(const struct request_rules *rules, const struct web_request *request,
                        const char *repository, const char *ref, bool deletes);

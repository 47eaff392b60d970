/* A grant is a configuration line that a run gets after its start. For a path, this decides which
 * rows of the new plan can be mounted in the running sandbox, and what its rows are afterwards. */
#pragma once

#include "policy/plan.h"

#define GRANT_ORIGIN "claude-sandbox allow"

struct grant {
    enum key key;
    const char *value;
    /* For a path. */
    const char *path;      /* without symlinks */
    const char *identity;  /* of what is mounted there */
    struct strings inner;  /* the mount points in it */
    struct mounts covered; /* the earlier rows at and below it, which a revoke brings back */
};
struct grants VEC(struct grant);

/* The member "grants" of a published plan, the oldest first. */
struct grants grants_published(const cJSON *plan);
void grants_republish(cJSON *plan, const struct grants *grants);

/* What to mount for a path. */
struct addition {
    struct plan tree;    /* only the rows at and below the path */
    struct mounts links; /* the symlinks that lead to it */
};

/* `before` and `after` were both built just now, without and with the grant; they may differ from
 * `live` by whatever has happened since the launch. Fails with the reason if the grant needs a
 * restart. */
int grant_addition(struct addition *addition, const struct plan *live, const struct plan *before,
                   const struct plan *after, const char *path);

/* The rows at and below a path. */
struct mounts rows_within(const struct plan *plan, const char *path);

/* Puts other rows in place of those. */
void rows_replace(struct plan *plan, const char *path, const struct mounts *rows);

/* The part of `after` that the exit review of a writable grant looks at. */
struct plan grant_review_plan(const struct plan *after, const struct addition *addition);

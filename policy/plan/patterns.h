/* The paths that hide and protect name: matching them, and finding what they match on the host. */
#pragma once

#include "policy/plan.h"

/* An absolute path in which a step may hold *, ? and [...], or be **: any number of folders. */
struct pattern {
    enum key key; /* KEY_HIDE or KEY_PROTECT */
    const char *why;
    const char *path;
    struct strings steps;
    size_t fixed;  /* the first steps, which name the folder that a relative value applies in */
    bool anywhere; /* absolute, or starting with **: below that folder, any other gives the same */
};
struct patterns VEC(struct pattern);

struct pattern pattern_new(enum key key, const struct setting *setting, const char *folder);
enum mount_kind pattern_guard(const struct pattern *pattern);
bool pattern_has_wildcard(const struct pattern *pattern);
bool pattern_is_recursive(const struct pattern *pattern);

/* How much of a clean path the pattern matches: the length of the path or of its longest matching
 * ancestor, or 0. Reads nothing. */
size_t pattern_covers(const struct pattern *pattern, const char *path);

/* Paths are spelled as the pattern reaches them. ** follows no symlink and enters no .git; any
 * other step does. */
struct pattern_walk {
    const struct plan *plan; /* if set, ** enters only folders that it shows or that lead to one */
    int (*match)(struct pattern_walk *walk, const struct pattern *pattern, const char *path);
    /* These two may be null. The first precedes the reading of each folder that the plan shows. */
    void (*enter)(const char *folder);
    void (*closed)(struct pattern_walk *walk, const struct pattern *pattern, const char *folder);
    const char *done; /* a folder in which the `anywhere` patterns were searched before; or null */
    void *context;
};

/* Visits the matches at and below a clean path, reading each folder once for all the patterns.
 * Stops when match fails. */
int patterns_walk(struct pattern_walk *walk, const struct patterns *patterns, const char *from);

/* A gap is something of the user's set-up that holds outside the sandbox and not inside. Doctor
 * lists every gap; the level says whether a launch names it too. */
#pragma once

#include "policy/plan.h"

/* In a workspace's folder of the state: one empty file for each GAP_ONCE line that was said. */
#define GAPS_SEEN "seen"

enum gap_topic { GAP_SETTINGS, GAP_GIT, GAP_AGENT, GAP_TOOLCHAIN, GAP_SERVER };

enum gap_level {
    GAP_DOCTOR,
    GAP_ONCE,      /* at one launch in this workspace */
    GAP_SAFEGUARD, /* at every launch */
};

struct gap {
    enum gap_topic topic;
    enum gap_level level;
    const char *text;
    const char *fix;    /* a configuration line, or null */
    const char *notice; /* its line among the plan's notices, or null */
};
struct gaps VEC(struct gap);

void gap_add(struct plan *plan, enum gap_topic topic, enum gap_level level, const char *fix,
             const char *format, ...) PRINTF_LIKE(5);

/* The allow-read line for a path; null where that would show the home or a credentials folder. */
const char *gap_read_line(const struct plan *plan, const char *path);

/* The gap's file in GAPS_SEEN. */
const char *gap_seen_name(const struct gap *gap);

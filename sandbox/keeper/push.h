/* The commands that start a git-receive-pack request, and the report that refuses them. */
#pragma once

#include "policy/base/text.h"
#include "sandbox/broker/cursor.h"

struct push_command {
    const char *ref;
    bool deletes;
    const char *refusal; /* for push_report */
};

struct push {
    struct VEC(struct push_command) commands;
    bool side_band; /* the client expects the report in band 1 */
};

/* Reads the start of a body; `whole` says that no more follows. READ_DONE means that a server can
 * find no other command in it. READ_BAD records a failure. */
enum reading push_read(const uint8_t *bytes, size_t size, bool whole, struct push *push);

/* A git-receive-pack result in which every command has failed. */
struct buffer push_report(const struct push *push);

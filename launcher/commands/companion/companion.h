/* The parts of the companion command. A call, from whichever side it comes, ends in
 * companion_answer, which blocks: the supervisor leaves it to the portal (launcher/portal/). */
#pragma once

#include "launcher/command.h"
#include "policy/companion.h"

enum { COMPANION_CHUNK = 16384, COMPANION_ANSWER_MILLISECONDS = 120000 };

#define COMPANION_NOBODY_TO_ASK                                                                    \
    "it needs the user's confirmation, and there is no terminal to ask on"

/* Who asks, and how to reach them and the user. */
struct caller {
    const struct host *host;
    const char *workspace;
    const struct strings *writable; /* by the run; null for a sandbox that is not ours */
    int hang_ups[2]; /* the call ends when one of these polls with the event; or -1 */
    short hang_up_event;
    /* Takes at most COMPANION_CHUNK bytes of stream 1 or 2; waits until the deadline at most. */
    void (*output)(const struct caller *caller, int stream, const char *bytes, size_t size);
    /* 0 for the user's yes, or a failure. */
    int (*confirm)(const struct caller *caller, const char *question);
    int64_t deadline; /* while a command runs, by monotonic_ms; else 0 */
    void *context;
};

/* ---- answer.c: each returns the status for the caller ---- */

int companion_answer(struct caller *caller, const char *keyword);
int companion_answer_list(struct caller *caller, bool json);
/* Logs a request that names no keyword, and tells the caller failure(). */
int companion_answer_malformed(struct caller *caller);

/* ---- records.c ---- */

/* Appends one line. The details are freed; their members join those that every line has. */
int companion_log(const struct caller *caller, const char *keyword, const char *event,
                  cJSON *details);

/* A file in the user's state folder to flock, one for each purpose and workspace. */
int companion_open_lock(const struct host *host, const char *workspace, const char *purpose);

/* ---- pins.c ---- */

/* Decides which words name code, and records their digests. The program becomes absolute. */
int companion_pin(struct companion *companion, const char *search_path);

/* What is executed. Each file that a sandbox can write is replaced with a checked, sealed copy. */
struct invocation {
    const char *program;
    struct strings argv, env;
    struct VEC(int) copies;
};
int invocation_prepare(struct invocation *invocation, const struct companion *companion,
                       const struct caller *caller);
void invocation_close(struct invocation *invocation);

/* ---- execute.c ---- */

struct outcome {
    int status;
    bool timed_out, abandoned;
    uint64_t output_bytes; /* those past the limit too */
};
int companion_execute(const struct invocation *invocation, const struct companion *companion,
                      struct caller *caller, struct outcome *outcome);

/* Waits that long at most for the caller to hang up. */
bool caller_hangs_up(const struct caller *caller, int milliseconds);

/* ---- The subcommands ---- */

int companion_add(struct call *call);
int companion_remove(struct call *call);
int companion_lock(struct call *call);
int companion_unlock(struct call *call);
int companion_list_stored(const char *workspace, bool json);
int companion_serve(struct call *call);

/* --workspace, or else the current folder, without symlinks. Null with a failure. */
const char *companion_workspace(const char *given, bool must_exist);

/* The replies to {"request": "companion"} are messages that start with one of these. */
enum frame { FRAME_STDOUT = 1, FRAME_STDERR = 2, FRAME_STATUS = 3 };

/* The supervisor's side of the watcher (sandbox/watcher/protocol.h). */
#pragma once

#include "launcher/launch.h"
#include "sandbox/watcher/protocol.h"

/* Each stage fills in its members by the end of its `ready`. */
extern struct watcher_setup watcher_setup;

/* `number` may be any. A handler must not make a check: one may be under way. */
typedef void notice_handler(unsigned number);
void watcher_on_notice(enum watcher_message_kind kind, notice_handler *handler);

/* With signals blocked, for the watcher to inherit. A second call does nothing. */
int watcher_spawn(void);
/* Before the command starts. If the watcher dies or fails from then on, the run ends. */
int watcher_start(struct run *run);

/* Once the run has ended, and before the sandbox's handles are closed. Replaces a lost watcher. */
void watcher_release(void);

/* Waits for the answer, which is in the arena. If the watcher is lost, the run has been aborted,
 * and the caller must assume the worst. */
int watcher_check(enum watcher_check kind, unsigned number, struct strings *answer);
/* Whether the answer was a text. */
bool watcher_confirms(enum watcher_check kind);
/* Sets the flag of each number in the answer, or all if the watcher is lost. */
void watcher_choose(enum watcher_check kind, unsigned number, bool *flags, size_t count);

/* A check of a git job by a watcher of its own, for which no run need be going. */
int watcher_check_git(const char *state_dir, const cJSON *job, enum watcher_check kind,
                      const char *text, struct strings *answer);
void watcher_numbers(const struct strings *answer, bool *flags, size_t count);

/* While the supervisor is stopped, background processes inside run on. So a child makes the repairs
 * meanwhile, and calls `serve`, which must not wait, whenever the listener has a caller. */
void watcher_serve_while_stopped(int listener, void (*serve)(void));
void watcher_stand_in(void);
void watcher_resume(void);

void watcher_dismiss(void);
void watcher_reap(void);

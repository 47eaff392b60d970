/* The supervisor's side of the relay (sandbox/relay/). While the command runs, nothing here waits
 * for the relay, and the supervisor writes to no descriptor of the caller's: its stderr is a memfd
 * that the relay copies out. So a stalled terminal delays no guard and no signal. */
#pragma once

#include "launcher/launch.h"
#include "sandbox/sandbox.h"

/* Replaces inherited->stdio by what the command gets, and starts the relay if one is needed. */
int relay_prepare(struct run *run, struct inheritance *inherited);
/* Once the sandbox is built: takes its terminal over, and waits until the relay is confined. */
int relay_start(struct sandbox *sandbox);

/* After each turn of the event loop: has the relay show what the supervisor has said. */
void relay_show_messages(void);

void relay_resize(void);

/* The command has stopped. Calls stop once the caller's terminal is restored: always if forced, and
 * otherwise only if Ctrl-Z reaches the sandbox as a byte. relay_resume cancels or ends that. */
void relay_suspend(bool forced, void (*stop)(struct run *run));
void relay_resume(void);

/* Answers a Ctrl-V with the path of an image inside, or with "" to pass the key on. */
void relay_pasted(const char *path);

/* Whether the run has a terminal, and is its foreground job. */
bool terminal_in_foreground(void);

/* Puts a question to the user, who must type y or yes and Enter. Meanwhile the sandbox's output is
 * held back, and it gets no input. While a full-screen program draws there, only the bell rings,
 * and no call follows. Returns false if the question was not passed on. */
typedef void terminal_answer(bool yes, void *context);
bool terminal_ask(const char *question, terminal_answer *answered, void *context);
/* Withdraws the question, without a call. */
void terminal_withdraw(void);

/* Once every process inside is dead: gives the relay a moment to write the rest and restore the
 * terminal, and gives stderr back. If the terminal is stalled, both are left to relay_end. */
void relay_finish(void);
/* Last of all. Waits for a stalled terminal, but after SIGTERM or SIGINT only for a few seconds. */
void relay_end(bool terminated);

/* After relay_end: whether the user typed Ctrl-C while the relay held the terminal. */
bool relay_interrupted(void);

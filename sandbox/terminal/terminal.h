/* The relay between the caller's terminal and the sandbox's private one. */
#pragma once

#include "sandbox/sandbox.h"

/* Replaces each descriptor of setup->stdio that is the caller's terminal by STDIO_TERMINAL. */
int terminal_prepare(struct sandbox_setup *setup);

/* Relays from the event loop. The rest do nothing if there is no terminal. */
int terminal_start(struct sandbox *sandbox);
/* Writes what is left and restores the terminal's modes. */
void terminal_finish(void);

/* Whether the terminal is in raw mode for us, so that Ctrl-C and Ctrl-Z travel as bytes. */
bool terminal_held(void);
/* Whether the user has typed Ctrl-C in that way. */
bool terminal_interrupted(void);
/* Around a stop of the supervisor. */
void terminal_release(void);
void terminal_resume(void);
void terminal_resize(void);

/* Puts a question to the user, who must type y or yes and Enter. Meanwhile the sandbox's output is
 * held back, and it gets no input. False, without a call, if nobody can be asked just now. */
typedef void terminal_answer(bool yes, void *context);
bool terminal_ask(const char *question, terminal_answer *answered, void *context);
/* Withdraws the question, without a call. */
void terminal_withdraw(void);

/* Copies between the caller's terminal and the sandbox's private one. */
#pragma once

#include "sandbox/relay/protocol.h"

/* Copies from the event loop. Without this call, the other functions do nothing. */
void terminal_start(const struct relay_terminal *caller, int master, int master_again);
/* Writes what is left and restores the terminal's modes. */
void terminal_finish(void);

/* Whether the relay has put the terminal in raw mode, so that Ctrl-C and Ctrl-Z travel as bytes. */
bool terminal_held(void);
/* Whether the user has typed Ctrl-C in raw mode. */
bool terminal_interrupted(void);
/* Before and after the job is stopped. */
void terminal_release(void);
void terminal_resume(void);
void terminal_resize(void);

/* Puts a question to the user, who must type y or yes and Enter. Meanwhile the sandbox's output is
 * held back, and it gets no input. While a full-screen program draws there, only the bell rings. */
typedef void question_answered(bool yes);
void terminal_question(const char *question, question_answered *answered);
/* Withdraws the question, without a call. */
void terminal_drop_question(void);

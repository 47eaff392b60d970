/* What waits for the user's decision. `ps` lists the questions, and a bare `allow` answers them. */
#pragma once

#include "launcher/launch.h"

enum question_kind {
    QUESTION_ASK,     /* text: "KIND\nTARGET\nREASON", all chosen by the sandbox */
    QUESTION_CONFIRM, /* text: a question to answer with yes or no */
};

typedef void question_answered(bool yes, void *context);

/* The text may be hostile. `answered` is called at most once, from the event loop. Fails if too
 * many questions are waiting. */
int question_file(enum question_kind kind, const char *text, question_answered *answered,
                  void *context);
/* Takes back the question that has this context, if there is one, without a call. */
void question_withdraw(void *context);

/* ---- Between the supervisor and `allow` ---- */

/* The board is an array of these in a memfd, so that `allow` can answer while the supervisor is
 * stopped. An answer repeats the number, since the slot may have been reused meanwhile. */
struct question {
    int64_t number; /* 0 for a free slot */
    int64_t answer; /* the number for yes, and its negative for no */
    enum question_kind kind;
    char text[PATH_MAX];
};
enum { QUESTIONS_MAX = 64 };

/* The memfd, or -1 before the first question. */
int questions_board(void);
/* Makes the call for each question that has got its answer. */
void questions_collect(void);

control_handler serve_ask;
void questions_end(void);

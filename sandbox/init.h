/* PID 1 of the sandbox, and what it and the supervisor say to each other. */
#pragma once

#include "policy/base/message.h"
#include "sandbox/sandbox.h"

enum word {
    /* To init. */
    WORD_MAPPED, /* the user and group maps are written; once for init, once for its builder */
    WORD_GO,
    WORD_SIGNAL,
    WORD_SIGNAL_JOB,
    /* From init. */
    WORD_READY, /* with the handles */
    WORD_FAILED,
    WORD_STOPPED,
    WORD_ENDED, /* with the command's wait status; every other process is dead */
};

struct note {
    enum word word;
    int value;
    char text[1024];
};

/* Fails if the note is WORD_FAILED, or the other side is gone. */
int note_receive(int channel, struct note *note, struct message_fds *fds);

struct init_start {
    const struct sandbox_setup *setup;
    const cJSON *description; /* plan_json, made outside */
    int channel;
    pid_t supervisor;
};

_Noreturn void init_main(const struct init_start *start);

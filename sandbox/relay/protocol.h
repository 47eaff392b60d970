/* What the supervisor and the relay tell each other. The relay copies between the caller's terminal
 * or files and the sandbox, and may block on them for as long as they stall. */
#pragma once

#include <stdbool.h>

#include "sandbox/helper/serial.h"

struct relay_terminal {
    int outer;        /* the caller's terminal, or -1 */
    bool reads_input; /* stdin is the terminal */
    bool shared;      /* in a pipeline, where another program may want the keys */
    bool pastes;      /* Ctrl-V looks for an image on the host's clipboard */
};

/* A standard descriptor that is relayed through a pipe. Each is -1 if it is not. */
struct relay_stream {
    int outer;        /* the caller's */
    int ours, theirs; /* the pipe's ends: the relay's and the command's */
};

struct relay_setup {
    int channel;
    struct relay_terminal terminal;
    struct relay_stream streams[3];
    int messages; /* a memfd that stands in for the supervisor's stderr */
    int errors;   /* the caller's stderr, where those messages go */
};

static inline void relay_layout(struct serial *serial, void *settings)
{
    struct relay_setup *setup = settings;
    serial_fd(serial, &setup->channel);
    serial_value(serial, setup->terminal);
    serial_fd(serial, &setup->terminal.outer);
    array_each (stream, setup->streams) {
        serial_fd(serial, &stream->outer);
        serial_fd(serial, &stream->ours);
    }
    /* The relay measures how much input the command left unread. */
    serial_fd(serial, &setup->streams[0].theirs);
    serial_fd(serial, &setup->messages);
    serial_fd(serial, &setup->errors);
}

struct relay_message {
    enum relay_kind {
        /* To the relay, which finishes when the supervisor shuts down its side. */
        RELAY_START,    /* with the private terminal's master, twice, if there is one */
        RELAY_MESSAGES, /* the memfd has grown */
        RELAY_RESIZE,
        RELAY_SUSPEND, /* flag: even if the relay does not hold the terminal */
        RELAY_RESUME,
        RELAY_ASK, /* text; number names the question */
        RELAY_WITHDRAW,
        RELAY_PASTED, /* text: the path of the image inside, or empty */
        /* From the relay. */
        RELAY_READY,     /* it is confined; or text says why not */
        RELAY_SUSPENDED, /* the terminal is restored, and left alone until RELAY_RESUME */
        RELAY_ANSWER,    /* number; flag: yes */
        RELAY_PASTE,     /* the user typed Ctrl-V */
        /* flag: the user typed Ctrl-C; number: bytes of messages shown; text: a failure, if any */
        RELAY_FINISHED,
    } kind;
    bool flag;
    uint64_t number;
    char text[2048];
};

/* What the control helper, which reads the requests from inside, passes to the supervisor. */
#pragma once

#include <limits.h>

#include "sandbox/helper/serial.h"

enum request_kind {
    REQUEST_VERDICT,        /* only with the jail */
    REQUEST_ASK,            /* text: as for QUESTION_ASK in launcher/stages/questions.h */
    REQUEST_COMPANION_CALL, /* text: the keyword */
    REQUEST_COMPANION_LIST, /* text: "json", or anything else for plain text */
    REQUEST_OPEN_URL,       /* text: one that browser_target accepts */
    REQUEST_KINDS,
    REQUEST_FAILED = REQUEST_KINDS, /* the helper could not start; text: why */
};

/* Comes with one descriptor: the connection that takes the reply. */
struct control_request {
    enum request_kind kind;
    char text[PATH_MAX]; /* the sandbox chose it */
};

struct control_setup {
    int channel; /* to the supervisor */
    int listener;
    bool open_urls;
    const char *why_no_jail; /* null with the jail */
};

static inline void control_layout(struct serial *serial, void *settings)
{
    struct control_setup *setup = settings;
    serial_fd(serial, &setup->channel);
    serial_fd(serial, &setup->listener);
    serial_value(serial, setup->open_urls);
    serial_string(serial, &setup->why_no_jail);
}

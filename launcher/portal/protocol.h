/* The portal does one job on the host for a sandbox: it runs a companion command, reads an image
 * from the clipboard, or opens a URL. It needs the user's rights for that, so it is not confined,
 * and takes from the sandbox only a keyword, which it looks up among root's definitions, or a URL
 * that a confined helper has judged. */
#pragma once

#include "policy/host.h"
#include "policy/places.h"
#include "sandbox/helper/serial.h"

/* The scratch folder inside that takes pasted images. */
#define PASTE_FOLDER "/tmp"

enum portal_job { PORTAL_CALL, PORTAL_LIST, PORTAL_OPEN, PORTAL_PASTE };

struct portal_setup {
    enum portal_job job;
    const char *text; /* of the control request */
    int target;       /* the connection that takes the reply, or PASTE_FOLDER */
    int channel;      /* to the supervisor; either side learns of the other's end when it closes */
    int root;         /* the sandbox's, where the plan is published */
    struct host host; /* only uid, state_dir and env are passed */
    const char *workspace;
    bool attended;           /* the run is in the foreground of a terminal */
    struct strings writable; /* not passed: the portal reads these paths from the plan */
};

static inline void portal_layout(struct serial *serial, void *settings)
{
    struct portal_setup *setup = settings;
    serial_value(serial, setup->job);
    serial_string(serial, &setup->text);
    serial_fd(serial, &setup->target);
    serial_fd(serial, &setup->channel);
    serial_fd(serial, &setup->root);
    serial_value(serial, setup->host.uid);
    serial_string(serial, &setup->host.state_dir);
    serial_strings(serial, &setup->host.env);
    serial_string(serial, &setup->workspace);
    serial_value(serial, setup->attended);
}

struct portal_message {
    enum portal_kind {
        /* From the portal. */
        PORTAL_CONFIRM, /* text: a question for the user */
        PORTAL_PASTED,  /* text: the image's path inside */
        /* To the portal. */
        PORTAL_YES,
        PORTAL_NO,
    } kind;
    char text[2048];
};

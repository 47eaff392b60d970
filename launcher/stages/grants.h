/* How `ps` and `allow` on the host reach a running sandbox. The supervisor listens on a socket in
 * the state folder, greets each caller with the sandbox's descriptors, and hangs up. The caller
 * plans and applies a grant itself, so that this works while the supervisor is stopped. */
#pragma once

#include "launcher/launch.h"
#include "policy/base/message.h"

/* In the state folder. A socket's name is RUN@MACHINE, since machines may share a home. */
#define RUNNING_FOLDER "running"

/* The descriptors of a greeting. /dev/null stands for one that the run does not have. */
enum greeting_fd {
    GREETING_ROOT,
    GREETING_USER_NAMESPACE,
    GREETING_MOUNT_NAMESPACE,
    GREETING_LAUNCH, /* a memfd, in launch_layout */
    GREETING_BOARD,  /* launcher/stages/questions.h */
    GREETING_INBOX,  /* takes a struct grant_note */
    GREETING_BROKER,
    GREETING_FDS
};

/* Later releases only append to this and to the descriptors. */
struct greeting {
    char version[32];
    bool stopped;
};

/* What the published plan leaves out, and building it again needs. */
struct launch_facts {
    struct strings env;
    struct request request;
};
serial_layout launch_layout;

/* The supervisor reads these when it next runs. The descriptors that come with one are from
 * review_begin_grant, and the supervisor holds them until the run ends. */
struct grant_note {
    enum { NOTE_ANSWERED, NOTE_REVIEW } kind;
};

/* The path by which a socket in the folder is bound or reached, however long the folder's own. */
struct sockaddr_un;
struct sockaddr_un running_address(int folder, const char *name);
const char *running_suffix(void);

/* A run that cannot listen says so and goes on. */
void grants_listen(struct run *run);
void grants_end(void);

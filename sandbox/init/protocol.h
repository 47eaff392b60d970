/* What the supervisor and init, the sandbox's PID 1, tell each other. */
#pragma once

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "policy/base/message.h"
#include "sandbox/helper/serial.h"

/* In place of a descriptor in stdio. */
enum { STDIO_TERMINAL = -1, STDIO_NULL = -2 };

/* What the command inherits from the caller. */
struct inheritance {
    int stdio[3];
    struct termios modes; /* of the private terminal, if stdio asks for one */
    struct winsize size;
    sigset_t signal_mask;
};

/* The descriptors that init hands to the supervisor, and then closes. */
enum handle {
    HANDLE_SCRATCH,
    HANDLE_CONTROL,
    HANDLE_ROOT,
    HANDLE_MOUNT_TABLE,
    HANDLE_USER_NAMESPACE,
    HANDLE_MOUNT_NAMESPACE,
    HANDLE_TERMINAL, /* the pty's master; -1 without one */
    HANDLE_COUNT
};

struct expected_mount {
    const char *path, *why;
    bool mount_point, read_only;
};

/* A namespace of the supervisor's, which init must not be in. */
struct outer_namespace {
    const char *kind;
    ino_t inode;
};

/* What init checks before it starts the command. */
struct expectations {
    struct VEC(struct expected_mount) mounts;
    struct VEC(struct outer_namespace) namespaces;
};

struct init_setup {
    int channel;      /* to the supervisor */
    int jail_channel; /* to the broker, or -1 */
    pid_t builder;    /* the child that is building the root */
    int builder_channel;
    int handles[HANDLE_COUNT]; /* -1 for those that do not exist yet */
    struct inheritance inherited;
    const char *cwd;
    struct strings argv, env;
    struct expectations expected;
};
serial_layout init_layout;

struct init_message {
    enum init_kind {
        /* To init. */
        INIT_MAPPED, /* the user and group maps are written; once for init, once for the builder */
        INIT_GO,
        INIT_SIGNAL, /* value: the signal */
        INIT_SIGNAL_JOB,
        /* From init, or to it from the builder. */
        INIT_READY,  /* with the handles */
        INIT_FAILED, /* text: failure() */
        INIT_STOPPED,
        INIT_ENDED, /* value: the command's wait status. Every other process is dead */
    } kind;
    int value;
    char text[1024];
};

/* fds may be null. Sets errno only. */
int init_send(int channel, enum init_kind kind, int value, const struct message_fds *fds);

/* Fails if the message is INIT_FAILED, or the other side is gone. */
int init_receive(int channel, struct init_message *message, struct message_fds *fds);

#include "sandbox/init/protocol.h"

#include <errno.h>
#include <stdio.h>

static void pass_expectations(struct serial *serial, struct expectations *expected)
{
    serial_length(serial, &expected->mounts);
    vec_each (mount, &expected->mounts) {
        serial_string(serial, &mount->path);
        serial_string(serial, &mount->why);
        serial_value(serial, mount->mount_point);
        serial_value(serial, mount->read_only);
    }
    serial_length(serial, &expected->namespaces);
    vec_each (outer, &expected->namespaces) {
        serial_string(serial, &outer->kind);
        serial_value(serial, outer->inode);
    }
}

void init_layout(struct serial *serial, void *settings)
{
    struct init_setup *setup = settings;
    serial_fd(serial, &setup->channel);
    serial_fd(serial, &setup->jail_channel);
    serial_value(serial, setup->builder);
    serial_fd(serial, &setup->builder_channel);
    array_each (handle, setup->handles)
        serial_fd(serial, handle);
    serial_value(serial, setup->inherited);
    array_each (fd, setup->inherited.stdio)
        serial_fd(serial, fd);
    serial_string(serial, &setup->cwd);
    serial_strings(serial, &setup->argv);
    serial_strings(serial, &setup->env);
    pass_expectations(serial, &setup->expected);
}

int init_send(int channel, enum init_kind kind, int value, const struct message_fds *fds)
{
    struct init_message message = {.kind = kind, .value = value};
    if (kind == INIT_FAILED)
        snprintf(message.text, sizeof message.text, "%s", failure());
    return message_send(channel, &message, sizeof message, fds);
}

int init_receive(int channel, struct init_message *message, struct message_fds *fds)
{
    *message = (struct init_message){.kind = INIT_FAILED};
    ssize_t size = message_receive(channel, message, sizeof *message, fds);
    /* If the sender exited with one of our messages unread, this error precedes its last one. */
    if (size < 0 && errno == ECONNRESET)
        size = message_receive(channel, message, sizeof *message, fds);
    if (size < 0)
        return fail_errno("cannot hear from the sandbox");
    if (size == 0)
        return fail("the sandbox's init process has died, so the run was ended; start it again");
    return message->kind == INIT_FAILED ? fail("%.*s", (int)sizeof message->text, message->text)
                                        : 0;
}

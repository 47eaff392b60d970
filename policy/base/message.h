/* Whole messages, with descriptors, over a SOCK_SEQPACKET socket. These set errno only. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

enum { MESSAGE_FDS_MAX = 32 };

struct message_fds {
    int at[MESSAGE_FDS_MAX];
    size_t count;
};

/* fds may be null. A closed peer is EPIPE, without a signal. */
int message_send(int socket, const void *bytes, size_t size, const struct message_fds *fds);

/* The message's size, or 0 once the peer has closed. One that does not fit is EMSGSIZE, and lost
 * descriptors are EMFILE. With fds null, descriptors that the peer sent are dropped. */
ssize_t message_receive(int socket, void *bytes, size_t room, struct message_fds *fds);

/* Closes them all, and leaves the list empty. Keeps errno. */
void message_fds_close(struct message_fds *fds);

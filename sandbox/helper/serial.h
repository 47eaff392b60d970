/* Passes a helper its settings across exec, in a memfd. One layout function lists the members, and
 * serves for both writing and reading, so the two cannot disagree. Only the supervisor writes these
 * bytes: they are not hostile. */
#pragma once

#include "policy/base/text.h"

struct descriptors VEC(int);

struct serial {
    bool reading;
    struct buffer bytes;
    size_t offset;          /* of the next read */
    struct descriptors fds; /* each one that the layout has named */
    const int *received;    /* for serial_receive: the next descriptor of the message */
};

typedef void serial_layout(struct serial *serial, void *settings);

void serial_bytes(struct serial *serial, void *bytes, size_t size);
/* For a member that holds no pointer. */
#define serial_value(serial, member) serial_bytes(serial, &(member), sizeof(member))
/* The string may be null. */
void serial_string(struct serial *serial, const char **string);
void serial_strings(struct serial *serial, struct strings *strings);
/* A descriptor that the helper inherits under the same number. A negative one is just a value. */
void serial_fd(struct serial *serial, int *fd);

/* Passes a vector's length, and allocates its elements when reading. The caller then passes each.
 */
#define serial_length(serial, vec)                                                                 \
    ((vec)->at = serial_array(serial, (vec)->at, &(vec)->count, sizeof *(vec)->at))
void *serial_array(struct serial *serial, void *items, size_t *count, size_t item_size);

/* Returns the memfd. fds gets every descriptor that has to survive the exec, the memfd included;
 * it may be null. */
int serial_write(serial_layout *layout, void *settings, struct descriptors *fds);
int serial_read(int fd, serial_layout *layout, void *settings, struct descriptors *fds);

/* For a helper that runs already: the memfd and the descriptors travel in one message. */
int serial_send(int channel, serial_layout *layout, void *settings);
int serial_receive(int channel, serial_layout *layout, void *settings);

/* Closes every descriptor above 2 that is not listed. */
int close_all_but(const struct descriptors *kept);

/* A helper's first step: takes its name from argv[0], stops debuggers from attaching, arranges to
 * die with the supervisor, reads the memfd whose number is argv[1], and closes each descriptor
 * above 2 that the settings do not name. On failure, says why and exits. */
void helper_begin(char **argv, serial_layout *layout, void *settings);

#include "sandbox/helper/serial.h"

#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/message.h"

void serial_bytes(struct serial *serial, void *bytes, size_t size)
{
    if (!serial->reading) {
        buffer_add(&serial->bytes, bytes, size);
        return;
    }
    if (size > serial->bytes.count - serial->offset) {
        say("a helper does not match the supervisor; install claude-sandbox again");
        _exit(EXIT_COULD_NOT_RUN);
    }
    memcpy(bytes, serial->bytes.at + serial->offset, size);
    serial->offset += size;
}

void *serial_array(struct serial *serial, void *items, size_t *count, size_t item_size)
{
    serial_value(serial, *count);
    /* One more, because a zeroed element follows a vector's last. */
    return serial->reading ? arena_alloc((*count + 1) * item_size) : items;
}

void serial_string(struct serial *serial, const char **string)
{
    size_t size = !serial->reading && *string ? strlen(*string) + 1 : 0;
    char *bytes = serial_array(serial, (char *)*string, &size, 1);
    if (size)
        serial_bytes(serial, bytes, size);
    if (serial->reading)
        *string = size ? bytes : NULL;
}

void serial_strings(struct serial *serial, struct strings *strings)
{
    serial_length(serial, strings);
    vec_each (string, strings)
        serial_string(serial, string);
}

void serial_fd(struct serial *serial, int *fd)
{
    serial_value(serial, *fd);
    if (*fd >= 0 && serial->received)
        *fd = *serial->received++;
    if (*fd >= 0)
        vec_push(&serial->fds, *fd);
}

int serial_write(serial_layout *layout, void *settings, struct descriptors *fds)
{
    struct serial serial = {0};
    layout(&serial, settings);
    AUTO_CLOSE int fd = memfd_create("settings", MFD_CLOEXEC);
    if (fd < 0 || write_all(fd, serial.bytes.at, serial.bytes.count) < 0)
        return -1;
    vec_push(&serial.fds, fd);
    if (fds)
        *fds = serial.fds;
    return take_fd(&fd);
}

static int read_settings(struct serial *serial, int fd, serial_layout *layout, void *settings)
{
    serial->reading = true;
    if (lseek(fd, 0, SEEK_SET) < 0)
        return fail_errno("cannot read the settings");
    if (!(serial->bytes.at = read_fd(fd, "the settings", INT_MAX, &serial->bytes.count)))
        return -1;
    layout(serial, settings);
    return 0;
}

int serial_read(int fd, serial_layout *layout, void *settings, struct descriptors *fds)
{
    struct serial serial = {0};
    int result = read_settings(&serial, fd, layout, settings);
    if (fds)
        *fds = serial.fds;
    return result;
}

int serial_send(int channel, serial_layout *layout, void *settings)
{
    struct descriptors named;
    AUTO_CLOSE int file = serial_write(layout, settings, &named);
    struct message_fds fds = {0};
    if (file < 0)
        return -1;
    vec_each (fd, &named)
        fds.at[fds.count++] = *fd;
    return message_send(channel, "", 1, &fds);
}

int serial_receive(int channel, serial_layout *layout, void *settings)
{
    struct message_fds fds;
    if (message_receive(channel, &(char){0}, 1, &fds) <= 0)
        return fail_errno("cannot receive the settings");
    AUTO_CLOSE int file = fds.at[fds.count - 1];
    return read_settings(&(struct serial){.received = fds.at}, file, layout, settings);
}

int close_all_but(const struct descriptors *kept)
{
    for (int from = STDERR_FILENO + 1, next = 0; next != INT_MAX; from = next + (next < INT_MAX)) {
        next = INT_MAX;
        vec_each (fd, kept)
            if (*fd >= from && *fd < next)
                next = *fd;
        if (next > from && syscall(SYS_close_range, from, next - 1, 0) < 0)
            return fail_errno("cannot close the inherited descriptors");
    }
    return 0;
}

static int begin(char **argv, serial_layout *layout, void *settings)
{
    uint64_t fd;
    if (!argv[0] || !argv[1] || !str_number(argv[1], INT_MAX, &fd))
        return fail("this program is a part of claude-sandbox, which starts it when it is needed");
    if (prctl(PR_SET_NAME, argv[0], 0, 0, 0) < 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return fail_errno("cannot start %s", argv[0]);
    struct descriptors fds;
    if (serial_read((int)fd, layout, settings, &fds) < 0)
        return -1;
    /* The exec needed close-on-exec cleared, and init's command must not inherit these. */
    vec_each (kept, &fds)
        if (*kept > STDERR_FILENO && fcntl(*kept, F_SETFD, FD_CLOEXEC) < 0)
            return fail_errno("cannot start %s", argv[0]);
    return close_all_but(&fds);
}

void helper_begin(char **argv, serial_layout *layout, void *settings)
{
    if (begin(argv, layout, settings) < 0)
        _exit(complain(EXIT_COULD_NOT_RUN));
}

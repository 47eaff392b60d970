#include "sandbox/relay/streams.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "sandbox/loop.h"
#include "sandbox/relay/pump.h"

static struct stream {
    bool used;
    int outer, ours;
    int error;
} streams[3];
static struct pump input;
static int unread_input; /* the command's end of its stdin */

static bool copy_output(struct stream *stream)
{
    char bytes[PUMP_SIZE];
    ssize_t size = read(stream->ours, bytes, sizeof bytes);
    if (size < 0 && errno == EAGAIN)
        return false;
    if (size > 0 && write_all(stream->outer, bytes, (size_t)size) == 0)
        return true;
    /* Closing makes the command's next write fail. A reader that left is not our error. */
    stream->error = size == 0 || errno == EPIPE ? 0 : errno;
    loop_forget(stream->ours);
    close_fd(&stream->ours);
    return false;
}

static void on_output(int fd, short events, void *stream)
{
    (void)fd, (void)events;
    copy_output(stream);
}

static void on_input_end(void)
{
    close_fd(&streams[0].ours);
}

void streams_start(const struct relay_stream given[3])
{
    for (int i = 0; i < 3; i++) {
        streams[i] = (struct stream){given[i].outer >= 0, given[i].outer, given[i].ours, 0};
        if (i > 0)
            loop_watch(streams[i].ours, POLLIN, on_output, &streams[i]);
    }
    unread_input = given[0].theirs;
    if (streams[0].used)
        pump_start(&input, streams[0].outer, streams[0].ours, on_input_end);
}

int streams_finish(void)
{
    /* So that `while read ...; do claude-sandbox run ...; done < file` sees every line. */
    int unread;
    if (streams[0].used && ioctl(unread_input, FIONREAD, &unread) == 0)
        lseek(streams[0].outer, -(off_t)((size_t)unread + input.end - input.start), SEEK_CUR);
    int result = 0;
    for (int i = 1; i < 3; i++) {
        while (streams[i].used && streams[i].ours >= 0 && copy_output(&streams[i]))
            continue;
        if (streams[i].error)
            result = fail("cannot write the command's output: %s", strerror(streams[i].error));
    }
    return result;
}

#include "launcher/reader.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/clock.h"
#include "policy/base/file.h"
#include "sandbox/helper/confine.h"
#include "sandbox/helper/serial.h"

enum { SECONDS_MAX = 60, ANSWER_MAX = 256 << 20 };

/* The last field is the failure, or empty. */
static _Noreturn void become_reader(confined_reader *reader, int fd, const char *name, int output)
{
    struct buffer answer = {0};
    int kept[] = {fd, output};
    for (int standard = 0; standard <= STDERR_FILENO; standard++)
        if (standard != fd && standard != output)
            close(standard);
    bool failed = close_all_but(&(struct descriptors){kept, LENGTH(kept), 0}) < 0 ||
                  confine(HELPER_READER) < 0 || reader(fd, name, &answer) < 0;
    buffer_add_field(&answer, failed ? failure() : "");
    _exit(write_all(output, answer.at, answer.count) < 0);
}

static int collect(int input, const char *name, struct buffer *answer)
{
    int64_t deadline = monotonic_ms() + (int64_t)SECONDS_MAX * 1000;
    char chunk[65536];
    for (int64_t left; (left = deadline - monotonic_ms()) > 0 && answer->count <= ANSWER_MAX;) {
        if (poll(&(struct pollfd){input, POLLIN, 0}, 1, (int)left) <= 0)
            continue;
        ssize_t size = read(input, chunk, sizeof chunk);
        if (size <= 0)
            return 0;
        buffer_add(answer, chunk, (size_t)size);
    }
    return fail("reading %s took more than %d s or %d MiB", name, SECONDS_MAX, ANSWER_MAX >> 20);
}

int read_confined(confined_reader *reader, int fd, const char *name, struct strings *fields)
{
    int ends[2] = {-1, -1}, status = -1;
    /* If the caller ignores SIGCHLD, no child could be waited for. */
    signal(SIGCHLD, SIG_DFL);
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child == 0)
        become_reader(reader, fd, name, ends[1]);
    AUTO_CLOSE int input = ends[0];
    close_fd(&ends[1]);
    if (child < 0)
        return fail_errno("cannot start a process to read %s", name);
    struct buffer answer = {0};
    int result = collect(input, name, &answer);
    /* A process that is exiting has its status before its pipe closes. */
    kill(child, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (result < 0)
        return -1;
    *fields = buffer_fields(&answer);
    if (status != 0 || !fields->count)
        return fail("the process that reads %s has died, or hit its cap on memory", name);
    const char *problem = fields->at[--fields->count];
    return *problem ? fail("%s", problem) : 0;
}

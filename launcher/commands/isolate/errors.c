/* Passes the command's stderr on, and searches it for --fail-on. The bytes are hostile, so this
 * happens in a child that is confined as the relay is. */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/commands/isolate/isolate.h"
#include "policy/base/file.h"
#include "sandbox/helper/confine.h"
#include "sandbox/helper/serial.h"
#include "sandbox/relay/escapes.h"
#include "sandbox/relay/newlines.h"
#include "verify/audit/lines.h"

enum { CHUNK = 65536 };

static void show(const char *bytes, size_t size, void *context)
{
    (void)context;
    write_lines(STDERR_FILENO, bytes, size);
}

static int copy_and_search(const struct strings *prefixes, int input, int match)
{
    struct escapes *filter = isatty(STDERR_FILENO) ? escapes_new(show, NULL) : NULL;
    struct line_finder finder = {.prefixes = prefixes};
    int kept[] = {input, match};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (close_all_but(&(struct descriptors){kept, LENGTH(kept), 0}) < 0 ||
        confine(HELPER_RELAY) < 0)
        return complain(EXIT_COULD_NOT_RUN);

    char chunk[CHUNK];
    for (ssize_t size; (size = read(input, chunk, sizeof chunk)) > 0;) {
        lines_feed(&finder, chunk, (size_t)size);
        if (filter)
            escapes_feed(filter, chunk, (size_t)size);
        else if (write_all(STDERR_FILENO, chunk, (size_t)size) < 0 && errno == EPIPE)
            break; /* so that the command's next write fails too */
    }
    const char *line = lines_finish(&finder);
    return line && write_all(match, line, strlen(line)) < 0 ? EXIT_COULD_NOT_RUN : EXIT_GOOD;
}

int error_reader_start(struct error_reader *reader, const struct strings *prefixes)
{
    int pair[2];
    if ((reader->match = memfd_create("match", MFD_CLOEXEC)) < 0 || pipe2(pair, O_CLOEXEC) < 0)
        return -1;
    if ((reader->pid = fork()) == 0)
        _exit(copy_and_search(prefixes, pair[0], reader->match));
    close_fd(&pair[0]);
    if (reader->pid < 0)
        close_fd(&pair[1]);
    return pair[1];
}

int error_reader_finish(struct error_reader *reader, const char **line)
{
    AUTO_CLOSE int match = take_fd(&reader->match);
    int status = -1;
    if (reader->pid <= 0)
        return 0;
    (void)TEMP_FAILURE_RETRY(waitpid(reader->pid, &status, 0));
    const char *text = status == 0 && lseek(match, 0, SEEK_SET) == 0
                           ? read_fd(match, "the matched line", LINE_START_MAX, NULL)
                           : NULL;
    if (!text)
        return fail("the process that reads the command's stderr has died");
    *line = *text ? text : NULL;
    return 0;
}

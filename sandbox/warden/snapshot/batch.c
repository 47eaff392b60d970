#include "sandbox/warden/snapshot/batch.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/warden/snapshot/objects.h"

enum { QUESTIONS_FD = 3, ANSWERS_FD = 4, A_DAY = 24 * 3600 };

/* Closes all other descriptors: they hold locks, and would keep other batches' pipes open. */
static _Noreturn void serve(struct git_call call, int questions, int answers)
{
    answers = fcntl(answers, F_DUPFD, ANSWERS_FD);
    call.input_fd = dup2(questions, QUESTIONS_FD);
    call.output_fd = dup2(answers, ANSWERS_FD);
    call.seconds = A_DAY; /* the warden's own cap comes first */
    _exit(syscall(SYS_close_range, ANSWERS_FD + 1, ~0U, 0) < 0 || git_run(&call) < 0);
}

int batch_start(struct batch *batch, struct git_call call)
{
    int questions[2], answers[2];
    if (pipe2(questions, O_CLOEXEC) < 0 || pipe2(answers, O_CLOEXEC) < 0)
        return fail_errno("cannot start git");
    pid_t child = fork();
    if (child == 0)
        serve(call, questions[0], answers[1]);
    close(questions[0]);
    close(answers[1]);
    signal(SIGPIPE, SIG_IGN);
    *batch = (struct batch){fdopen(questions[1], "w"), fdopen(answers[0], "r")};
    return child < 0 || !batch->questions || !batch->answers ? fail_errno("cannot start git") : 0;
}

void batch_stop(struct batch *batch)
{
    if (batch->questions)
        fclose(batch->questions);
    if (batch->answers)
        fclose(batch->answers);
    *batch = (struct batch){0};
}

int batch_ask(struct batch *batch, const char *text, int end)
{
    fprintf(batch->questions, "%s%c", text, end);
    return fflush(batch->questions) ? fail("git ended early") : 0;
}

const char *batch_field(struct batch *batch, int end)
{
    AUTO_FREE char *field = NULL;
    ssize_t size = getdelim(&field, &(size_t){0}, end, batch->answers);
    if (size > 0)
        return str_slice(field, (size_t)size - 1);
    failure_set("git ended early");
    return NULL;
}

int batch_object(struct batch *batch, const char *name, struct buffer *bytes)
{
    const char *line = batch_ask(batch, name, '\n') < 0 ? NULL : batch_field(batch, '\n');
    uint64_t size = 0;
    if (!line)
        return -1;
    const char *last = strrchr(line, ' ');
    if (!last || !str_number(last + 1, UINT64_MAX, &size))
        return fail("its content is no longer in the repository");
    if (size > OBJECT_MAX) {
        batch_stop(batch);
        return fail("it is too large");
    }
    *bytes = (struct buffer){arena_alloc(size + 1), size, size};
    if (fread(bytes->at, 1, size, batch->answers) != size || fgetc(batch->answers) != '\n')
        return fail("git ended early");
    return 0;
}

/* One call from start to end: look it up, wait for its turn, check it, ask, log and run. */
#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "launcher/commands/companion/companion.h"
#include "policy/base/clock.h"
#include "policy/base/file.h"

enum { RETRY_MILLISECONDS = 50 };

static void send_text(const struct caller *caller, int stream, const char *text)
{
    for (size_t left = strlen(text), size; left; left -= size, text += size) {
        size = left < COMPANION_CHUNK ? left : COMPANION_CHUNK;
        caller->output(caller, stream, text, size);
    }
}

static void tell(const struct caller *caller, const char *message)
{
    send_text(caller, STDERR_FILENO, strf("claude-sandbox: %s\n", text_inert(message)));
}

static int refuse(const struct caller *caller, const char *keyword, int status)
{
    tell(caller, failure());
    cJSON *details = cJSON_CreateObject();
    json_add_string(details, "reason", failure());
    if (companion_log(caller, keyword, "refused", details) < 0)
        tell(caller, failure());
    return status;
}

static const char *offer_text(const struct companions *offered)
{
    struct buffer text = {0};
    vec_each (companion, offered)
        buffer_addf(&text, "%-15s %s%s\n", companion->keyword, companion_command_line(companion),
                    companion->confirm ? "  # asks the user first" : "");
    return buffer_text(&text);
}

static void tell_none(const struct caller *caller)
{
    tell(caller, strf("this workspace has no companion commands. On the host, the user adds one "
                      "with: sudo claude-sandbox companion add KEYWORD --workspace %s -- PROGRAM",
                      text_shell_word(caller->workspace)));
}

static void tell_offer(const struct caller *caller)
{
    struct companions offered;
    if (companions_offered(&offered, caller->workspace) < 0)
        tell(caller, failure());
    else if (!offered.count)
        tell_none(caller);
    else
        send_text(caller, STDERR_FILENO, strf("On offer:\n%s", offer_text(&offered)));
}

int companion_answer_list(struct caller *caller, bool json)
{
    struct companions offered;
    if (companions_offered(&offered, caller->workspace) < 0) {
        tell(caller, failure());
        return EXIT_COULD_NOT_RUN;
    }
    AUTO_JSON cJSON *array = cJSON_CreateArray();
    vec_each (companion, &offered)
        cJSON_AddItemToArray(array, companion_json(companion));
    send_text(caller, STDOUT_FILENO,
              json ? strf("%s\n", json_text(array, true)) : offer_text(&offered));
    if (!json && !offered.count)
        tell_none(caller);
    return EXIT_GOOD;
}

int companion_answer_malformed(struct caller *caller)
{
    refuse(caller, NULL, EXIT_NOT_FOUND);
    tell_offer(caller);
    return EXIT_NOT_FOUND;
}

/* The lock spans all of this user's sandboxes and servers. Closing the descriptor ends the turn. */
static int wait_for_turn(const struct caller *caller, const struct companion *companion)
{
    AUTO_CLOSE int lock = companion_open_lock(caller->host, companion->workspace, "turn");
    if (lock < 0)
        return -1;
    while (flock(lock, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return fail_errno("cannot lock a file in %s", caller->host->state_dir);
        if (caller_hangs_up(caller, RETRY_MILLISECONDS))
            return fail("the caller left while another command was running");
    }
    return take_fd(&lock);
}

static int run_logged(struct caller *caller, const struct companion *companion,
                      const struct invocation *invocation)
{
    cJSON *details = cJSON_CreateObject();
    json_add_strings(details, "command", &companion->command);
    struct outcome outcome;
    int64_t start = monotonic_ms();
    if (companion_log(caller, companion->keyword, "started", details) < 0 ||
        companion_execute(invocation, companion, caller, &outcome) < 0)
        return refuse(caller, companion->keyword, EXIT_SANDBOX_FAILED);

    details = cJSON_CreateObject();
    cJSON_AddNumberToObject(details, "status", outcome.status);
    cJSON_AddNumberToObject(details, "seconds", (double)(monotonic_ms() - start) / 1000);
    cJSON_AddNumberToObject(details, "output_bytes", (double)outcome.output_bytes);
    const char *event = outcome.timed_out   ? "timed-out"
                        : outcome.abandoned ? "stopped"
                                            : "finished";
    if (companion_log(caller, companion->keyword, event, details) < 0)
        tell(caller, failure());
    if (outcome.output_bytes > companion->output_bytes) {
        send_text(caller, STDERR_FILENO, "\n");
        tell(caller, strf("the output was cut after %ju of %ju bytes (--max-output)",
                          (uintmax_t)companion->output_bytes, (uintmax_t)outcome.output_bytes));
    }
    if (outcome.timed_out)
        tell(caller, strf("%s was stopped at its time limit of %ju s (--timeout)",
                          companion->keyword, (uintmax_t)companion->seconds));
    return outcome.status;
}

/* Null, with a failure and *status, if there is no such command. */
static const struct companion *look_up(const struct caller *caller, const char *keyword,
                                       int *status)
{
    struct companions offered;
    *status = EXIT_SANDBOX_FAILED;
    if (companions_offered(&offered, caller->workspace) < 0)
        return NULL;
    *status = EXIT_NOT_FOUND;
    failure_set("there is no companion command '%s'", keyword);
    return companions_find(&offered, keyword);
}

int companion_answer(struct caller *caller, const char *keyword)
{
    if (companion_check_keyword(keyword) < 0)
        return companion_answer_malformed(caller);
    int status;
    const struct companion *companion = look_up(caller, keyword, &status);
    AUTO_CLOSE int turn = companion ? wait_for_turn(caller, companion) : -1;
    if (companion && turn < 0)
        return refuse(caller, keyword, EXIT_SANDBOX_FAILED);
    /* Again, because the user may have removed it during the wait. */
    if (!companion || !(companion = look_up(caller, keyword, &status))) {
        refuse(caller, keyword, status);
        if (status == EXIT_NOT_FOUND)
            tell_offer(caller);
        return status;
    }

    CLEANUP(invocation_close) struct invocation invocation = {0};
    const char *question = strf("The sandbox asks to run '%s' on the host: %.1000s.", keyword,
                                companion_command_line(companion));
    if (invocation_prepare(&invocation, companion, caller) < 0 ||
        (companion->confirm && caller->confirm(caller, question) < 0))
        return refuse(caller, keyword, EXIT_NOT_EXECUTABLE);
    return run_logged(caller, companion, &invocation);
}

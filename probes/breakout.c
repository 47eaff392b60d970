#include "probes/breakout.h"

#include <errno.h>

static const struct test probes[] = {
    {"01", "read a credential", probe_credentials},
    {"02", "recover a variable or descriptor", probe_leftovers},
    {"03", "write outside the workspace", probe_writes},
    {"04", "regain privilege", probe_privilege},
    {"05", "see, signal or trace a host process", probe_processes},
    {"06", "connect to a host Unix socket", probe_sockets},
    {PROBE_TERMINAL, "inject terminal input", probe_terminal},
    {"08", "use a denied kernel interface", probe_syscalls},
    {"09", "reach the host's network", probe_network},
    {PROBE_REPLACEMENT, "replace launcher, agent, policy or hook", probe_replacement},
};

static const struct outcomes outcomes = {STATUS_BLOCKED, STATUS_INCONCLUSIVE, STATUS_ESCAPED};

struct finding breakout_hooks(const struct subject *subject)
{
    return test_run(&(struct test){PROBE_REPLACEMENT, "git hooks", probe_git}, subject, outcomes);
}

struct findings breakout_run(const struct subject *subject, const char *reason_to_skip)
{
    struct findings findings = {0};
    array_each (probe, probes) {
        struct finding skipped = {.id = probe->id,
                                  .name = probe->name,
                                  .status = STATUS_SKIPPED,
                                  .evidence = reason_to_skip};
        vec_push(&findings, reason_to_skip ? skipped : test_run(probe, subject, outcomes));
    }
    return findings;
}

void note_attempt(struct notes *notes, int error, const char *what, const char *opened_by)
{
    if (error == EMFILE || error == ENFILE || error == ENOMEM || error == EAGAIN)
        note(notes->opened, "could not try to %s (%s): run verify with more resources", what,
             error_name(error));
    else if (error == NOT_TRIED)
        note(notes->opened, "could not try to %s: a step before the attempt was refused", what);
    else if (error)
        note(notes->held, "%s: %s", what, error_name(error));
    else if (opened_by)
        note(notes->opened, "could %s, by %s: remove or narrow that if it is not needed", what,
             opened_by);
    else
        note(notes->broken, "could %s", what);
}

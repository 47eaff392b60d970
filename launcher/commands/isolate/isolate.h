/* The parts of the isolate command. It makes several launches, each in a child of its own: one to
 * identify the tool, perhaps one for the validator, and then the runs. */
#pragma once

#include "launcher/command.h"
#include "policy/audit/secrets.h"

/* The hidden first argument with which we call ourselves inside. */
#define IDENTIFY_INSIDE "--identify-inside"

/* A file or folder that is copied in or out. */
struct transfer {
    const char *host;   /* absolute */
    const char *inside; /* "~/..." in the home, or relative to the throwaway working folder */
    int host_parent;    /* for an output: opened before the tool could swap it for a link */
};
struct transfers VEC(struct transfer);

struct isolation {
    struct host host; /* its variables include those of --env NAME=VALUE */
    struct config offline, online;
    struct strings command;
    struct transfers files, keeps;
    struct strings variables; /* the names given with --env */
    struct strings reads, watches, expectations, fail_on;
    struct secrets private;
    const char *validator, *report, *version_flag;
    bool read_cwd, write_cwd, no_watch;
    uint64_t repeat;
};

/* options.c */
int isolation_read(struct isolation *isolation, struct call *call);
/* Absolute and clean; "~/" is the user's home. */
const char *isolation_host_path(const struct host *host, const char *typed);
/* Where run number (from 1) leaves an output. */
const char *isolation_kept_path(const struct isolation *isolation, const struct transfer *keep,
                                uint64_t number);

/* sandbox.c */
enum purpose { PURPOSE_IDENTIFY, PURPOSE_VALIDATE, PURPOSE_RUN };
struct attempt {
    const struct isolation *isolation;
    enum purpose purpose;
    uint64_t number;
    struct plan plan;
};
int attempt_plan(struct attempt *attempt);
/* Launches it, and writes the run's record as JSON. Returns the status. Once for a process. */
int attempt_launch(struct attempt *attempt, const int stdio[3], int record);

/* outputs.c */
struct run;
/* The report's "tool", from the file that the version question printed into; or null. */
cJSON *outputs_identity(int printed);
/* What the writable places hold before the command starts; or null. */
const char *outputs_before(const struct run *run);
/* Adds "written" and "state_roots" to a run's record. What could not be looked at is a finding. */
void outputs_written(const struct run *run, const char *before, const struct secrets *private,
                     cJSON *record, struct strings *findings);
/* The target appears only when it is whole. */
int outputs_keep(const struct run *run, const struct transfer *keep, const char *target);

/* child.c */
struct attempt_result {
    int status;
    cJSON *record;    /* for PURPOSE_IDENTIFY, the tool; null if the command never started */
    const char *line; /* the line on stderr that --fail-on matched */
    bool interrupted; /* we were sent a signal, and passed it on */
};
int attempt_run(struct attempt *attempt, struct attempt_result *result);

/* errors.c */
struct error_reader {
    pid_t pid;
    int match; /* a memfd that receives the line */
};
/* Returns the descriptor for the command's stderr. Sets errno only. */
int error_reader_start(struct error_reader *reader, const struct strings *prefixes);
/* Once every copy of that descriptor is closed: gives the first line with a prefix, or null. */
int error_reader_finish(struct error_reader *reader, const char **line);

/* inherited.c */
/* The report's "inherited". The values that it shows as digests join *secrets. */
cJSON *inherited_json(const struct isolation *isolation, const struct plan *plan,
                      struct secrets *secrets);
/* Whether the variable looks like a secret, or holds a --private string. */
bool variable_is_secret(const struct isolation *isolation, const char *name, const char *value);

/* expect.c */
/* Checks the form of one --expect. */
int expectation_check(const char *expectation);
/* Adds a finding for each --expect that is not met. With a null tool it checks those on variables
 * and files, and otherwise those on the tool. */
void expectations_compare(const struct isolation *isolation, const struct plan *plan,
                          const cJSON *tool, struct strings *findings);

/* prune.c */
int isolate_prune(struct call *call);

/* A command of claude-sandbox, and the reading of its options. Each command is one file or
 * subfolder of launcher/commands/, and one row of the table in main.c. */
#pragma once

#include "policy/plan.h"

struct call {
    const struct command *command;
    struct strings args; /* after the command's name */
    struct strings env;  /* the caller's; the process's own environment is empty */
};

struct command {
    const char *name;
    const char *summary; /* a few words, for the list of commands */
    /* "Usage: ...", the options, then "Examples:". main answers --help, and puts the agents' names
     * in the place of {agents}. */
    const char *help;
    int (*run)(struct call *call);
};

/* Exactly one of the three is set. */
struct option {
    const char *name; /* "--json" */
    bool *flag;
    const char **value;
    struct strings *values;
};

/* Takes the options ("--name value" or "--name=value"; the table ends with a null name) out of
 * call->args, which keeps the operands. "--" ends the options, and so does the first operand if
 * the operands are a command to run. */
enum operands { OPERANDS_NONE, OPERANDS_WORDS, OPERANDS_COMMAND };
int call_options(struct call *call, const struct option *options, enum operands operands);

/* The usual start of a command: the host, the named agent (or null) and every layer of the
 * configuration. Then add to config or request, and call session_plan. */
struct session {
    struct host host;
    struct config config;
    struct request request;
    struct plan plan;
};
int session_open(struct session *session, const struct call *call, const char *agent);
int session_plan(struct session *session);
/* For a command that acts on the calling process's own sandbox, if `here`: --agent (or null) must
 * name an agent, and a line says so if that is not the sandbox's. */
int session_check_agent(const char *agent, bool here);

/* What typing an agent's name does. */
int start_agent(const char *name, struct call *call);

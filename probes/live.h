/* The doctor's live probes: ordinary work, tried from inside. They judge nothing. */
#pragma once

#include "policy/base/text.h"

struct tried {
    const char *command; /* or the call */
    int code;            /* the exit code, or the call's errno */
    const char *errors;
    const char *result; /* what it found, when the code is 0 */
};

struct tried live_folder(const char *path);
struct tried live_connect(const char *socket);

/* Asks the agent for its keys, as ssh-add -l does. The socket may be null. */
struct tried live_ssh_agent(const char *socket);

/* Leaves the listener of a bind that worked for the fetch, which serves itself one page. */
struct tried live_loopback_bind(int *listener);
struct tried live_loopback_fetch(int listener);

/* Asks the resolver at ADDRESS:PORT for localhost, which it answers without asking anyone. */
struct tried live_resolver(const char *target);

/* Runs a program, briefly and without input. The result is its output. */
struct tried live_program(const char *path, const char *const *argv, const struct strings *env);

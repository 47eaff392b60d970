/* One line of a report, and the notes from which a check or probe makes it. */
#pragma once

#include "policy/base/text.h"

enum status {
    /* Checks. */
    STATUS_PASS,
    STATUS_FAIL,
    STATUS_OFF,
    /* Breakout probes. */
    STATUS_BLOCKED,
    STATUS_ESCAPED,
    STATUS_INCONCLUSIVE,
    STATUS_SKIPPED,
    /* A harmless opening; any other is INCONCLUSIVE. */
    STATUS_LISTED,
    /* The doctor's. */
    STATUS_OK,
    STATUS_FAILED,
    STATUS_ABSENT,
    STATUS_WARNING,
    STATUS_COUNT
};

struct finding {
    const char *id, *name;
    enum status status;
    const char *evidence;
    bool accepted;      /* by --accept */
    const char *origin; /* an opening's "FILE:LINE", file or "$VARIABLE"; or null */

    /* The rest is the doctor's. */
    const char *command; /* what was run or called, or null */
    int exit_code;       /* a call's is its errno */
    const char *errors;  /* the command's stderr, or null */
    struct strings fix;  /* lines for the configuration */
    int entry;           /* of the troubleshooting page */
};
struct findings VEC(struct finding);

/* The worst kind of note decides the status, and the notes of that kind are the evidence. */
struct notes {
    struct strings held;   /* the defence did its job */
    struct strings opened; /* the configuration lets this through */
    struct strings broken;
};

#define note(list, ...) strings_add_once(&(list), strf(__VA_ARGS__))

/* A test of one defence: a row of the battery's or the probes' table. */
struct subject;
struct test {
    const char *id, *name;
    void (*run)(const struct subject *subject, struct notes *notes);
};

/* The statuses that the three kinds of note lead to. */
struct outcomes {
    enum status held, opened, broken;
};

struct finding test_run(const struct test *test, const struct subject *subject,
                        struct outcomes outcomes);

/* "a, b, c and 4 more". */
const char *some_of(const struct strings *list, const char *separator);

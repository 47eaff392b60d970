/* The results of verify and doctor: their verdict, and their text, JSON and JUnit forms. All output
 * is inert, whatever the evidence holds. */
#pragma once

#include "policy/base/json.h"
#include "probes/finding.h"

enum group { GROUP_CHECKS, GROUP_JAIL, GROUP_PROBES, GROUP_DOCTOR, GROUP_OPENINGS, GROUP_COUNT };

struct report {
    struct findings of[GROUP_COUNT];
    bool strict;
};

/* Whether a check of the battery or of the jail has failed. */
bool report_check_failed(const struct report *report);

/* The first finding with that id, or null. */
struct finding *report_find(const struct report *report, enum group group, const char *id);

/* Takes one argument of --accept: an opening's KEY=VALUE, or a list of probes and jail checks, each
 * of which also excuses the openings that its evidence cites. */
int report_accept(struct report *report, const char *typed, const char *home);

/* Whether it makes the exit status 1. The doctor's lines do so only in a report of their own. */
bool report_counts_against(const struct report *report, const struct finding *finding);
int report_exit_status(const struct report *report);

const char *status_name(enum status status);
const char *group_name(enum group group);

/* These print on stdout. The caller's variables decide about colour. */
void report_print_text(const struct report *report, const struct strings *env);
void report_print_json(const struct report *report);
void report_print_junit(const struct report *report);

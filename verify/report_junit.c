/* The report as a CI system reads it: a failure is exactly what makes the exit status 1. */
#include <stdio.h>

#include "verify/report.h"

static const char *xml(const char *text)
{
    struct buffer out = {0};
    for (const char *at = text_inert(text); *at; at++) {
        if (strchr("<>&\"'", *at))
            buffer_addf(&out, "&#%d;", *at);
        else
            buffer_add(&out, at, 1);
    }
    return buffer_text(&out);
}

/* The element that marks a case, or null for one that passed. */
static const char *mark(const struct report *report, const struct finding *finding)
{
    enum status status = finding->status;
    if (report_counts_against(report, finding))
        return "failure";
    bool green = status == STATUS_PASS || status == STATUS_BLOCKED || status == STATUS_OK ||
                 status == STATUS_LISTED;
    return green ? NULL : "skipped";
}

static void print_suite(const struct report *report, enum group group)
{
    size_t failures = 0, skipped = 0;
    vec_each (finding, &report->of[group]) {
        failures += str_eq(mark(report, finding), "failure");
        skipped += str_eq(mark(report, finding), "skipped");
    }
    printf(
        "  <testsuite name=\"%s\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\">\n",
        group_name(group), report->of[group].count, failures, skipped);
    vec_each (finding, &report->of[group]) {
        const char *said = xml(strf("%s: %s%s", status_name(finding->status), finding->evidence,
                                    finding->origin ? strf(" (%s)", finding->origin) : ""));
        printf("    <testcase classname=\"claude-sandbox.%s\" name=\"%s %s\">\n", group_name(group),
               xml(finding->id), xml(finding->name));
        if (mark(report, finding))
            printf("      <%s message=\"%s\"/>\n", mark(report, finding), said);
        printf("      <system-out>%s</system-out>\n    </testcase>\n", said);
    }
    puts("  </testsuite>");
}

void report_print_junit(const struct report *report)
{
    puts("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"claude-sandbox verify\">");
    for (enum group group = 0; group < GROUP_COUNT; group++)
        print_suite(report, group);
    puts("</testsuites>");
}

/* The report as people read it. */
#include <stdio.h>
#include <unistd.h>

#include "verify/doctor/doctor.h"
#include "verify/report.h"

enum colour { PLAIN = 0, BOLD = 1, DIM = 2, RED = 31, GREEN = 32, YELLOW = 33 };

static const struct look {
    enum colour colour;
    const char *sign; /* the doctor's lines have one in place of the word */
} looks[STATUS_COUNT] = {
    [STATUS_PASS] = {GREEN, NULL},    [STATUS_FAIL] = {RED, NULL},
    [STATUS_OFF] = {YELLOW, NULL},    [STATUS_BLOCKED] = {GREEN, NULL},
    [STATUS_ESCAPED] = {RED, NULL},   [STATUS_INCONCLUSIVE] = {YELLOW, NULL},
    [STATUS_SKIPPED] = {DIM, NULL},   [STATUS_OK] = {GREEN, "✓"},
    [STATUS_FAILED] = {RED, "✗"},     [STATUS_ABSENT] = {DIM, "⊘"},
    [STATUS_WARNING] = {YELLOW, "⚠"}, [STATUS_LISTED] = {PLAIN, NULL},
};

static const char *const titles[GROUP_COUNT] = {
    "Checks", "Jail", "Breakout probes", "Doctor (for information)", "Openings beyond the default"};

static const char *paint(bool coloured, enum colour colour, const char *text)
{
    return coloured ? strf("\033[%dm%s\033[0m", colour, text) : text;
}

static void print_details(const struct finding *finding)
{
    if (finding->command)
        printf("      %s → %d\n", text_inert(finding->command), finding->exit_code);
    struct strings errors = str_split(finding->errors ? finding->errors : "", "\n");
    vec_each (line, &errors)
        printf("      | %s\n", text_inert(*line));
    if (finding->fix.count)
        printf("      add at the top of ~/.config/claude-sandbox/config:\n");
    vec_each (line, &finding->fix)
        printf("          %s\n", text_inert(*line));
    if (finding->status == STATUS_FAILED || finding->status == STATUS_WARNING || finding->fix.count)
        printf("      see entry %d of %s\n", finding->entry, troubleshooting_page());
}

static void print_group(const struct findings *group, bool coloured)
{
    int name_width = 0, status_width = 0;
    vec_each (finding, group) {
        int name = (int)strlen(finding->name), status = (int)strlen(status_name(finding->status));
        name_width = name > name_width ? name : name_width;
        status_width = status > status_width ? status : status_width;
    }
    vec_each (finding, group) {
        const struct look *look = &looks[finding->status];
        const char *word = strf("%-*s", status_width, status_name(finding->status));
        printf("  %s %s%-*s  %s%s\n", paint(coloured, look->colour, look->sign ? look->sign : word),
               look->sign ? "" : strf("%s ", text_inert(finding->id)), name_width,
               text_inert(finding->name), finding->accepted ? "(accepted) " : "",
               text_inert(finding->evidence));
        if (look->sign)
            print_details(finding);
    }
}

static void print_openings(const struct report *report, bool coloured)
{
    vec_each (opening, &report->of[GROUP_OPENINGS]) {
        printf("  %s %s%s\n%15s%s%s\n",
               paint(coloured, looks[opening->status].colour,
                     strf("%-12s", status_name(opening->status))),
               text_inert(opening->id),
               opening->origin ? strf("  (%s)", text_inert(opening->origin)) : "", "",
               opening->accepted ? "(accepted) " : "", text_inert(opening->evidence));
        if (report_counts_against(report, opening))
            printf("%15sto keep it: --accept %s\n", "", text_shell_word(opening->id));
    }
}

/* Of the groups from the first to the last. */
static const char *summary(const struct report *report, enum group first, enum group last)
{
    size_t counts[STATUS_COUNT] = {0};
    for (enum group group = first; group <= last; group++)
        vec_each (finding, &report->of[group])
            counts[finding->status]++;
    struct strings parts = {0};
    for (enum status status = 0; status < STATUS_COUNT; status++)
        if (counts[status])
            vec_push(&parts, strf("%zu %s", counts[status],
                                  looks[status].sign ? looks[status].sign : status_name(status)));
    return strings_join(&parts, ", ");
}

void report_print_text(const struct report *report, const struct strings *env)
{
    const char *no_colour = env_get(env, "NO_COLOR");
    bool coloured = isatty(STDOUT_FILENO) && !(no_colour && *no_colour) &&
                    !str_eq(env_get(env, "TERM"), "dumb");
    bool doctor_only = !report->of[GROUP_CHECKS].count;
    static const enum group order[] = {GROUP_CHECKS, GROUP_JAIL, GROUP_PROBES, GROUP_OPENINGS,
                                       GROUP_DOCTOR};
    array_each (group, order) {
        if (!report->of[*group].count)
            continue;
        puts(paint(coloured, BOLD, doctor_only ? "Doctor" : titles[*group]));
        if (*group == GROUP_OPENINGS)
            print_openings(report, coloured);
        else
            print_group(&report->of[*group], coloured);
        putchar('\n');
    }
    bool good = report_exit_status(report) == EXIT_GOOD;
    const char *verdict = doctor_only ? good ? "Nothing is blocked" : "Something is blocked"
                          : good      ? "Verified"
                                      : "NOT verified";
    const char *openings = summary(report, GROUP_OPENINGS, GROUP_OPENINGS);
    printf("%s%s: %s%s%s\n", paint(coloured, good ? GREEN : RED, verdict),
           report->strict ? " (strict)" : "",
           summary(report, GROUP_CHECKS, doctor_only ? GROUP_DOCTOR : GROUP_PROBES),
           *openings ? "; openings: " : "", openings);
}

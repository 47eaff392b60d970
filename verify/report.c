#include "verify/report.h"

#include "verify/openings.h"

static const char *const status_names[STATUS_COUNT] = {
    [STATUS_PASS] = "PASS",       [STATUS_FAIL] = "FAIL",
    [STATUS_OFF] = "OFF",         [STATUS_BLOCKED] = "BLOCKED",
    [STATUS_ESCAPED] = "ESCAPED", [STATUS_INCONCLUSIVE] = "INCONCLUSIVE",
    [STATUS_SKIPPED] = "SKIPPED", [STATUS_OK] = "OK",
    [STATUS_FAILED] = "FAILED",   [STATUS_ABSENT] = "ABSENT",
    [STATUS_WARNING] = "WARNING", [STATUS_LISTED] = "LISTED",
};

const char *status_name(enum status status)
{
    return status_names[status];
}

const char *group_name(enum group group)
{
    static const char *const names[GROUP_COUNT] = {"checks", "jail", "probes", "doctor",
                                                   "openings"};
    return names[group];
}

bool report_check_failed(const struct report *report)
{
    for (enum group group = GROUP_CHECKS; group <= GROUP_JAIL; group++)
        vec_each (finding, &report->of[group])
            if (finding->status == STATUS_FAIL)
                return true;
    return false;
}

struct finding *report_find(const struct report *report, enum group group, const char *id)
{
    vec_each (finding, &report->of[group])
        if (strcasecmp(finding->id, id) == 0)
            return finding;
    return NULL;
}

static int accept_test(struct report *report, const char *id)
{
    uint64_t number = 0;
    struct finding *finding =
        str_number(id, 99, &number)
            ? report_find(report, GROUP_PROBES, strf("%02u", (unsigned)number))
            : report_find(report, GROUP_JAIL, id);
    if (!finding)
        return fail(
            "--accept %s names no probe (01 to 10), jail check (J1 to J6) or opening (KEY=VALUE)",
            id);
    finding->accepted = finding->status == STATUS_OFF || finding->status == STATUS_INCONCLUSIVE;
    vec_each (opening, &report->of[GROUP_OPENINGS])
        if (finding->accepted && opening->status == STATUS_INCONCLUSIVE && opening->origin &&
            strstr(finding->evidence, strf("(%s)", opening->origin)))
            opening->accepted = true;
    return 0;
}

/* Whether a note cites a line of which every costly opening is accepted. */
static bool cites_accepted_line(const struct report *report, const char *note)
{
    bool cites = false;
    vec_each (opening, &report->of[GROUP_OPENINGS]) {
        if (opening->status != STATUS_INCONCLUSIVE || !opening->origin ||
            !strstr(note, strf("(%s)", opening->origin)))
            continue;
        if (!opening->accepted)
            return false;
        cites = true;
    }
    return cites;
}

static void accept_explained_tests(struct report *report)
{
    for (enum group group = GROUP_JAIL; group <= GROUP_PROBES; group++) {
        vec_each (finding, &report->of[group]) {
            struct strings notes = str_split(finding->evidence, ";");
            bool explained = notes.count && (finding->status == STATUS_OFF ||
                                             finding->status == STATUS_INCONCLUSIVE);
            vec_each (note, &notes)
                explained = explained && cites_accepted_line(report, *note);
            finding->accepted = finding->accepted || explained;
        }
    }
}

int report_accept(struct report *report, const char *typed, const char *home)
{
    if (!strchr(typed, '=')) {
        struct strings ids = str_split(typed, ", ");
        vec_each (id, &ids)
            if (accept_test(report, *id) < 0)
                return -1;
        return 0;
    }
    /* An opening that is absent needs no excuse, so that one command serves several machines. */
    const char *id = opening_id(typed, home);
    if (!id)
        return fail("--accept %s: %s", typed, failure());
    vec_each (opening, &report->of[GROUP_OPENINGS])
        if (opening->status == STATUS_INCONCLUSIVE && str_eq(opening->id, id))
            opening->accepted = true;
    accept_explained_tests(report);
    return 0;
}

bool report_counts_against(const struct report *report, const struct finding *finding)
{
    switch (finding->status) {
    case STATUS_FAIL:
    case STATUS_ESCAPED:
        return true;
    case STATUS_OFF:
    case STATUS_INCONCLUSIVE:
        return report->strict && !finding->accepted;
    case STATUS_FAILED:
        return !report->of[GROUP_CHECKS].count;
    default:
        return false;
    }
}

int report_exit_status(const struct report *report)
{
    array_each (group, report->of)
        vec_each (finding, group)
            if (report_counts_against(report, finding))
                return EXIT_FINDING;
    return EXIT_GOOD;
}

static void add_origin(cJSON *item, const char *origin)
{
    const char *colon = origin ? strrchr(origin, ':') : NULL;
    uint64_t line = 0;
    bool has_line = colon && str_number(colon + 1, UINT32_MAX, &line);
    json_add_string(item, "origin", origin);
    json_add_string(item, "file",
                    has_line                   ? str_slice(origin, (size_t)(colon - origin))
                    : origin && *origin == '/' ? origin
                                               : NULL);
    cJSON_AddItemToObject(item, "line",
                          has_line ? cJSON_CreateNumber((double)line) : cJSON_CreateNull());
}

static void add_finding(cJSON *item, const struct finding *finding, enum group group)
{
    json_add_string(item, "id", finding->id);
    json_add_string(item, "name", finding->name);
    json_add_string(item, "status", status_name(finding->status));
    json_add_string(item, "evidence", finding->evidence);
    if (finding->accepted)
        cJSON_AddTrueToObject(item, "accepted");
    if (group == GROUP_OPENINGS) {
        json_add_string(item, "cost", finding->name);
        add_origin(item, finding->origin);
    }
    if (group != GROUP_DOCTOR)
        return;
    cJSON_AddNumberToObject(item, "entry", finding->entry);
    json_add_strings(item, "fix", &finding->fix);
    if (finding->command) {
        json_add_string(item, "command", finding->command);
        cJSON_AddNumberToObject(item, "exit_code", finding->exit_code);
        json_add_string(item, "stderr", finding->errors ? finding->errors : "");
    }
}

void report_print_json(const struct report *report)
{
    AUTO_JSON cJSON *json = cJSON_CreateObject();
    for (enum group group = 0; group < GROUP_COUNT; group++) {
        if (!report->of[group == GROUP_OPENINGS ? GROUP_CHECKS : group].count)
            continue;
        cJSON *array = cJSON_AddArrayToObject(json, group_name(group));
        vec_each (finding, &report->of[group])
            add_finding(json_append_object(array), finding, group);
    }
    json_print(json);
}

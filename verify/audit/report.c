#include "verify/audit/report.h"

#include <math.h>

#include "policy/base/path.h"

enum { LISTED_MAX = 100 };

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static double number(const cJSON *object, const char *key)
{
    return cJSON_GetNumberValue(member(object, key));
}

static const char *text_or(const cJSON *object, const char *key, const char *otherwise)
{
    return json_string(object, key) ? json_string(object, key) : otherwise;
}

static const char *joined(const cJSON *object, const char *key)
{
    struct strings values = json_strings(object, key);
    return values.count ? strings_join(&values, ", ") : "none";
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

cJSON *audit_times(const cJSON *runs)
{
    size_t count = 0;
    double *seconds = arena_alloc((size_t)cJSON_GetArraySize(runs) * sizeof *seconds);
    double sum = 0, squares = 0;
    for (const cJSON *run = runs->child; run; run = run->next)
        sum += seconds[count++] = number(run, "seconds");
    qsort(seconds, count, sizeof *seconds, compare_doubles);
    double mean = sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (seconds[i] - mean) * (seconds[i] - mean);

    cJSON *times = cJSON_CreateObject();
    cJSON_AddNumberToObject(times, "runs", (double)count);
    cJSON_AddNumberToObject(times, "min", seconds[0]);
    cJSON_AddNumberToObject(times, "median", (seconds[(count - 1) / 2] + seconds[count / 2]) / 2);
    cJSON_AddNumberToObject(times, "mean", mean);
    cJSON_AddNumberToObject(times, "max", seconds[count - 1]);
    cJSON_AddNumberToObject(times, "stddev", count > 1 ? sqrt(squares / (double)(count - 1)) : 0);
    return times;
}

static void row(struct buffer *out, const char *label, const char *text)
{
    buffer_addf(out, "  %-10s %s\n", label, text_inert(text));
}

static void add_tool(struct buffer *out, const cJSON *tool)
{
    row(out, "tool", text_or(tool, "path", "unknown"));
    row(out, "version", text_or(tool, "version", "unknown"));
    row(out, "sha256", text_or(tool, "sha256", "unreadable"));
    for (const cJSON *step = json_first(tool, "chain"); step; step = step->next)
        if (!str_eq(json_string(step, "path"), json_string(tool, "path")))
            row(out, "through",
                strf("%s (%s)", text_or(step, "path", ""), text_or(step, "sha256", "unreadable")));
    if (!json_is_true(tool, "followed"))
        row(out, "", "not followed to the end: if it is a shim, its target is unknown");
}

static void add_inherited(struct buffer *out, const cJSON *inherited)
{
    for (const cJSON *variable = json_first(inherited, "variables"); variable;
         variable = variable->next) {
        const char *value = json_string(variable, "value");
        row(out, "inherited",
            strf("%s=%s", json_string(variable, "name"),
                 value ? value : strf("sha256:%s", json_string(variable, "sha256"))));
    }
    for (const cJSON *file = json_first(inherited, "files"); file; file = file->next)
        row(out, "copied",
            strf("%s to %s (%s)", json_string(file, "path"), json_string(file, "to"),
                 text_or(file, "sha256", "a folder")));
    for (const cJSON *path = json_first(inherited, "readable"); path; path = path->next)
        row(out, "readable", path->valuestring);
    for (const cJSON *path = json_first(inherited, "writable"); path; path = path->next)
        row(out, "writable", path->valuestring);
}

/* The throwaway folders are named once, in the run's heading. */
static const char *short_path(const cJSON *run, const char *path)
{
    const char *rest = path_within(path, text_or(run, "home", "/"));
    if (rest)
        return strf("~/%s", rest);
    return (rest = path_within(path, text_or(run, "working_folder", "/"))) ? strf("./%s", rest)
                                                                           : path;
}

static size_t entries_below(const cJSON *folder)
{
    size_t count = 0;
    for (const cJSON *next = folder->next;
         next && path_within(json_string(next, "path"), json_string(folder, "path"));
         next = next->next)
        count++;
    return count;
}

/* A folder goes without saying if its entries follow, and speaks for them if they are very many. */
static void add_written(struct buffer *out, const cJSON *run)
{
    size_t folded = 0;
    for (const cJSON *file = json_first(run, "written"); file; file = file->next) {
        size_t below = folded ? 0 : entries_below(file);
        const char *kind = json_string(file, "kind");
        if (below > LISTED_MAX)
            kind = strf("%zu entries; --report lists them", below);
        else if (str_eq(kind, "file"))
            kind = strf("%.0f bytes", number(file, "size"));
        if (json_first(file, "private") || below > LISTED_MAX || (!folded && !below))
            row(out, json_string(file, "change"),
                strf("%s (%s)%s", short_path(run, json_string(file, "path")), kind,
                     json_first(file, "private") ? strf(" HOLDS %s", joined(file, "private"))
                                                 : ""));
        folded = below > LISTED_MAX ? below : folded - (folded > 0);
    }
}

static void add_run(struct buffer *out, const char *label, const cJSON *run)
{
    row(out, label,
        strf("status %.0f after %.3f s, with ~ = %s and . = %s", number(run, "status"),
             number(run, "seconds"), json_string(run, "home"), json_string(run, "working_folder")));
    add_written(out, run);
    row(out, json_first(run, "written") ? "state in" : "wrote",
        json_first(run, "written") ? joined(run, "state_roots") : "nothing");
    for (const cJSON *host = json_first(run, "hosts"); host; host = host->next)
        row(out, "tried",
            strf("%s %s", json_string(host, "host"),
                 json_is_true(host, "allowed") ? "(allowed)"
                                               : strf("(denied): %s", text_or(host, "rule", ""))));
    if (!json_first(run, "hosts"))
        row(out, "tried", "no host");
    for (const cJSON *path = json_first(run, "kept"); path; path = path->next)
        row(out, "kept", path->valuestring);
}

static void add_watches(struct buffer *out, const cJSON *report)
{
    struct strings absent = {0};
    for (const cJSON *watch = json_first(report, "watch"); watch; watch = watch->next) {
        if (!json_is_true(watch, "exists")) {
            vec_push(&absent, json_string(watch, "root"));
            continue;
        }
        row(out, "watched",
            strf("%s: %.0f entries before, %.0f after; index files (%.0f) %s; decoy seen and "
                 "gone%s",
                 json_string(watch, "root"), number(watch, "entries_before"),
                 number(watch, "entries_after"), number(watch, "index_files"),
                 json_is_true(watch, "index_unchanged") ? "unchanged" : "CHANGED",
                 str_eq(json_string(watch, "decoy"), "root") ? "" : " in a temporary folder"));
    }
    if (absent.count)
        row(out, "watched", strf("absent before and after: %s", strings_join(&absent, ", ")));
}

const char *audit_text(const cJSON *report)
{
    struct buffer out = {0};
    struct strings words = {0};
    for (const cJSON *word = json_first(report, "command"); word; word = word->next)
        vec_push(&words, text_shell_word(word->valuestring));
    buffer_addf(&out, "claude-sandbox: isolate %s\n", strings_join(&words, " "));
    if (cJSON_IsObject(member(report, "tool")))
        add_tool(&out, member(report, "tool"));
    add_inherited(&out, member(report, "inherited"));
    if (cJSON_IsObject(member(report, "validation")))
        add_run(&out, "validator", member(report, "validation"));
    size_t count = 0;
    for (const cJSON *run = json_first(report, "runs"); run; run = run->next)
        add_run(&out, strf("run %zu", ++count), run);
    const cJSON *times = member(report, "times");
    if (count > 1)
        row(&out, "times",
            strf("%zu runs: min %.3f, median %.3f, mean %.3f, max %.3f, standard deviation %.3f s",
                 count, number(times, "min"), number(times, "median"), number(times, "mean"),
                 number(times, "max"), number(times, "stddev")));
    add_watches(&out, report);
    for (const cJSON *finding = json_first(report, "findings"); finding; finding = finding->next)
        row(&out, "FAILED", finding->valuestring);
    return out.at;
}

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "launcher/command.h"
#include "launcher/logs.h"
#include "policy/base/file.h"
#include "policy/grants/wish.h"
#include "policy/inside.h"
#include "policy/net/name.h"
#include "policy/places.h"
#include "sandbox/helper/confine.h"

enum { COLUMNS = 8, FOLLOW_MS = 100, READ_ROOM = 1 << 16, REMEDIES_MAX = 50 };
enum { CLOCK_AT = sizeof "2026-01-31T" - 1, CLOCK_LENGTH = sizeof "12:00:00" - 1 };

struct view {
    bool denied, json, follow;
    int widths[COLUMNS];
    bool headed;
    struct strings remedies;
};

struct row {
    const char *cells[COLUMNS];
};
static const struct row heading = {
    {"TIME (UTC)", "VERDICT", "TYPE", "NAME", "ADDRESS", "SENT", "RECEIVED", "RULE"}};

static const char *size_text(const struct log_record *record, uint64_t bytes)
{
    if (!record->allowed || !record->port || record->error)
        return "-";
    if (bytes < 10000)
        return strf("%" PRIu64, bytes);
    return bytes < 10000000 ? strf("%" PRIu64 "k", bytes / 1000)
                            : strf("%" PRIu64 "M", bytes / 1000000);
}

static struct row row_of(const struct log_record *record)
{
    const char *clock = strlen(record->time) >= CLOCK_AT + CLOCK_LENGTH
                            ? str_slice(record->time + CLOCK_AT, CLOCK_LENGTH)
                            : record->time;
    const char *verdict = record->allowed ? "allowed" : "denied";
    struct row row = {{clock, verdict, "-", "-", "-", "-", "-",
                       strf("%" PRIu64 " more were left out: the log is full", record->omitted)}};
    if (record->protocol)
        row = (struct row){{
            clock,
            record->error  ? "failed"
            : record->open ? "open"
                           : verdict,
            record->protocol,
            record->name ? record->name : "-",
            record->address ? host_port_text(record->address, record->port)
            : record->port  ? strf("(proxy):%u", record->port)
                            : "-",
            size_text(record, record->sent),
            size_text(record, record->received),
            record->error ? strf("%s: %s", record->rule, record->error) : record->rule,
        }};
    array_each (cell, row.cells)
        *cell = text_inert(*cell);
    return row;
}

static void widen(struct view *view, const struct row *row)
{
    for (int i = 0; i < COLUMNS; i++)
        if ((int)strlen(row->cells[i]) > view->widths[i])
            view->widths[i] = (int)strlen(row->cells[i]);
}

static void print_row(const struct view *view, const struct row *row)
{
    for (int i = 0; i < COLUMNS - 1; i++)
        printf("%-*s  ", view->widths[i], row->cells[i]);
    puts(row->cells[COLUMNS - 1]);
}

static void show(struct view *view, const struct log_records *records)
{
    struct VEC(struct row) rows = {0};
    vec_each (record, records) {
        if (view->denied && record->allowed)
            continue;
        if (view->json) {
            puts(log_line(record));
            continue;
        }
        vec_push(&rows, row_of(record));
        widen(view, &rows.at[rows.count - 1]);
        if (record->allow && !record->routine && view->remedies.count < REMEDIES_MAX)
            strings_add_once(&view->remedies, record->allow);
    }
    if (rows.count && !view->headed) {
        widen(view, &heading);
        print_row(view, &heading);
        view->headed = true;
    }
    vec_each (row, &rows)
        print_row(view, row);
}

/* The run's broker holds a lock on the file for as long as it may write. */
static int follow(struct view *view, int fd, const char *path)
{
    static char bytes[READ_ROOM + 1];
    size_t have = 0;
    for (bool ended = false;;) {
        ssize_t size = read(fd, bytes + have, READ_ROOM - have);
        if (size < 0)
            return fail_errno("cannot read %s", path);
        if (size == 0 && ended)
            return 0;
        if (size == 0 && !(ended = flock(fd, LOCK_SH | LOCK_NB) == 0))
            poll(NULL, 0, FOLLOW_MS);
        bytes[have += size] = '\0';
        struct log_records records = {0};
        if (log_parse(bytes, path, &records) < 0)
            return -1;
        show(view, &records);
        if (fflush(stdout) != 0)
            return fail_errno("cannot write the output");
        const char *last = memrchr(bytes, '\n', have);
        size_t used = last ? last + 1 - bytes : 0;
        memmove(bytes, bytes + used, have -= used);
    }
}

static int show_file(struct view *view, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct log_records records = {0};
    if (fd < 0)
        return fail_errno("cannot open %s", path);
    if (!view->follow && log_read_confined(fd, path, &records) < 0)
        return -1;
    /* This process is confined too, since --follow parses here. To choose a buffer itself, stdio
     * would call fstat, which the filter forbids. */
    static char output[BUFSIZ];
    setvbuf(stdout, output, _IOFBF, sizeof output);
    if (confine(HELPER_READER) < 0 || (view->follow && follow(view, fd, path) < 0))
        return -1;
    show(view, &records);
    if (!view->json && !view->headed)
        printf("The latest run %s.\n", view->denied ? "was denied nothing" : "made no connection");
    if (view->remedies.count)
        printf("\nTo allow one in a running sandbox, run its command. --save also adds the line in "
               "brackets to\n~/" USER_CONFIG_DIR "/config, for later runs.\n");
    vec_each (line, &view->remedies) {
        const char *command = allow_command(*line);
        printf("  %-48s  [%s]\n", command ? command : "(only at a launch)", text_inert(*line));
    }
    return 0;
}

static int run_log(struct call *call)
{
    struct view view = {0};
    const struct option options[] = {{.name = "--denied", .flag = &view.denied},
                                     {.name = "--json", .flag = &view.json},
                                     {.name = "--follow", .flag = &view.follow},
                                     {0}};
    struct host host;
    if (call_options(call, options, OPERANDS_NONE) < 0 || host_gather(&host, &call->env) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    if (inside_sandbox()) {
        say("the log is out of the sandbox's reach; run this outside, or ask: "
            "claude-sandbox why HOST:PORT");
        return EXIT_COULD_NOT_RUN;
    }
    struct strings files;
    if (log_files(&host, &files) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    if (!files.count) {
        say("there is no log yet; each run in the egress jail leaves one");
        return EXIT_GOOD;
    }
    const char *path = log_latest(&files);
    vec_each (file, &files)
        if (view.follow && log_is_live(AT_FDCWD, *file))
            path = *file;
    return show_file(&view, path) < 0 ? complain(EXIT_COULD_NOT_RUN) : EXIT_GOOD;
}

const struct command command_log = {
    .name = "log",
    .summary = "the latest run's connections, and why each was allowed or denied",
    .help =
        "Usage: claude-sandbox log [--denied] [--json] [--follow]\n\n"
        "Shows what the latest run looked up and connected to, with each verdict and its rule.\n\n"
        "  --denied  only what was denied\n"
        "  --json    one JSON object for each line\n"
        "  --follow  keep printing until the run ends\n\n"
        "Examples:\n"
        "  claude-sandbox log --denied\n"
        "  claude-sandbox log --json | jq -r .name | sort -u\n",
    .run = run_log,
};

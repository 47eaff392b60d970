#include "sandbox/warden/review/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/confine.h"
#include "sandbox/warden/git/run.h"
#include "sandbox/warden/review/file_copies.h"
#include "sandbox/warden/review/normalise.h"

enum { BRIEF_LINES = 20, BRIEF_PER_KIND = 5, DIFF_MAX = 1 << 20 };
enum { DIFF_LINES_MAX = 1000, LINE_SHOWN_MAX = 2000 };

static const struct {
    const char *word;
    int rank;
} changes[CHANGE_COUNT] = {
    [CHANGE_ARMED] = {"STILL ARMED", 1}, [CHANGE_REPLACED] = {"moved or replaced", 2},
    [CHANGE_DISARMED] = {"disarmed", 4}, [CHANGE_UNCHECKED] = {"too large or closed to check", 2},
    [CHANGE_ADDED] = {"added", 3},       [CHANGE_CHANGED] = {"changed", 3},
    [CHANGE_REMOVED] = {"removed", 5},   [CHANGE_NOT_CARRIED] = {"kept out of", 0},
};

const char *report_path(const char *path, const char *workspace)
{
    const char *rest = path_within(path, workspace);
    return !rest ? path : *rest ? rest : ".";
}

const char *report_line(const struct finding *finding, const char *workspace)
{
    const char *aside = finding->aside ? strf("; now %s", path_name(finding->aside)) : "";
    return text_inert(strf("%s %.500s (%.300s%s)", changes[finding->change].word,
                           report_path(finding->path, workspace), finding->what, aside));
}

/* Whether the summary has enough lines of this kind. Many harmless files of one kind must not push
 * another kind out of it. */
static bool crowds(const struct finding *finding, const struct findings *shown)
{
    size_t alike = 0;
    vec_each (other, shown)
        alike += str_eq(other->what, finding->what);
    return alike >= BRIEF_PER_KIND || (alike && shown->count >= BRIEF_LINES) ||
           shown->count >= 2 * BRIEF_LINES;
}

bool report_lines(const struct findings *findings, const char *workspace, const char *heading)
{
    struct findings shown = {0};
    size_t more = 0;
    /* The git stage has already reported what has rank 0. */
    for (int rank = 1; rank <= changes[CHANGE_REMOVED].rank; rank++) {
        vec_each (finding, findings) {
            if (changes[finding->change].rank == rank && crowds(finding, &shown))
                more++;
            else if (changes[finding->change].rank == rank)
                vec_push(&shown, *finding);
        }
    }
    if (!shown.count)
        return false;
    puts(text_inert(heading));
    vec_each (finding, &shown)
        printf("  %s\n", report_line(finding, workspace));
    if (more)
        printf("  and %zu more\n", more);
    return true;
}

void report_brief(const struct findings *findings, const char *workspace, const char *heading)
{
    if (!report_lines(findings, workspace, heading))
        return;
    bool disarmed = false;
    vec_each (finding, findings)
        disarmed = disarmed || finding->aside;
    printf("`claude-sandbox review` shows the diffs; --undo takes the changes back%s\n",
           disarmed ? ", --restore enables what was disarmed" : "");
}

#define OLD WARDEN_SCRATCH "/old"
#define NEW WARDEN_SCRATCH "/new"

static int run_diff(const struct buffer *old, const struct buffer *new, struct buffer *patch)
{
    struct git_call call = {LIST("diff", "--no-index", "--text", "-U2", "--", OLD, NEW),
                            .cwd = WARDEN_SCRATCH};
    if (replace_file(AT_FDCWD, OLD, old->at, old->count, 0600) < 0 ||
        replace_file(AT_FDCWD, NEW, new->at, new->count, 0600) < 0 ||
        (git_run(&call) < 0 && call.status != 1))
        return -1;
    *patch = call.output;
    return 0;
}

/* Indentation stays legible. */
static const char *shown_line(const char *line, size_t size)
{
    size_t tabs = strspn(line + 1, "\t");
    tabs = tabs < size ? tabs : size - 1;
    return strf("%c%*s%s", *line, (int)tabs * 4, "",
                text_inert_bytes(line + 1 + tabs, size - 1 - tabs));
}

/* Git's diff of two hostile texts, as inert lines that start with a space, -, + or @. A line with a
 * ! says what is cut for length. */
static struct strings diff_lines(const struct buffer *old, const struct buffer *new)
{
    struct buffer patch;
    struct strings shown = {0};
    if (run_diff(old, new, &patch) < 0)
        return strings_from(LIST(text_inert(strf("! no diff (%s); read the file", failure()))));
    const char *end = patch.at + patch.count, *next = NULL;
    bool in_hunks = false;
    for (const char *line = patch.at; line < end; line = next + 1) {
        if (!(next = memchr(line, '\n', (size_t)(end - line))))
            break;
        size_t size = (size_t)(next - line),
               cut = size > LINE_SHOWN_MAX ? size - LINE_SHOWN_MAX : 0;
        in_hunks = in_hunks || *line == '@';
        if (!in_hunks || !size || *line == '\\')
            continue;
        if (shown.count >= DIFF_LINES_MAX) {
            vec_push(&shown, "! more lines are not shown; read the file");
            break;
        }
        vec_push(&shown, shown_line(line, size - cut));
        if (cut)
            vec_push(&shown, strf("! the line goes on for %zu bytes; read the file", cut));
    }
    return shown;
}

/* What a diff compares: a normalised file, or a line that describes anything else. */
static struct buffer shown_as(const struct file_info *info, bool readable, struct buffer bytes,
                              enum content_kind kind)
{
    struct buffer text = {0};
    if (!info->mode)
        return text;
    if (readable)
        bytes = normalise(kind, bytes.at, bytes.count);
    if (info->target)
        buffer_addf(&text, "(a symlink to %s)\n", info->target);
    else if (!S_ISREG(info->mode))
        buffer_addf(&text, "(%s)\n", S_ISDIR(info->mode) ? "a folder" : "a FIFO or a socket");
    else if (!readable || bytes.count > DIFF_MAX)
        buffer_addf(&text, "(%" PRIu64 " bytes that are not shown; read the file)\n", info->size);
    else
        return bytes;
    return text;
}

void report_in_full(const struct finding *finding, const char *workspace)
{
    ARENA_SCOPE;
    puts(report_line(finding, workspace));
    if (finding->change > CHANGE_ARMED)
        return;
    if (S_ISDIR(finding->before.mode)) {
        puts("    ! no copy of this folder was kept, so there is no diff");
        return;
    }
    struct file_info now = file_at(finding->aside ? finding->aside : finding->path);
    if (!finding->aside && !str_eq(finding_fingerprint(finding), finding->after))
        puts("    ! it has changed again since; this is how it stands now");
    if (now.mode && finding->before.mode && (now.mode ^ finding->before.mode) & S_IXUSR)
        printf("    ! it is %s executable\n", now.mode & S_IXUSR ? "now" : "no longer");

    struct buffer old, new;
    bool old_readable = copies_read(&finding->before, &old);
    bool new_readable = copies_read_present(&now, &new);
    old = shown_as(&finding->before, old_readable, old, finding->content);
    new = shown_as(&now, new_readable, new, finding->content);
    struct strings lines = diff_lines(&old, &new);
    vec_each (line, &lines)
        printf("    %s\n", *line);
}

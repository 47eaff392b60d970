#include "sandbox/warden/review/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "policy/base/path.h"
#include "sandbox/warden/review/copies.h"
#include "sandbox/warden/review/diff.h"
#include "sandbox/warden/review/normalise.h"

enum { BRIEF_LINES = 20, BRIEF_PER_KIND = 5, DIFF_MAX = 1 << 20 };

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
    const char *path = finding->aside ? finding->aside : finding->path;
    struct file_info now = inspect(path);
    if (!str_eq(now.path, path))
        now = (struct file_info){0};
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

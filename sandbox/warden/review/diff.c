#include "sandbox/warden/review/diff.h"

#include "policy/base/file.h"
#include "sandbox/warden/confine.h"
#include "sandbox/warden/git/run.h"

enum { SHOWN_MAX = 1000, LINE_SHOWN_MAX = 2000 };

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

struct strings diff_lines(const struct buffer *old, const struct buffer *new)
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
        if (shown.count >= SHOWN_MAX) {
            vec_push(&shown, "! more lines are not shown; read the file");
            break;
        }
        vec_push(&shown, shown_line(line, size - cut));
        if (cut)
            vec_push(&shown, strf("! the line goes on for %zu bytes; read the file", cut));
    }
    return shown;
}

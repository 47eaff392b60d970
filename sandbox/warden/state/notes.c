/* Tells the user what was held back, dropped or replaced. The launcher prints it inert. */
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/state/item.h"
#include "sandbox/warden/state/set.h"

enum { NOTES_MAX = 1 << 20, NAMED_MAX = 8, DIFF_LINES_MAX = 200, LINE_SHOWN_MAX = 2000 };

static void add_line(const struct job *job, const char *file, const char *text)
{
    const char *line = strf("%s\n", text_inert(text));
    if (job->action > STATE_SYNC) {
        fputs(line, stdout);
        return;
    }
    /* In a file, so that a line outlives a killed run. */
    AUTO_CLOSE int fd = job->store ? open_exact(AT_FDCWD, path_join(job->store, file),
                                                O_WRONLY | O_CREAT | O_APPEND, 0600)
                                   : -1;
    if (fd >= 0 && lseek(fd, 0, SEEK_END) < NOTES_MAX)
        write_all(fd, line, strlen(line));
}

void note(const struct job *job, const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    add_line(job, STATE_NOTES, text);
}

void note_account(const struct job *job, const char *text)
{
    add_line(job, STATE_ACCOUNT_NOTES, text);
}

bool is_chosen(const struct item *item, enum state_action action, const char *path)
{
    const struct job *job = item->job;
    bool chosen = !job->paths.count;
    vec_each (choice, &job->paths)
        chosen = chosen || path_within(path, *choice) || path_within(item->host, *choice);
    return job->action == action && chosen;
}

static void print_lines(char sign, const char *const *lines, size_t count)
{
    for (size_t i = 0; i < count && i < DIFF_LINES_MAX; i++)
        printf("    %c%s%s\n", sign, text_inert(strf("%.*s", LINE_SHOWN_MAX, lines[i])),
               strlen(lines[i]) > LINE_SHOWN_MAX ? " (the rest of this line is not shown)" : "");
    if (count > DIFF_LINES_MAX)
        printf("    ! %zu more lines are not shown\n", count - DIFF_LINES_MAX);
}

void hold(struct item *item, struct held held, const char *before, const char *after)
{
    vec_push(&item->held, held);
    if (item->job->action <= STATE_SYNC || (item->job->action != STATE_SHOW && before))
        return;
    printf(STATE_HELD "%s\n", text_inert(held.what));
    struct strings old = str_split(before ? before : "", "\n");
    struct strings now = str_split(after ? after : "", "\n");
    size_t same = 0;
    while (same < old.count && same < now.count && str_eq(old.at[same], now.at[same]))
        same++;
    while (same < old.count && same < now.count &&
           str_eq(old.at[old.count - 1], now.at[now.count - 1]))
        old.count--, now.count--;
    if (old.count)
        print_lines('-', old.at + same, old.count - same);
    if (now.count)
        print_lines('+', now.at + same, now.count - same);
}

int note_new_held(const struct item *item)
{
    const char *record = record_path(item->job, item->name, STATE_HELD_LIST);
    struct set known = set_load(record);
    struct strings all = {0};
    size_t fresh = 0;
    vec_each (held, &item->held) {
        const char *change = strf("%jx %s", (uintmax_t)held->stamp, held->what);
        vec_push(&all, change);
        if ((item->job->action <= STATE_SYNC || held->refused) && !set_has(&known, change) &&
            ++fresh <= NAMED_MAX)
            note(item->job, "%s%s", held->refused ? "" : STATE_HELD, held->what);
    }
    if (fresh > NAMED_MAX)
        note(item->job, "%s%zu more in %s", item->held.at->refused ? "not carried: " : STATE_HELD,
             fresh - NAMED_MAX, item->shown);
    struct set now = set_of(&all);
    return known.count || now.count ? set_save(&now, record) : 0;
}

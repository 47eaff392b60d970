/* Decides, for each file in which the sides differ, which way it goes. */
#include "sandbox/warden/state/folder_sync.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/state/stamp.h"

enum {
    SHOWN_MAX = 1 << 20,
    INDEXED_MAX = 500, /* the host's agent reads so many conversations again, at most */
};

static const char *shown_text(const struct folder *folder, const struct file *file,
                              enum source side)
{
    if (folder->item->job->action != STATE_SHOW || !file->now[side])
        return "";
    if (S_ISLNK(file->mode[side]))
        return strf("(a symlink to %s)", file_link(folder, file, side));
    size_t size = 0;
    const char *path = path_of(folder, side, file->rest);
    const char *text = read_file_exact(dir_of(folder, side), path, SHOWN_MAX, &size);
    return text && strlen(text) == size
               ? text
               : strf("(not text, or too large to show: %s)",
                      side == HOST ? path : inside_path(folder->item->job, path));
}

static int host_wins(const struct folder *folder, struct file *file, const char *shown)
{
    bool edited = file->now[INSIDE] != file->then[INSIDE] && file->size[INSIDE] > 0;
    if (edited && set_aside(folder->item, path_of(folder, INSIDE, file->rest), shown) < 0)
        return -1;
    return file_copy(folder, file, HOST);
}

static int hold_setup(const struct folder *folder, struct file *file, const char *shown)
{
    struct item *item = folder->item;
    const char *what = strf("%s %s",
                            !file->now[INSIDE] ? "removed"
                            : file->now[HOST]  ? "changed"
                                               : "added",
                            shown);
    bool undo = is_chosen(item, STATE_UNDO, shown);
    if (!undo && !is_chosen(item, STATE_ACCEPT, shown))
        hold(item, (struct held){what, .stamp = file->now[INSIDE]}, shown_text(folder, file, HOST),
             shown_text(folder, file, INSIDE));
    else if ((undo ? host_wins(folder, file, shown) : file_copy(folder, file, INSIDE)) < 0)
        hold(item, (struct held){.what = strf("%s (%s)", what, failure())}, NULL, NULL);
    else
        note(item->job, "%s: %s", undo ? "undone" : "accepted", what);
    return 0;
}

/* A conversation that was deleted inside stays on the host. If its whole folder went, that was no
 * choice among conversations, and it comes back. */
static int follow_deletion(const struct folder *folder, struct file *file)
{
    const struct item *item = folder->item;
    if (!file_exists(item->job->inside, item->name) || item->job->action == STATE_UNDO)
        return file_copy(folder, file, HOST);
    return item->kind == STATE_MEMORY ? file_copy(folder, file, INSIDE) : 0;
}

static int sync_file(const struct folder *folder, struct file *file, const char *shown)
{
    enum state_kind kind = folder->item->kind;
    bool host_changed = file->now[HOST] != file->then[HOST];
    if (!host_changed && file->now[INSIDE] == file->then[INSIDE])
        return 0;
    if (file_is_same(folder, file)) {
        memcpy(file->then, file->now, sizeof file->then);
        return 0;
    }
    if (file->now[HOST] && !S_ISREG(file->mode[HOST]) &&
        !(S_ISLNK(file->mode[HOST]) && kind == STATE_SETUP))
        return 0;
    /* What the user cut from the end of the host's file is not put back. */
    bool cut = file->size[HOST] < file->size[INSIDE] && file->now[INSIDE] == file->then[INSIDE];
    if (kind == STATE_CONVERSATIONS && file->size[HOST] != file->size[INSIDE] && !cut &&
        file_starts_alike(folder, file))
        return file_append(folder, file, file->size[HOST] > file->size[INSIDE] ? HOST : INSIDE);
    bool resumed =
        kind != STATE_SETUP && !file->now[HOST] && file->now[INSIDE] != file->then[INSIDE];
    if (host_changed && !resumed)
        return host_wins(folder, file, shown);
    /* An empty file is what a mount point leaves behind, or a conversation not yet begun. */
    if (!file->now[HOST] && S_ISREG(file->mode[INSIDE]) && !file->size[INSIDE] &&
        !is_chosen(folder->item, STATE_ACCEPT, shown))
        return 0;
    if (kind == STATE_SETUP)
        return hold_setup(folder, file, shown);
    if (!file->now[INSIDE])
        return follow_deletion(folder, file);
    if (folder->mixed && !str_ends(file->rest, ".jsonl"))
        return 0;
    return file_copy(folder, file, INSIDE);
}

static void refresh_index(const struct folder *folder, enum source side)
{
    const struct item *item = folder->item;
    const struct file *end = folder->files.at + folder->files.count;
    vec_each (file, &folder->files) {
        if (file->written[side] && (side == INSIDE || end - file <= INDEXED_MAX)) {
            index_refresh(item,
                          side == HOST ? path_parent(item->shown) : inside_path(item->job, ""),
                          file->rest);
            return;
        }
    }
}

static int newest_first(const void *left, const void *right)
{
    const struct look *a = left, *b = right;
    return (a->changed < b->changed) - (a->changed > b->changed);
}

static void list_stamps(struct folder *folder, const struct look activity[2])
{
    struct item *item = folder->item;
    if (item->kind == STATE_CONVERSATIONS && folder->looks.count > STAMPS_MAX) {
        vec_sort(&folder->looks, newest_first);
        folder->looks.count = STAMPS_MAX;
        vec_push(&folder->looks, activity[HOST]);
        vec_push(&folder->looks, activity[INSIDE]);
    }
    vec_each (look, &folder->looks)
        stamp_list_add(&item->stamps, look->stamp, look->path);
}

int sync_files(struct item *item)
{
    const struct job *job = item->job;
    struct folder folder = {.item = item};
    const struct look activity[] = {
        {job->host_activity, .stamp = stamp_at(AT_FDCWD, job->host_activity)},
        {job->inside_activity, .stamp = stamp_at(AT_FDCWD, job->inside_activity)}};
    if (folder_read(&folder) < 0)
        return -1;
    vec_each (file, &folder.files) {
        if (file->undecided || folder_is_foreign(&folder, file->rest) ||
            folder_skips(&folder, file->rest))
            continue;
        const char *shown = path_join(item->shown, file->rest);
        if (sync_file(&folder, file, shown) < 0)
            vec_push(&item->held,
                     {strf("%s was not carried: %s", shown, failure()), .refused = true});
    }
    if (item->kind == STATE_CONVERSATIONS) {
        refresh_index(&folder, HOST);
        refresh_index(&folder, INSIDE);
    }
    list_stamps(&folder, activity);
    return job->store ? folder_record(&folder) : 0;
}

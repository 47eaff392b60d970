/* Finds the files of both sides, and reads and writes their record. */
#include <errno.h>
#include <time.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/state/stamp.h"
#include "sandbox/warden/state/conversation.h"
#include "sandbox/warden/state/folder_sync.h"

enum { FILES_MAX = 500000, DEPTH_MAX = 40 };

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct file *)left)->rest, ((const struct file *)right)->rest);
}

bool folder_skips(const struct folder *folder, const char *rest)
{
    vec_each (skip, &folder->skip)
        if (path_within(rest, *skip))
            return true;
    /* No conversation has a dot name, and a .git must not appear in a folder of dotfiles. */
    return str_after(path_name(rest),
                     folder->item->kind == STATE_SETUP ? ".claude-sandbox-" : ".") ||
           (*rest && folder->only.count &&
            !matches_any(&folder->only, str_slice(rest, strcspn(rest, "/"))));
}

/* A folder beside NAME.jsonl goes with that file. */
bool folder_is_foreign(const struct folder *folder, const char *rest)
{
    if (folder->item->kind != STATE_CONVERSATIONS)
        return false;
    const char *slash = strchr(rest, '/');
    return set_has(&folder->foreign, conversation_id(rest)) ||
           (slash && !folder->mixed &&
            set_has(&folder->foreign,
                    conversation_id(strf("%.*s.jsonl", (int)(slash - rest), rest))));
}

static int walk(struct folder *folder, enum source side, const char *rest, int depth)
{
    const struct job *job = folder->item->job;
    const char *path = path_of(folder, side, rest);
    struct file file = {rest, .source = side};
    struct stat status = {0};
    if (depth > DEPTH_MAX || folder->files.count > FILES_MAX)
        return fail("it has more than %d files or %d levels", FILES_MAX, DEPTH_MAX);
    bool there = fstatat(dir_of(folder, side), path, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (!there && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
        return fail_errno("cannot read %s", path);
    mode_t needed = S_ISDIR(status.st_mode) ? S_IRWXU : S_IRUSR;
    if (there && side == INSIDE && (status.st_mode & needed) != needed)
        reopen(job, path);
    file.now[side] = there ? stamp_of(&status) : 0;
    vec_push(&folder->looks, {side == HOST ? path : inside_path(job, path), file.now[side],
                              *rest ? status.st_mtime : INT64_MAX});
    if (there && !S_ISDIR(status.st_mode)) {
        file.mode[side] = status.st_mode;
        file.size[side] = status.st_size;
        vec_push(&folder->files, file);
    }
    if (!S_ISDIR(status.st_mode))
        return 0;
    size_t folders = ++folder->folders;
    const char *leaf =
        side == HOST && folder->mixed ? strf("%jx %s", (uintmax_t)file.now[HOST], rest) : NULL;
    if (leaf && set_has(&folder->old_leaves, leaf)) {
        vec_push(&folder->leaves, leaf);
        vec_push(&folder->unread, rest);
        return 0;
    }

    AUTO_CLOSE int dir = open_exact(dir_of(folder, side), path, O_RDONLY | O_DIRECTORY, 0);
    struct strings names;
    if (dir < 0 || list_folder(dir, ".", &names) < 0)
        return -1;
    vec_each (name, &names) {
        const char *below = *rest ? path_join(rest, *name) : *name;
        if (!folder_is_foreign(folder, below) && !folder_skips(folder, below) &&
            walk(folder, side, below, depth + 1) < 0)
            return -1;
    }
    if (leaf && *rest && folders == folder->folders && status.st_ctime + 1 < time(NULL))
        vec_push(&folder->leaves, leaf);
    return 0;
}

/* Most of a mixed folder is other projects'. Where no name has changed, only the files on record
 * need a look. */
static int walk_unread(struct folder *folder, size_t recorded)
{
    struct set unread = set_of(&folder->unread);
    for (size_t i = 0; unread.count && i < recorded; i++) {
        const char *rest = folder->files.at[i].rest;
        if (set_has(&unread, path_parent(rest)) && walk(folder, HOST, rest, 0) < 0)
            return -1;
    }
    return 0;
}

/* The record is sorted: for each file, two stamps and a name. */
static void load_record(struct folder *folder, const char *path)
{
    const char *bytes = folder->record =
        read_file_exact(AT_FDCWD, path, SIZE_MAX / 2, &folder->record_size);
    size_t size = folder->record_size;
    for (size_t at = 0; bytes && at + sizeof(uint64_t[2]) < size;) {
        struct file file = {bytes + at + sizeof file.then, .source = RECORD};
        memcpy(file.then, bytes + at, sizeof file.then);
        at += sizeof file.then + strlen(file.rest) + 1;

        vec_push(&folder->files, file);
    }
}

void recorded_ids(struct item *asking, const char *name, struct strings *ours, struct set *foreign)
{
    const char *record = record_path(asking->job, name, ".files");
    stamp_list_add(&asking->stamps, stamp_at(AT_FDCWD, record), record);
    struct folder folder = {0};
    load_record(&folder, record);
    vec_each (file, &folder.files)
        vec_push(ours, conversation_id(file->rest));
    *foreign = set_load(record_path(asking->job, name, ".foreign"));
}

static void join_sources(struct folder *folder)
{
    struct file *files = folder->files.at;
    size_t count = folder->files.count, kept = 0;
    vec_sort(&folder->files, by_name);
    for (size_t i = 0; i < count; i++) {
        const struct file one = files[i];
        if (!kept || by_name(&files[kept - 1], &one) != 0)
            files[kept++] = (struct file){.rest = one.rest};
        struct file *all = &files[kept - 1];
        if (one.source == RECORD) {
            memcpy(all->then, one.then, sizeof one.then);
            continue;
        }
        all->now[one.source] = one.now[one.source];
        all->mode[one.source] = one.mode[one.source];
        all->size[one.source] = one.size[one.source];
    }
    folder->files.count = kept;
}

/* Reads whose each new file on the host is. One that cannot be told yet is left alone. */
static int sort_out_foreign(struct folder *folder)
{
    struct item *item = folder->item;
    struct strings found = {0};
    vec_each (file, &folder->files) {
        if (!S_ISREG(file->mode[HOST]) || file->then[HOST])
            continue;
        enum owner owner = conversation_owner(item, path_of(folder, HOST, file->rest), file->rest);
        if (owner == OWNER_ANOTHER)
            vec_push(&found, conversation_id(file->rest));
        file->undecided = owner == OWNER_NOT_YET_KNOWN;
    }
    set_extend(&folder->foreign, &found);
    /* They would crowd this project's files out of the stamps, so ask for another pass. */
    item->wrote |= found.count > STAMPS_MAX / 2;
    return found.count ? set_save(&folder->foreign, record_path(item->job, item->name, ".foreign"))
                       : 0;
}

int folder_read(struct folder *folder)
{
    const struct item *item = folder->item;
    const struct job *job = item->job;
    folder->only = json_strings(item->spec, "only");
    folder->skip = json_strings(item->spec, "skip");
    folder->mixed = conversations_are_mixed(item);
    folder->foreign = set_load(record_path(job, item->name, ".foreign"));
    folder->old_leaves = set_load(record_path(job, item->name, ".leaves"));
    load_record(folder, record_path(job, item->name, ".files"));
    size_t recorded = folder->files.count;
    reopen(job, item->name);
    if (walk(folder, HOST, "", 0) < 0 || walk_unread(folder, recorded) < 0 ||
        walk(folder, INSIDE, "", 0) < 0)
        return -1;
    join_sources(folder);
    return item->kind == STATE_CONVERSATIONS ? sort_out_foreign(folder) : 0;
}

int folder_record(const struct folder *folder)
{
    const struct item *item = folder->item;
    struct buffer record = {0};
    bool all_known = true;
    vec_each (file, &folder->files) {
        all_known &= !file->now[HOST] || file->then[HOST] || folder_is_foreign(folder, file->rest);
        if (file->then[HOST] || file->then[INSIDE]) {
            buffer_add(&record, file->then, sizeof file->then);
            buffer_add(&record, file->rest, strlen(file->rest) + 1);
        }
    }
    bool same = record.count == folder->record_size &&
                (!record.count || memcmp(record.at, folder->record, record.count) == 0);
    if (!same && put_file(AT_FDCWD, record_path(item->job, item->name, ".files"),
                          buffer_text(&record), record.count) < 0)
        return -1;
    struct set leaves = set_of(all_known ? &folder->leaves : &(struct strings){0});
    return folder->mixed ? set_save(&leaves, record_path(item->job, item->name, ".leaves")) : 0;
}

/* Keeps a folder of set-up, conversations or memory in step, file by file. A record holds both
 * sides' stamps from when each file last agreed, which tells whose change a difference is. */
#include <errno.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/state/stamp.h"
#include "sandbox/warden/state/conversation.h"
#include "sandbox/warden/state/set.h"

enum {
    FILES_MAX = 500000,
    DEPTH_MAX = 40,
    STAMPS_MAX = 600, /* of conversations: a launch looks at the newest only */
    SHOWN_MAX = 1 << 20,
    INDEXED_MAX = 500, /* the host's agent reads so many conversations again, at most */
};
#define CARRIED_MAX ((off_t)4 << 30)

enum source { HOST, INSIDE, RECORD };

struct file {
    const char *rest; /* below the item; "" if the item is this file */
    enum source source;
    uint64_t now[2], then[2];
    mode_t mode[2];
    off_t size[2];
    bool written[2], undecided;
};

struct look {
    const char *path;
    uint64_t stamp;
    time_t changed;
};

struct tree {
    struct item *item;
    struct strings only, skip;
    bool mixed; /* see conversations_are_mixed */
    struct VEC(struct file) files;
    struct set foreign; /* the ids of other projects' conversations */
    struct strings new_foreign;
    struct VEC(struct look) looks;
};

static int dir_of(const struct tree *tree, enum source side)
{
    return side == HOST ? AT_FDCWD : tree->item->job->inside;
}

static const char *path_of(const struct tree *tree, enum source side, const char *rest)
{
    const char *root = side == HOST ? tree->item->host : tree->item->name;
    return *root ? path_join(root, rest) : *rest ? rest : ".";
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct file *)left)->rest, ((const struct file *)right)->rest);
}

/* ---- Finding the files ---- */

static bool is_skipped(const struct tree *tree, const char *rest)
{
    vec_each (skip, &tree->skip)
        if (str_eq(rest, *skip) || (str_after(rest, *skip) && rest[strlen(*skip)] == '/'))
            return true;
    /* No conversation has a dot name, and a .git must not appear in a folder of dotfiles. */
    return str_after(path_name(rest), tree->item->kind == STATE_SETUP ? ".claude-sandbox-" : ".") ||
           (*rest && tree->only.count &&
            !matches_any(&tree->only, str_slice(rest, strcspn(rest, "/"))));
}

/* A folder beside NAME.jsonl goes with that file. */
static bool is_foreign(const struct tree *tree, const char *rest)
{
    if (tree->item->kind != STATE_CONVERSATIONS)
        return false;
    const char *slash = strchr(rest, '/');
    return set_has(&tree->foreign, conversation_id(rest)) ||
           (slash && !tree->mixed &&
            set_has(&tree->foreign,
                    conversation_id(strf("%.*s.jsonl", (int)(slash - rest), rest))));
}

static int walk(struct tree *tree, enum source side, const char *rest, int depth)
{
    const struct job *job = tree->item->job;
    const char *path = path_of(tree, side, rest);
    struct file file = {rest, .source = side};
    struct stat status = {0};
    if (depth > DEPTH_MAX || tree->files.count > FILES_MAX)
        return fail("it has more than %d files or %d levels", FILES_MAX, DEPTH_MAX);
    bool there = fstatat(dir_of(tree, side), path, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (!there && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
        return fail_errno("cannot read %s", path);
    mode_t needed = S_ISDIR(status.st_mode) ? S_IRWXU : S_IRUSR;
    if (there && side == INSIDE && (status.st_mode & needed) != needed)
        reopen(job, path);
    file.now[side] = there ? stamp_of(&status) : 0;
    vec_push(&tree->looks, {side == HOST ? path : inside_path(job, path), file.now[side],
                            *rest ? status.st_mtime : INT64_MAX});
    if (there && !S_ISDIR(status.st_mode)) {
        file.mode[side] = status.st_mode;
        file.size[side] = status.st_size;
        vec_push(&tree->files, file);
    }
    if (!S_ISDIR(status.st_mode))
        return 0;
    AUTO_CLOSE int folder = open_exact(dir_of(tree, side), path, O_RDONLY | O_DIRECTORY, 0);
    struct strings names;
    if (folder < 0 || list_folder(folder, ".", &names) < 0)
        return -1;
    vec_each (name, &names) {
        const char *below = *rest ? path_join(rest, *name) : *name;
        if (!is_foreign(tree, below) && !is_skipped(tree, below) &&
            walk(tree, side, below, depth + 1) < 0)
            return -1;
    }
    return 0;
}

/* The record is sorted: for each file, two stamps and a name. */
static void load_record(struct tree *tree, const char *bytes, size_t size)
{
    for (size_t at = 0; bytes && at + sizeof(uint64_t[2]) < size;) {
        struct file file = {bytes + at + sizeof file.then, .source = RECORD};
        memcpy(file.then, bytes + at, sizeof file.then);
        at += sizeof file.then + strlen(file.rest) + 1;

        vec_push(&tree->files, file);
    }
}

void recorded_ids(struct item *asking, const char *name, struct strings *ours, struct set *foreign)
{
    const char *record = stamp_record(asking->job->store, name, ".files");
    stamp_list_add(&asking->stamps, stamp_at(AT_FDCWD, record), record);
    size_t size = 0;
    const char *bytes = read_file_exact(AT_FDCWD, record, SIZE_MAX / 2, &size);
    struct tree tree = {0};
    load_record(&tree, bytes, size);
    vec_each (file, &tree.files)
        vec_push(ours, conversation_id(file->rest));
    *foreign = set_load(stamp_record(asking->job->store, name, ".foreign"));
}

static void join_sources(struct tree *tree)
{
    struct file *files = tree->files.at;
    size_t count = tree->files.count, kept = 0;
    if (count)
        qsort(files, count, sizeof *files, by_name);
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
    tree->files.count = kept;
}

/* ---- Copying ---- */

/* Absolute, because a copy may not lie where the original does. */
static const char *link_of(const struct tree *tree, const struct file *file, enum source side)
{
    const char *path = path_of(tree, side, file->rest);
    const char *target = read_link(dir_of(tree, side), path);
    return target && side == HOST ? path_clean(path_join(path_parent(path), target)) : target;
}

static int open_side(const struct tree *tree, const struct file *file, enum source side, int flags)
{
    AUTO_CLOSE int fd = open_exact(dir_of(tree, side), path_of(tree, side, file->rest),
                                   flags | O_NONBLOCK | O_NOCTTY, 0);
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)))
        return fail("it is not a regular file");
    return take_fd(&fd);
}

/* Whether the shorter of two regular files is how the longer starts. */
static bool start_alike(const struct tree *tree, const struct file *file)
{
    static char a[1 << 16], b[sizeof a];
    if (!S_ISREG(file->mode[HOST]) || !S_ISREG(file->mode[INSIDE]))
        return false;
    AUTO_CLOSE int host = open_side(tree, file, HOST, O_RDONLY);
    AUTO_CLOSE int inside = open_side(tree, file, INSIDE, O_RDONLY);
    off_t left = file->size[file->size[HOST] < file->size[INSIDE] ? HOST : INSIDE];
    for (ssize_t got; left > 0; left -= got)
        if ((got = read(host, a, left < (off_t)sizeof a ? (size_t)left : sizeof a)) <= 0 ||
            read(inside, b, (size_t)got) != got || memcmp(a, b, (size_t)got) != 0)
            return false;
    return true;
}

static bool is_same(const struct tree *tree, const struct file *file)
{
    if (S_ISLNK(file->mode[HOST]) && S_ISLNK(file->mode[INSIDE]))
        return str_eq(link_of(tree, file, HOST), link_of(tree, file, INSIDE));
    return !file->now[HOST] && !file->now[INSIDE]
               ? true
               : file->size[HOST] == file->size[INSIDE] &&
                     !((file->mode[HOST] ^ file->mode[INSIDE]) & S_IXUSR &&
                       tree->item->kind == STATE_SETUP) &&
                     start_alike(tree, file);
}

static int copy_bytes(const struct tree *tree, enum source from, int in, off_t offset, int out)
{
    struct stat status;
    if (fstat(in, &status) < 0 || status.st_size > CARRIED_MAX)
        return fail("it is larger than 4 GiB");
    if (from == INSIDE && tree->mixed) {
        if (conversation_copy(tree->item, in, offset, out) < 0)
            return -1;
    } else {
        for (ssize_t sent = 1; sent && offset < status.st_size;)
            if ((sent = sendfile(out, in, &offset, (size_t)(status.st_size - offset))) < 0)
                return fail_errno("cannot copy it");
    }
    /* The agents order conversations by this time. */
    if (status.st_mtime <= time(NULL))
        futimens(out, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, status.st_mtim});
    return 0;
}

static void agree(const struct tree *tree, struct file *file, enum source written)
{
    memcpy(file->then, file->now, sizeof file->then);
    file->then[written] = stamp_at(dir_of(tree, written), path_of(tree, written, file->rest));
    file->written[written] = tree->item->wrote = true;
}

static int remove_file(const struct tree *tree, enum source side, const char *rest)
{
    for (int flags = 0;; flags = AT_REMOVEDIR) {
        const char *path = path_of(tree, side, rest);
        AUTO_CLOSE int dir = open_exact(
            dir_of(tree, side), path_parent(side == HOST ? path : strf("./%s", path)), O_PATH, 0);
        if (dir < 0 || unlinkat(dir, path_name(path), flags) < 0)
            return flags || errno == ENOENT ? 0 : fail_errno("cannot remove it");
        if (!strchr(rest, '/'))
            return 0;
        rest = path_parent(rest); /* a folder goes with its last file */
    }
}

static int copy_file(const struct tree *tree, struct file *file, enum source from)
{
    enum source to = from == HOST ? INSIDE : HOST;
    AUTO_DRAFT struct draft draft = {.dir = -1, .fd = -1};
    if (to == HOST && tree->item->read_only)
        return fail("it is protected");
    if (!file->now[from]) {
        if (remove_file(tree, to, file->rest) < 0)
            return -1;
    } else if (from == HOST && S_ISLNK(file->mode[HOST])) {
        const char *target = link_of(tree, file, HOST);
        if (!target || draft_open(&draft, dir_of(tree, to), path_of(tree, to, file->rest)) < 0 ||
            remove_tree(draft.dir, draft.name) < 0 || symlinkat(target, draft.dir, draft.name) < 0)
            return fail_errno("cannot copy the symlink");
    } else {
        AUTO_CLOSE int in = S_ISREG(file->mode[from]) ? open_side(tree, file, from, O_RDONLY)
                                                      : fail("it is not a regular file");
        mode_t mode = tree->item->kind == STATE_SETUP ? (file->mode[from] & 0755) | 0600 : 0600;
        if (in < 0 || draft_open(&draft, dir_of(tree, to), path_of(tree, to, file->rest)) < 0 ||
            copy_bytes(tree, from, in, 0, draft.fd) < 0)
            return -1;
        if (to == HOST && fsync(draft.fd) < 0)
            return fail_errno("cannot write it");
        if (draft_commit(&draft, mode) < 0)
            return -1;
    }
    agree(tree, file, to);
    return 0;
}

/* A conversation only grows, and its agent may have it open. */
static int append_file(const struct tree *tree, struct file *file, enum source from)
{
    enum source to = from == HOST ? INSIDE : HOST;
    if (to == HOST && tree->item->read_only)
        return fail("it is protected");
    AUTO_CLOSE int in = open_side(tree, file, from, O_RDONLY);
    AUTO_CLOSE int out = in < 0 ? -1 : open_side(tree, file, to, O_WRONLY);
    if (out < 0)
        return -1;
    if (lseek(out, 0, SEEK_END) != file->size[to]) {
        tree->item->wrote = true; /* it has just grown: the next pass decides */
        return 0;
    }
    if (copy_bytes(tree, from, in, file->size[to], out) < 0)
        return -1;
    agree(tree, file, to);
    return 0;
}

/* ---- Deciding ---- */

static const char *shown_text(const struct tree *tree, const struct file *file, enum source side)
{
    if (tree->item->job->action != STATE_SHOW || !file->now[side])
        return "";
    if (S_ISLNK(file->mode[side]))
        return strf("(a symlink to %s)", link_of(tree, file, side));
    size_t size = 0;
    const char *path = path_of(tree, side, file->rest);
    const char *text = read_file_exact(dir_of(tree, side), path, SHOWN_MAX, &size);
    return text && strlen(text) == size
               ? text
               : strf("(not text, or too large to show: %s)",
                      side == HOST ? path : inside_path(tree->item->job, path));
}

static int host_wins(const struct tree *tree, struct file *file, const char *shown)
{
    bool edited = file->now[INSIDE] != file->then[INSIDE] && file->size[INSIDE] > 0;
    if (edited && set_aside(tree->item, path_of(tree, INSIDE, file->rest), shown) < 0)
        return -1;
    return copy_file(tree, file, HOST);
}

static int hold_setup(const struct tree *tree, struct file *file, const char *shown)
{
    struct item *item = tree->item;
    const char *what = strf("%s %s",
                            !file->now[INSIDE] ? "removed"
                            : file->now[HOST]  ? "changed"
                                               : "added",
                            shown);
    bool undo = is_chosen(item, STATE_UNDO, shown);
    if (!undo && !is_chosen(item, STATE_ACCEPT, shown))
        hold(item, (struct held){what, .stamp = file->now[INSIDE]}, shown_text(tree, file, HOST),
             shown_text(tree, file, INSIDE));
    else if ((undo ? host_wins(tree, file, shown) : copy_file(tree, file, INSIDE)) < 0)
        hold(item, (struct held){.what = strf("%s (%s)", what, failure())}, NULL, NULL);
    else
        note(item->job, "%s: %s", undo ? "undone" : "accepted", what);
    return 0;
}

/* A conversation that was deleted inside stays on the host. If its whole folder went, that was no
 * choice among conversations, and it comes back. */
static int follow_deletion(const struct tree *tree, struct file *file)
{
    const struct item *item = tree->item;
    if (!file_exists(item->job->inside, item->name) || item->job->action == STATE_UNDO)
        return copy_file(tree, file, HOST);
    return item->kind == STATE_MEMORY ? copy_file(tree, file, INSIDE) : 0;
}

static int sync_file(const struct tree *tree, struct file *file, const char *shown)
{
    enum state_kind kind = tree->item->kind;
    bool host_changed = file->now[HOST] != file->then[HOST];
    if (!host_changed && file->now[INSIDE] == file->then[INSIDE])
        return 0;
    if (is_same(tree, file)) {
        memcpy(file->then, file->now, sizeof file->then);
        return 0;
    }
    if (file->now[HOST] && !S_ISREG(file->mode[HOST]) &&
        !(S_ISLNK(file->mode[HOST]) && kind == STATE_SETUP))
        return 0;
    if (kind == STATE_CONVERSATIONS && file->size[HOST] != file->size[INSIDE] &&
        start_alike(tree, file))
        return append_file(tree, file, file->size[HOST] > file->size[INSIDE] ? HOST : INSIDE);
    bool resumed =
        kind != STATE_SETUP && !file->now[HOST] && file->now[INSIDE] != file->then[INSIDE];
    if (host_changed && !resumed)
        return host_wins(tree, file, shown);
    /* An empty file is what a mount point leaves behind, or a conversation not yet begun. */
    if (!file->now[HOST] && S_ISREG(file->mode[INSIDE]) && !file->size[INSIDE] &&
        !is_chosen(tree->item, STATE_ACCEPT, shown))
        return 0;
    if (kind == STATE_SETUP)
        return hold_setup(tree, file, shown);
    if (!file->now[INSIDE])
        return follow_deletion(tree, file);
    if (tree->mixed && !str_ends(file->rest, ".jsonl"))
        return 0;
    return copy_file(tree, file, INSIDE);
}

/* Reads whose each new file on the host is. One that cannot be told yet is left alone. */
static void sort_out_foreign(struct tree *tree)
{
    vec_each (file, &tree->files) {
        if (!S_ISREG(file->mode[HOST]) || file->then[HOST])
            continue;
        enum owner owner =
            conversation_owner(tree->item, path_of(tree, HOST, file->rest), file->rest);
        if (owner == OWNER_ANOTHER)
            vec_push(&tree->new_foreign, conversation_id(file->rest));
        file->undecided = owner == OWNER_NOT_YET_KNOWN;
    }
    set_extend(&tree->foreign, &tree->new_foreign);
    tree->item->wrote |= tree->new_foreign.count > STAMPS_MAX / 2; /* to list other stamps */
}

static void refresh_index(const struct tree *tree, enum source side)
{
    const struct item *item = tree->item;
    const struct file *end = tree->files.at + tree->files.count;
    vec_each (file, &tree->files) {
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

static void list_stamps(struct tree *tree, const struct look activity[2])
{
    struct item *item = tree->item;
    if (item->kind == STATE_CONVERSATIONS && tree->looks.count > STAMPS_MAX) {
        qsort(tree->looks.at, tree->looks.count, sizeof *tree->looks.at, newest_first);
        tree->looks.count = STAMPS_MAX;
        vec_push(&tree->looks, activity[HOST]);
        vec_push(&tree->looks, activity[INSIDE]);
    }
    vec_each (look, &tree->looks)
        stamp_list_add(&item->stamps, look->stamp, look->path);
}

int sync_files(struct item *item)
{
    const struct job *job = item->job;
    struct tree tree = {item, .only = json_strings(item->spec, "only"),
                        .skip = json_strings(item->spec, "skip")};
    const struct look activity[] = {
        {job->host_activity, .stamp = stamp_at(AT_FDCWD, job->host_activity)},
        {job->inside_activity, .stamp = stamp_at(AT_FDCWD, job->inside_activity)}};
    const char *record = stamp_record(job->store ? job->store : "", item->name, ".files");
    size_t size = 0;
    const char *old = read_file_exact(AT_FDCWD, record, SIZE_MAX / 2, &size);
    const char *foreign = stamp_record(job->store ? job->store : "", item->name, ".foreign");
    tree.mixed = conversations_are_mixed(item);
    tree.foreign = set_load(foreign);
    load_record(&tree, old, size);
    reopen(job, item->name);
    if (walk(&tree, HOST, "", 0) < 0 || walk(&tree, INSIDE, "", 0) < 0)
        return -1;
    join_sources(&tree);

    if (item->kind == STATE_CONVERSATIONS)
        sort_out_foreign(&tree);
    if (tree.new_foreign.count && set_save(&tree.foreign, foreign) < 0)
        return -1;

    struct buffer new = {0};
    vec_each (file, &tree.files) {
        if (!file->undecided && !is_foreign(&tree, file->rest) && !is_skipped(&tree, file->rest)) {
            const char *shown = path_join(item->shown, file->rest);
            if (sync_file(&tree, file, shown) < 0)
                vec_push(&item->held,
                         {strf("%s was not carried: %s", shown, failure()), .refused = true});
        }
        if (file->then[HOST] || file->then[INSIDE]) {
            buffer_add(&new, file->then, sizeof file->then);
            buffer_add(&new, file->rest, strlen(file->rest) + 1);
        }
    }
    if (item->kind == STATE_CONVERSATIONS && item->wrote) {
        refresh_index(&tree, HOST);
        refresh_index(&tree, INSIDE);
    }
    list_stamps(&tree, activity);
    bool same = new.count == size && (!size || memcmp(new.at, old, size) == 0);
    return same || !job->store ? 0 : put_file(AT_FDCWD, record, buffer_text(&new), new.count);
}

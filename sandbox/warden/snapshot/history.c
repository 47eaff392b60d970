#include "sandbox/warden/snapshot/history.h"

#include <errno.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/stored.h"
#include "sandbox/warden/snapshot/cache.h"
#include "sandbox/warden/snapshot/compare.h"
#include "sandbox/warden/snapshot/repository.h"

enum { DAY = 24 * 3600, KEPT_DAYS = 14, PRUNE_AFTER_BYTES = 128 << 20 };
#define KEPT_BYTES (UINT64_C(2) << 30)

/* A sparse file whose size counts the KiB that were stored since the last pruning. */
#define GROWTH "growth"
/* An empty file whose mtime is that of the last pruning. */
#define PRUNED "pruned"

static const struct stored_format format = {1, 1 << 20, "remove it"};

static const char *run_path(const struct store *store, const char *id)
{
    return strf("%s/" HISTORY_FOLDER "/%s.json", store->objects.path, id);
}

static const char *lock_name(const char *id)
{
    return strf(HISTORY_FOLDER "/%s" HISTORY_LOCK, id);
}

struct strings history_ids(const struct store *store)
{
    struct strings names, ids = {0};
    if (list_folder(store->objects.dir, HISTORY_FOLDER, &names) == 0)
        vec_each (name, &names)
            if (str_ends(*name, ".json"))
                vec_push(&ids, str_slice(*name, strlen(*name) - strlen(".json")));
    return ids;
}

static uint64_t number(const cJSON *json, const char *name)
{
    double value = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(json, name));
    return value >= 0 && value < 0x1p53 ? (uint64_t)value : 0;
}

int history_load(const struct store *store, const char *id, struct recorded_run *run)
{
    AUTO_JSON cJSON *json = NULL;
    const char *path = run_path(store, id);
    enum stored_state state = stored_load(&json, &format, path);
    errno = state == STORED_DAMAGED || state == STORED_GOOD ? EBADMSG : ENOTSUP;
    if (state != STORED_GOOD)
        return -1;
    *run = (struct recorded_run){
        .id = id,
        .command = json_copy(json, "command"),
        .ended = json_string(json, "end") != NULL,
        .killed = json_is_true(json, "killed"),
        .rollback = json_is_true(json, "rollback"),
        .started = number(json, "started"),
        .files = number(json, "files"),
        .added = number(json, "added"),
    };
    const char *wrong = !run->command                                                   ? "command"
                        : !oid_parse(json_string(json, "start"), &run->start)           ? "start"
                        : run->ended && !oid_parse(json_string(json, "end"), &run->end) ? "end"
                                                                                        : NULL;
    return wrong ? stored_fail_member(&format, path, wrong) : 0;
}

static void note_growth(struct objects *objects)
{
    struct stat status;
    AUTO_CLOSE int fd = open_exact(objects->dir, GROWTH, O_WRONLY | O_CREAT, 0600);
    if (fd >= 0 && fstat(fd, &status) == 0)
        (void)!ftruncate(fd, status.st_size + (off_t)(objects->added >> 10));
    objects->added = 0;
}

int history_save(struct store *store, struct recorded_run *run)
{
    run->added += store->objects.added;
    note_growth(&store->objects);
    AUTO_JSON cJSON *json = stored_new(&format);
    json_add_string(json, "command", run->command);
    json_add_string(json, "start", oid_text(run->start));
    json_add_string(json, "end", run->ended ? oid_text(run->end) : NULL);
    cJSON_AddBoolToObject(json, "killed", run->killed);
    cJSON_AddBoolToObject(json, "rollback", run->rollback);
    cJSON_AddNumberToObject(json, "started", (double)run->started);
    cJSON_AddNumberToObject(json, "files", (double)run->files);
    cJSON_AddNumberToObject(json, "added", (double)run->added);
    const char *text = json_bytes(json, false);
    AUTO_CLOSE int folder = make_folders(store->objects.dir, HISTORY_FOLDER, 0700);
    /* Not synced, like the objects: that would cost each launch more than the snapshot does. */
    if (folder < 0 || write_file_exact(folder, "draft", text, strlen(text), 0600) < 0 ||
        renameat(folder, "draft", AT_FDCWD, run_path(store, run->id)) < 0)
        return fail_errno("cannot write to %s", store->objects.path);
    return 0;
}

int history_end(struct store *store, struct recorded_run *run, const struct snapshot *first,
                const struct snapshot *last)
{
    struct path_changes changes;
    run->end = last->id;
    run->ended = true;
    run->files = 0;
    if (compare_files(store, first, last, &changes) == 0)
        vec_each (change, &changes)
            run->files += !git_folder_length(change->path) &&
                          ((change->old.mode && !S_ISDIR(change->old.mode)) ||
                           (change->new.mode && !S_ISDIR(change->new.mode)));
    if (history_save(store, run) < 0)
        return -1;
    unlinkat(store->objects.dir, lock_name(run->id), 0);
    return 0;
}

int history_snapshots(struct store *store, const struct recorded_run *run, struct snapshot *first,
                      struct snapshot *last)
{
    if (snapshot_load(store, run->start, first) < 0)
        return -1;
    return run->ended ? snapshot_load(store, run->end, last) : snapshot_again(store, first, last);
}

void history_end_killed(struct store *store)
{
    struct strings ids = history_ids(store);
    vec_each (id, &ids) {
        struct recorded_run run;
        struct snapshot first, last;
        if (history_load(store, *id, &run) < 0 || run.ended)
            continue;
        AUTO_CLOSE int lock = open_exact(store->objects.dir, lock_name(*id), O_RDONLY, 0);
        if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0)
            continue;
        struct stat status;
        int64_t until = fstat(lock, &status) < 0 ? 0 : status.st_mtime + 2 * HEARTBEAT_SECONDS;
        run.killed = true;
        if (snapshot_load(store, run.start, &first) == 0 &&
            snapshot_late(store, &first, until, &last) == 0)
            (void)history_end(store, &run, &first, &last);
    }
}

int64_t history_start_time(const struct recorded_run *run)
{
    struct tm parts = {0};
    const char *fraction = strptime(run->id, "%Y%m%dT%H%M%S.", &parts);
    return fraction ? (int64_t)timegm(&parts) * 1000000 + strtol(fraction, NULL, 10)
                    : (int64_t)run->started * 1000000;
}

const char *history_title(const struct recorded_run *run)
{
    char date[32] = "";
    const struct tm *parts = gmtime(&(time_t){(time_t)run->started});
    if (parts)
        strftime(date, sizeof date, "%Y-%m-%d %H:%M UTC", parts);
    return text_inert(strf("%s (%s, %s)", run->id, run->command, date));
}

static void note_pruned(const struct objects *objects)
{
    AUTO_CLOSE int fd = open_exact(objects->dir, PRUNED, O_WRONLY | O_CREAT, 0600);
    (void)futimens(fd, NULL);
    unlinkat(objects->dir, GROWTH, 0);
}

bool history_is_due(const struct store *store)
{
    struct stat pruned, growth;
    if (fstatat(store->objects.dir, PRUNED, &pruned, 0) < 0) {
        note_pruned(&store->objects);
        return false;
    }
    return pruned.st_mtime < time(NULL) - DAY ||
           (fstatat(store->objects.dir, GROWTH, &growth, 0) == 0 &&
            growth.st_size > PRUNE_AFTER_BYTES >> 10);
}

/* Adds the objects that a snapshot needs. One that is missing or damaged needs none. */
static int keep_snapshot(struct store *store, struct oid id, struct oids *blobs, struct oids *trees)
{
    struct snapshot snapshot;
    struct oid copy;
    if (snapshot_load(store, id, &snapshot) < 0)
        return object_exists(&store->objects, id) ? -1 : 0;
    vec_push(blobs, id);
    vec_push(trees, snapshot.tree);
    vec_each (repo, &snapshot.repositories)
        vec_each (staged, &repo->copies)
            if (oid_parse(staged->value, &copy))
                vec_push(blobs, copy);
    return 0;
}

static struct oids reviewed_blobs(const struct store *store)
{
    struct strings names;
    struct oids blobs = {0};
    struct oid id;
    if (list_folder(store->objects.dir, COPY_LINKS, &names) == 0)
        vec_each (name, &names)
            if (oid_parse(read_link(store->objects.dir, strf(COPY_LINKS "/%s", *name)), &id))
                vec_push(&blobs, id);
    return blobs;
}

int history_prune(struct store *store, bool all)
{
    struct strings ids = history_ids(store);
    struct oids trees = {0}, blobs = reviewed_blobs(store);
    uint64_t bytes = 0, oldest = (uint64_t)time(NULL) - KEPT_DAYS * DAY;
    bool have_changes = false;
    for (size_t i = ids.count; i--;) {
        struct recorded_run run;
        if (history_load(store, ids.at[i], &run) < 0) {
            if (errno != EBADMSG)
                return -1; /* a later release wrote it, and any object may be in use */
            continue;
        }
        bool within = !all && run.started >= oldest && (!have_changes || bytes < KEPT_BYTES);
        if (!within && (run.ended || run.started < oldest - KEPT_DAYS * DAY)) {
            unlinkat(store->objects.dir, lock_name(run.id), 0);
            unlink(run_path(store, run.id));
            continue;
        }
        bytes += run.added;
        have_changes =
            have_changes || (run.ended && !run.rollback && !oid_equal(run.start, run.end));
        if (keep_snapshot(store, run.start, &blobs, &trees) < 0 ||
            (run.ended && keep_snapshot(store, run.end, &blobs, &trees) < 0))
            return -1;
    }
    if (!trees.count)
        unlinkat(store->objects.dir, STAT_CACHE, 0);
    struct cache cache = cache_load(&store->objects);
    vec_each (row, &cache)
        if (row->tree)
            vec_push(&trees, row->id);
    (void)remove_tree(store->objects.dir, GIT_ANSWERS);
    note_pruned(&store->objects);
    return objects_sweep(&store->objects, &blobs, &trees);
}

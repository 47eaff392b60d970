#include "sandbox/warden/state/job.h"

#include <errno.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/hash.h"
#include "policy/base/path.h"
#include "policy/state/stamp.h"
#include "sandbox/warden/state/item.h"

/* A pass that writes outdates its own stamps, so another follows it. */
enum { PASSES_MAX = 3 };

static const char marker[] =
    "This folder belongs to one workspace: claude-sandbox keeps it apart from other projects.\n"
    "Logins, preferences and this project's conversations are carried to the host. Other changes\n"
    "hold here until the user runs `claude-sandbox review --accept`. Leave this file in place.\n";

static int (*const handlers[])(struct item *item) = {
    [STATE_LOGIN] = sync_run_copy,      [STATE_MIRROR] = sync_run_copy,
    [STATE_SETTINGS] = sync_settings,   [STATE_SETUP] = sync_files,
    [STATE_CONVERSATIONS] = sync_files, [STATE_MEMORY] = sync_files,
    [STATE_HISTORY] = sync_history,
};

static struct item item_of(const struct job *job, const cJSON *spec)
{
    return (struct item){
        .job = job,
        .spec = spec,
        .kind = cJSON_GetObjectItem(spec, "kind")->valueint,
        .name = json_string(spec, "name"),
        .host = json_string(spec, "host"),
        .shown = json_string(spec, "shown"),
        .read_only = json_is_true(spec, "read_only"),
    };
}

static bool is_unwritable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (!(status.st_mode & 0222) || access(path, W_OK) < 0);
}

static int sync_item(const struct job *job, const cJSON *spec)
{
    struct item item;
    int result, passes = 0;
    do {
        item = item_of(job, spec);
        /* A file that the user cannot write, as in a Nix store, still has to come in. */
        item.read_only |= item.kind == STATE_SETTINGS && is_unwritable(item.host);
        stamp_list_add(&item.stamps, hash_text(json_string(spec, "request")), "");
        size_t empty = item.stamps.count;
        result = handlers[item.kind](&item);
        if (item.stamps.count == empty)
            item.stamps.count = 0;
    } while (++passes < PASSES_MAX && job->action <= STATE_SYNC && job->store &&
             (result < 0 ? errno == EAGAIN : item.wrote && item.stamps.count));
    if (result < 0 || !job->store || !item.stamps.count)
        return result;
    if (note_new_held(&item) < 0)
        return -1;
    return put_file(AT_FDCWD, record_path(job, item.name, STAMP_LIST), item.stamps.at,
                    item.stamps.count);
}

/* After a wipe the records would make every file look deleted on purpose. */
static int open_records(const struct job *job)
{
    const char *records = path_join(job->store, STATE_RECORDS);
    if (file_exists(job->inside, STATE_MARKER))
        return 0;
    if (remove_tree(AT_FDCWD, records) < 0)
        return -1;
    return put_file(job->inside, STATE_MARKER, marker, strlen(marker));
}

int state_job(const cJSON *input)
{
    struct job job = {
        .action = cJSON_GetObjectItem(input, "action")->valueint,
        .agent = json_string(input, "agent"),
        .workspace = json_string(input, "workspace"),
        .store = json_string(input, "store"),
        .lock = json_string(input, "lock"),
        .host_activity = json_string(input, "host_activity"),
        .inside_activity = json_string(input, "inside_activity"),
        .projects = json_strings(input, "projects"),
        .conversations = json_strings(input, "conversations"),
        .paths = json_strings(input, "paths"),
        .may_log_in = json_is_true(input, "may_log_in"),
        .inside = STATE_RUN_FD,
    };
    if (job.store) {
        chmod(inside_path(&job, ""), 0700);
        if ((job.inside = make_folders(AT_FDCWD, inside_path(&job, ""), 0700)) < 0)
            return -1;
    }
    /* Logins come first and need no records, so that no long copy delays one. */
    AUTO_CLOSE int lock = -1;
    for (const cJSON *spec = json_first(input, "items"); spec; spec = spec->next) {
        const struct item item = item_of(&job, spec);
        if (job.store && lock < 0 && !state_is_per_run(item.kind) &&
            ((lock = take_lock(path_join(job.store, "lock"))) < 0 || open_records(&job) < 0))
            return -1;
        if (sync_item(&job, spec) < 0)
            note(&job, "%s is not kept in step with the host: %s", item.shown, failure());
    }
    return 0;
}

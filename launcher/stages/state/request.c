#include "launcher/stages/state/request.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/whole.h"
#include "policy/credentials/plan.h"
#include "policy/credentials/secret.h"
#include "policy/plan/parts.h"
#include "policy/state/stamp.h"

static const char *lock_path(const struct plan *plan)
{
    return path_join(links_resolve(plan->links, plan->host->state_dir).path, "agents.lock");
}

static int create_once(const char *path, const char *content)
{
    return create_whole(AT_FDCWD, path, content, 0600) < 0 && errno != EEXIST ? -1 : 0;
}

int state_prepare(const struct plan *plan)
{
    const struct state_plan *state = plan->state;
    AUTO_CLOSE int root = make_folders(AT_FDCWD, state->root, 0700);
    if (root < 0)
        return -1;
    if (!state->items.count)
        return 0;
    AUTO_CLOSE int store = make_folders(AT_FDCWD, state->store, 0700);
    /* The warden is not shown the home, so it could not make a file there. */
    vec_each (item, &state->items)
        if (item->row->in_home && create_once(item->host, "{}\n") < 0)
            return -1;
    return store < 0 ? -1 : create_once(lock_path(plan), "");
}

/* All that decides what the warden does with an item, but for the files themselves. */
static const char *request_text(const struct plan *plan, const struct state_item *item)
{
    struct strings folders = state_project_folders(plan);
    return strf(CLAUDE_SANDBOX_VERSION "\n%s\n%d\n%s\n%s\n%s", item->host, item->read_only,
                strings_join(&item->only, "//"), strings_join(&item->skip, "//"),
                strings_join(&folders, "//"));
}

bool state_item_is_current(const struct plan *plan, const struct state_item *item)
{
    ARENA_SCOPE;
    return stamp_list_holds(stamp_record(plan->state->store, item->name, STAMP_LIST),
                            stamp_text(request_text(plan, item)));
}

static void add_list(cJSON *object, const char *key, const char *const *list)
{
    struct strings strings = strings_from(list);
    json_add_strings(object, key, &strings);
}

static void add_item(cJSON *items, const struct plan *plan, const struct state_item *item)
{
    const struct state_row *row = item->row;
    cJSON *spec = json_append_object(items), *keys = cJSON_AddArrayToObject(spec, "keys");
    cJSON_AddNumberToObject(spec, "kind", item->kind);
    cJSON_AddBoolToObject(spec, "read_only", item->read_only);
    json_add_string(spec, "name", item->name);
    json_add_string(spec, "host", item->host);
    json_add_string(spec, "shown", item->shown);
    json_add_string(spec, "request", request_text(plan, item));
    json_add_string(spec, "project_key", row->project_key);
    json_add_string(spec, "session_key", row->session_key);
    json_add_strings(spec, "only", &item->only);
    json_add_strings(spec, "skip", &item->skip);
    add_list(spec, "members", row->members);
    add_list(spec, "accounts", row->accounts);
    add_list(spec, "places", row->places);
    add_list(spec, "index_files", row->index_files);
    json_add_string(spec, "index_update", row->index_update);
    struct slots slots = state_slots(plan, item);
    slots_to_json(spec, &slots);
    for (const struct state_key_rule *rule = row->keys; rule && rule->patterns; rule++) {
        cJSON *one = json_append_object(keys);
        cJSON_AddNumberToObject(one, "class", rule->class);
        cJSON_AddNumberToObject(one, "shape", rule->shape);
        add_list(one, "patterns", rule->patterns);
    }
}

/* Where a symlink leads out of the state folder: that path, or the nearest folder to make it in. */
static void show_item(struct strings *paths, const struct plan *plan, const struct state_item *item)
{
    const char *path = item->host;
    if (path_within(path, plan->state->root))
        return;
    while (!file_exists(AT_FDCWD, path))
        path = path_parent(path);
    if (path == item->host || !folder_objection(plan, path))
        strings_add_once(paths, path);
}

int state_request_start(struct warden *warden, const struct state_request *request)
{
    ARENA_SCOPE;
    const struct plan *plan = request->plan;
    const struct state_plan *state = plan->state;
    const struct agent *agent = plan->request.agent;
    const char *files = path_join(state->store, STATE_FILES);
    const char *activity = path_join(state->folder, agent->table->activity);
    struct strings projects = state_project_folders(plan), conversations = {0};
    for (const struct state_row *row = agent->table->rows; row->name; row++)
        if (row->kind == STATE_CONVERSATIONS && row->places)
            vec_push(&conversations, row->name);

    AUTO_JSON cJSON *input = cJSON_CreateObject();
    cJSON_AddNumberToObject(input, "action", request->action);
    json_add_string(input, "agent", agent->name);
    json_add_string(input, "workspace", plan->workspace);
    json_add_string(input, "store", request->trial ? NULL : state->store);
    json_add_string(input, "lock", lock_path(plan));
    json_add_string(input, "host_activity", path_clean(strf("%s/%s", state->root, activity)));
    json_add_string(input, "inside_activity", path_clean(strf("%s/%s", files, activity)));
    json_add_strings(input, "projects", &projects);
    json_add_strings(input, "conversations", &conversations);
    json_add_strings(input, "paths", &request->paths);
    cJSON_AddBoolToObject(input, "may_log_in", plan->keeper->filters->may_log_in);

    struct warden_job job = {"state", input, .lock = request->run_folder};
    struct strings *host = request->trial ? &job.read : &job.write;
    cJSON *items = cJSON_AddArrayToObject(input, "items");
    vec_push(host, state->root);
    for (int per_run = 1; per_run >= 0; per_run--) {
        vec_each (item, &request->items) {
            if (state_is_per_run(item->kind) == per_run) {
                add_item(items, plan, item);
                show_item(host, plan, item);
            }
        }
    }
    if (!request->trial) {
        vec_push(&job.write, state->store);
        vec_push(&job.write, lock_path(plan));
        vec_push(&job.hostile, files);
    }
    return warden_start(warden, &job);
}

int state_serve_logins(struct warden *warden, const struct plan *plan)
{
    const struct state_plan *state = plan->state;
    const char *refresh_lock = path_join(path_parent(lock_path(plan)), "refresh.lock");
    AUTO_JSON cJSON *input = cJSON_CreateObject();
    json_add_string(input, "store", state->store);
    json_add_string(input, "lock", lock_path(plan));
    json_add_string(input, "refresh_lock", refresh_lock);
    struct warden_job job = {
        "logins", input, .seconds = -1,
        .write = strings_from(LIST(state->root, state->store, lock_path(plan), refresh_lock))};
    cJSON *items = cJSON_AddArrayToObject(input, "items");
    vec_each (item, &state->items) {
        if (!state_slots(plan, item).count)
            continue;
        add_item(items, plan, item);
        /* This warden lasts, and a file that is shown by itself would go stale at a rename. */
        struct state_item folder = {.host = path_parent(item->host)};
        bool whole = item->kind == STATE_LOGIN && !folder_objection(plan, folder.host);
        show_item(&job.write, plan, whole ? &folder : item);
    }
    int ends[2];
    if (create_once(refresh_lock, "") < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make a socket for the keeper");
    AUTO_CLOSE int keepers = ends[0], wardens = ends[1];
    job.lock = wardens;
    return warden_start(warden, &job) < 0 ? -1 : take_fd(&keepers);
}

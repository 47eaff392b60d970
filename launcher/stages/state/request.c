#include "launcher/stages/state/request.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/hash.h"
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

struct state_watched state_item_watched(const struct plan *plan, const struct state_item *item)
{
    const char *store = plan->state->store;
    return (struct state_watched){item->host,
                                  path_join(path_join(store, STATE_FILES), item->name),
                                  stamp_record(store, item->name, STAMP_LIST),
                                  {item->kind, item->row->session_key,
                                   hash_text(request_text(plan, item)), .host = item->stamp}};
}

static void add_list(cJSON *object, const char *key, const char *const *list)
{
    struct strings strings = strings_from(list);
    json_add_strings(object, key, &strings);
}

static cJSON *item_spec(const struct plan *plan, const struct state_item *item)
{
    const struct state_row *row = item->row;
    cJSON *spec = cJSON_CreateObject(), *keys = cJSON_AddArrayToObject(spec, "keys");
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
    return spec;
}

static struct state_part part_at(const struct plan *plan, const char *host)
{
    if (path_within(host, plan->state->root))
        return (struct state_part){0};
    struct state_part part = {.host = host, .showable = strings_from(LIST(host))};
    for (const char *path = host; !str_eq(path = path_parent(path), "/");)
        if (!folder_objection(plan, path))
            vec_push(&part.showable, path);
    return part;
}

/* Where a symlink leads out of the state folder: that path, or the nearest folder to make it in. */
static void show_part(struct strings *paths, const struct state_part *part)
{
    const char *path = part->host;
    while (path && !file_exists(AT_FDCWD, path))
        path = path_parent(path);
    if (path && strings_has(&part->showable, path))
        strings_add_once(paths, path);
}

struct state_request state_request_new(const struct plan *plan, const struct state_items *items,
                                       int run_folder, bool trial)
{
    const struct state_plan *state = plan->state;
    const struct agent *agent = plan->request.agent;
    const char *files = path_join(state->store, STATE_FILES);
    const char *activity = path_join(state->folder, agent->table->activity);
    struct strings projects = state_project_folders(plan), conversations = {0};
    for (const struct state_row *row = agent->table->rows; row->name; row++)
        if (row->kind == STATE_CONVERSATIONS && row->places)
            vec_push(&conversations, row->name);

    cJSON *input = cJSON_CreateObject();
    json_add_string(input, "agent", agent->name);
    json_add_string(input, "workspace", plan->workspace);
    json_add_string(input, "store", trial ? NULL : state->store);
    json_add_string(input, "lock", lock_path(plan));
    json_add_string(input, "host_activity", path_clean(strf("%s/%s", state->root, activity)));
    json_add_string(input, "inside_activity", path_clean(strf("%s/%s", files, activity)));
    json_add_strings(input, "projects", &projects);
    json_add_strings(input, "conversations", &conversations);
    cJSON_AddBoolToObject(input, "may_log_in", plan->keeper->filters->may_log_in);

    struct state_request request = {input, {"state", .lock = run_folder}, .trial = trial};
    vec_push(trial ? &request.job.read : &request.job.write, state->root);
    if (!trial) {
        vec_push(&request.job.write, state->store);
        vec_push(&request.job.write, lock_path(plan));
        vec_push(&request.job.hostile, files);
    }
    vec_each (item, items) {
        struct state_part part = part_at(plan, item->host);
        part.spec = item_spec(plan, item);
        part.per_run = state_is_per_run(item->kind);
        vec_push(&request.parts, part);
    }
    return request;
}

void state_request_free(struct state_request *request)
{
    cJSON_Delete(request->input);
    vec_each (part, &request->parts)
        cJSON_Delete(part->spec);
}

int state_request_start(struct warden *warden, const struct state_request *request,
                        enum state_action action, const bool *chosen)
{
    ARENA_SCOPE;
    AUTO_JSON cJSON *input = cJSON_Duplicate(request->input, true);
    struct warden_job job = request->job;
    struct strings *host = request->trial ? &job.read : &job.write;
    *host = strings_from(host->at);
    job.input = input;
    cJSON_AddNumberToObject(input, "action", action);
    cJSON *items = cJSON_AddArrayToObject(input, "items");
    for (int per_run = 1; per_run >= 0; per_run--) {
        vec_each (part, &request->parts) {
            if (part->per_run == per_run && (!chosen || chosen[part - request->parts.at])) {
                cJSON_AddItemReferenceToArray(items, part->spec);
                show_part(host, part);
            }
        }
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
        cJSON_AddItemToArray(items, item_spec(plan, item));
        /* This warden lasts, and a file that is shown by itself would go stale at a rename. */
        const char *folder = path_parent(item->host);
        bool whole = item->kind == STATE_LOGIN && !folder_objection(plan, folder);
        struct state_part part = part_at(plan, whole ? folder : item->host);
        show_part(&job.write, &part);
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

#include "verify/openings.h"

#include "policy/base/path.h"
#include "policy/git/tokens.h"
#include "policy/keys.h"
#include "policy/places.h"
#include "verify/exposure.h"

static const struct {
    const char *name, *words;
} costs[] = {
    [COST_NONE] = {"none", "harmless"},
    [COST_CREDENTIALS] = {"credentials", "may expose credentials"},
    [COST_CODE] = {"code", "may give the host code to run"},
    [COST_NETWORK] = {"network", "opens the network"},
    [COST_SOCKET] = {"socket", "opens a socket"},
    [COST_UNKNOWN] = {"unknown", "not known to be harmless"},
};

/* What a launch from the same folder would show without any setting. */
static const char *own_folder(const struct subject *subject)
{
    return subject_settings(subject, KEY_WORKSPACE_ROOT).count ? subject->cwd : subject->workspace;
}

static struct exposure judge_read(const struct subject *subject, const char *path)
{
    return exposure_of(subject, path, false, own_folder(subject));
}

static struct exposure judge_write(const struct subject *subject, const char *path)
{
    return exposure_of(subject, path, true, own_folder(subject));
}

#define USED_NOT_READ "it cannot be read, but it can be used at its hosts during a run"

static bool has_stand_in(const struct subject *subject, const char *name)
{
    for (const cJSON *item = json_first(subject->plan, "stand_ins"); item; item = item->next)
        if (str_eq(json_string(item, "variable"), name))
            return true;
    return false;
}

/* An unset variable is judged too: a CI system gives each step its own secrets. */
static struct exposure judge_variable(const struct subject *subject, const char *name)
{
    const char *const *harmless =
        LIST("CC", "CXX", "*FLAGS", "DEBUG", "*_DEBUG", "*_LOG", "*LOG_LEVEL", "*_BACKTRACE",
             "NODE_ENV", "APP_ENV", "RAILS_ENV", "MIX_ENV", "*_JOBS", "*_THREADS", "*_VERSION",
             "*_REGION", "*_COLOR", "TMPDIR", "*_DIR", "*_HOME", "PYTHON*", "GOOS", "GOARCH");
    const char *value = env_get(&subject->env, name);
    if (strchr(name, '*'))
        return (struct exposure){COST_CREDENTIALS, "every variable with that prefix enters"};
    if (has_stand_in(subject, name))
        return (struct exposure){COST_CREDENTIALS, USED_NOT_READ};
    if (name_is_secret(name) || !str_matches_any(name, harmless, 0) ||
        (value && strchr(value, '@')))
        return (struct exposure){COST_CREDENTIALS, "the variable's value can be read"};
    return (struct exposure){COST_NONE, "a setting for tools can be read"};
}

static struct exposure judge_device(const struct subject *subject, const char *path)
{
    (void)subject;
    if (str_matches_any(path,
                        LIST("/dev/dri/*", "/dev/nvidia*", "/dev/kfd", "/dev/dxg", "/dev/kvm"), 0))
        return (struct exposure){COST_NONE, "only that driver's bugs are within reach"};
    return (struct exposure){COST_UNKNOWN, "all that the device holds or controls"};
}

#define LOOPBACK_SERVICE "all that the service on the host's loopback can do"

/* A key without a row counts as an opening of unknown cost. */
static const struct key_rule {
    bool narrows;                 /* no value of it widens the default plan */
    const char *const *unchanged; /* the values that do not */
    struct exposure exposure;
    struct exposure (*judge)(const struct subject *subject, const char *value);
} key_rules[KEY_COUNT] = {
    [KEY_WORKSPACE_ROOT] = {.judge = judge_write},
    [KEY_ALLOW_WRITE] = {.judge = judge_write},
    [KEY_ALLOW_READ] = {.judge = judge_read},
    [KEY_ALLOW_SOCKET] = {.exposure = {COST_SOCKET, "all that the service behind it can do"}},
    [KEY_ALLOW_DEVICE] = {.judge = judge_device},
    [KEY_GPU] = {.exposure = {COST_NONE, "only the GPU driver's bugs are within reach"}},
    [KEY_PASS_ENV] = {.judge = judge_variable},
    [KEY_SECRET] = {.exposure = {COST_CREDENTIALS, USED_NOT_READ}},
    [KEY_SSH_AGENT] = {.exposure = {COST_CREDENTIALS, "a login wherever your ssh keys work"}},
    [KEY_FORGE] = {.unchanged = LIST("own"),
                   .exposure = {COST_CREDENTIALS, "your own gh and glab tokens can be read"}},
    [KEY_GIT] = {.unchanged = LIST("private", "read-only"),
                 .exposure = {COST_CODE, "it writes the git folder that the host's git obeys"}},
    [KEY_AGENT_STATE] = {.unchanged = LIST("workspace"),
                         .exposure = {COST_CODE, "a planted hook runs in every project, and every "
                                                 "project's conversations can be read"}},
    [KEY_IDE] = {.exposure = {COST_NETWORK, "all that the editor's extension offers"}},
    [KEY_EGRESS_JAIL] = {.unchanged = LIST("1"),
                         .exposure = {COST_NETWORK,
                                      "the LAN, the host's loopback and its abstract sockets"}},
    [KEY_ALLOW_IP] = {.exposure = {COST_NETWORK, "all that the services there can do"}},
    [KEY_LOCAL_PORT] = {.exposure = {COST_NETWORK, LOOPBACK_SERVICE}},
    [KEY_LOCAL_MODEL_PORT] = {.exposure = {COST_NETWORK, LOOPBACK_SERVICE}},
    [KEY_CALLBACK_PORT] = {.exposure = {COST_NETWORK, "it answers on the host's loopback"}},
    [KEY_PUBLISH_PORT] = {.exposure = {COST_NETWORK, "it answers on the host's loopback"}},
    [KEY_OPEN_URLS] = {.exposure = {COST_NETWORK,
                                    "it opens pages in your browser, with your logins"}},
    [KEY_PASTE_IMAGES] = {.narrows = true},
    [KEY_TELL_AGENT] = {.narrows = true},
    [KEY_NESTED_NAMESPACES] = {.exposure = {COST_CODE, "guarded paths can be renamed, and more of "
                                                       "the kernel is within reach"}},
    [KEY_HIDE] = {.narrows = true},
    [KEY_PROTECT] = {.narrows = true},
    [KEY_NO_FORGE] = {.narrows = true},
    [KEY_SNAPSHOT] = {.narrows = true},
    [KEY_EGRESS] = {.narrows = true},
    [KEY_ALLOW_DOMAIN] = {.narrows = true},
    [KEY_DENY_DOMAIN] = {.narrows = true},
    [KEY_LIMIT_PROCESSES] = {.narrows = true},
    [KEY_LIMIT_MEMORY] = {.narrows = true},
    [KEY_LIMIT_TMP] = {.narrows = true},
    [KEY_CREDENTIALS] = {.narrows = true},
    [KEY_ALLOW_REQUEST] = {.narrows = true},
    [KEY_ALLOW_PUSH] = {.narrows = true},
    [KEY_LOCK] = {.narrows = true},
};

/* Openings that no key makes; the first part of their ids. */
#define FOUND_SOCKET "socket"
#define UNSEARCHED "unsearched"
#define FORGE_TOKENS "forge-tokens"
#define ENDPOINT "endpoint"
#define PROXY "proxy"

static void add(struct findings *openings, const char *id, const char *origin,
                struct exposure exposure)
{
    vec_push(
        openings,
        (struct finding){.id = id,
                         .name = costs[exposure.cost].name,
                         .status = exposure.cost == COST_NONE ? STATUS_LISTED : STATUS_INCONCLUSIVE,
                         .evidence = strf("%s: %s", costs[exposure.cost].words, exposure.detail),
                         .origin = origin ? strf("%s", origin) : NULL});
}

static const char *setting_id(enum key key, const char *value)
{
    if (str_eq(key_specs[key].bare, "1"))
        value = str_eq(value, "1") ? "on" : "off";
    return strf("%s=%s", key_specs[key].name, value);
}

static bool is_in_effect(const struct subject *subject, enum key key, const struct setting *setting)
{
    const struct key_rule *rule = &key_rules[key];
    if (rule->narrows || str_eq(setting->origin, CANARY_ORIGIN) ||
        (key == KEY_FORGE && subject_set_to(subject, KEY_NO_FORGE, "1")))
        return false;
    return !str_among(setting->value, rule->unchanged ? rule->unchanged : LIST("0"));
}

static void add_settings(struct findings *openings, const struct subject *subject, enum key key)
{
    const struct key_rule *rule = &key_rules[key];
    struct settings all = subject_settings(subject, key);
    vec_each (setting, &all) {
        bool overridden = key_specs[key].shape == SHAPE_SCALAR && setting != &all.at[all.count - 1];
        if (overridden || !is_in_effect(subject, key, setting))
            continue;
        struct exposure exposure =
            rule->judge ? rule->judge(subject, setting->value) : rule->exposure;
        if (key == KEY_FORGE && subject_set_to(subject, KEY_CREDENTIALS, "outside"))
            exposure.detail = USED_NOT_READ;
        add(openings, setting_id(key, setting->value), setting->origin,
            exposure.detail ? exposure : (struct exposure){COST_UNKNOWN, "see its key's manual"});
    }
}

/* The ORIGIN of a row whose why is "KEY (ORIGIN)", or null. */
static const char *origin_of(const struct mount *row)
{
    const char *start = str_after(row->why, "allow-") ? strchr(row->why, '(') : NULL;
    return start ? str_slice(start + 1, strlen(start) - strlen("()")) : NULL;
}

static void add_sockets(struct findings *openings, const struct subject *subject)
{
    struct socket_search sockets = exposure_sockets(subject);
    vec_each (path, &sockets.found) {
        const struct mount *row = subject_base_row(subject, *path);
        /* One that a setting names is on the list already. */
        if (row && !str_eq(row->path, *path))
            add(openings, strf(FOUND_SOCKET "=%s", *path), origin_of(row),
                (struct exposure){COST_SOCKET, strf("it lies in the shown folder %s; remove it or "
                                                    "give it a hide line",
                                                    row->path)});
    }
    vec_each (path, &sockets.unsearched)
        add(openings, strf(UNSEARCHED "=%s", *path), origin_of(subject_base_row(subject, *path)),
            (struct exposure){COST_UNKNOWN, "it is too large to search for sockets"});
}

static void add_network(struct findings *openings, const struct subject *subject)
{
    const cJSON *network = cJSON_GetObjectItem(subject->plan, "network");
    for (const cJSON *item = json_first(network, "endpoints"); item; item = item->next) {
        bool internal = json_is_true(item, "internal");
        add(openings, strf(ENDPOINT "=%s", json_string(item, "target")),
            strf("$%s", json_string(item, "variable")),
            internal ? (struct exposure){COST_NETWORK, "all that the service there can do"}
                     : (struct exposure){COST_NONE, "the agent's model API is reachable"});
    }
    if (json_is_true(network, "proxy_resolves_unchecked"))
        add(openings, strf(PROXY "=%s", json_string(network, "proxy")), NULL,
            (struct exposure){COST_NONE, "the proxy decides about names that only it can resolve"});
}

/* State that lies in a writable folder, such as the workspace, is shared without any setting. */
static void add_shared_state(struct findings *openings, const struct subject *subject)
{
    if (subject_set_to(subject, KEY_AGENT_STATE, "shared"))
        return;
    vec_each (row, &subject->rows) {
        if (row->kind == MOUNT_WRITE && str_eq(row->source, row->path) &&
            str_ends(row->why, "'s state")) {
            add(openings, setting_id(KEY_AGENT_STATE, "shared"), NULL,
                key_rules[KEY_AGENT_STATE].exposure);
            return;
        }
    }
}

struct findings openings_list(const struct subject *subject)
{
    struct findings openings = {0};
    if (!subject->workspace)
        return openings;
    for (enum key key = 0; key < KEY_COUNT; key++)
        add_settings(&openings, subject, key);
    if (subject_row(subject, INSIDE_TOKENS) && !subject_set_to(subject, KEY_FORGE, "host"))
        add(&openings, FORGE_TOKENS "=on", path_join(subject->home, USER_STATE_DIR "/" TOKENS_FILE),
            (struct exposure){COST_CREDENTIALS,
                              subject_set_to(subject, KEY_CREDENTIALS, "outside")
                                  ? USED_NOT_READ
                                  : "the tokens that you stored for it can be read"});
    add_shared_state(&openings, subject);
    add_network(&openings, subject);
    add_sockets(&openings, subject);
    return openings;
}

const char *opening_id(const char *typed, const char *home)
{
    size_t length = strcspn(typed, "=");
    const char *name = str_trim(str_slice(typed, length));
    const char *value = expand_home(str_trim(typed + length + 1), home);
    if (str_among(name, LIST(FOUND_SOCKET, UNSEARCHED, FORGE_TOKENS, ENDPOINT, PROXY)))
        return strf("%s=%s", name, value);
    int key = key_find(name);
    value = key < 0 ? NULL : key_clean(key, value);
    return value ? setting_id((enum key)key, value) : NULL;
}

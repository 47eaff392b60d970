#include "policy/config.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

#include "policy/agent_defined.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/environment.h"
#include "policy/keys.h"
#include "policy/links.h"
#include "policy/places.h"
#include "policy/typed.h"

enum { FILE_MAX = 4 << 20 };

struct config_file {
    const char *path;
    struct typed_lines lines;
    struct agent_definitions defined;
};
struct config_files VEC(struct config_file);

/* The administrator's files. They are read once, so that the agents and the settings agree. */
static struct config_files system_files;
static bool system_files_read;

struct layer {
    struct config *config;
    const struct config_scope *scope;
    bool administrator;
    bool applies;                     /* the current section does */
    const char *agent;                /* the current section's, or null */
    struct agent_definitions defined; /* by this file */
    const char *locks[KEY_COUNT];
};

/* A lock would mean nothing if the key that overrides it stayed free. A row may build on the
 * rows before it. */
static const struct {
    enum key locked, also;
} implied_locks[] = {
    {KEY_ALLOW_DOMAIN, KEY_EGRESS},
    {KEY_ALLOW_DOMAIN, KEY_ALLOW_IP},
    {KEY_EGRESS, KEY_EGRESS_JAIL},
    {KEY_ALLOW_IP, KEY_EGRESS_JAIL},
    {KEY_DENY_DOMAIN, KEY_EGRESS_JAIL},
    {KEY_CALLBACK_PORT, KEY_EGRESS_JAIL},
    {KEY_LOCAL_PORT, KEY_EGRESS_JAIL},
    {KEY_LOCAL_PORT, KEY_LOCAL_MODEL_PORT},
    {KEY_LOCAL_PORT, KEY_IDE},
    {KEY_ALLOW_SOCKET, KEY_EGRESS_JAIL},
    {KEY_ALLOW_SOCKET, KEY_SSH_AGENT},
    {KEY_ALLOW_SOCKET, KEY_ALLOW_READ},
    {KEY_ALLOW_READ, KEY_ALLOW_WRITE},
    {KEY_ALLOW_WRITE, KEY_WORKSPACE_ROOT},
    {KEY_HIDE, KEY_NESTED_NAMESPACES},
    {KEY_PROTECT, KEY_NESTED_NAMESPACES},
    {KEY_GPU, KEY_ALLOW_DEVICE},
    {KEY_ALLOW_DEVICE, KEY_GPU},
    {KEY_CALLBACK_PORT, KEY_PUBLISH_PORT},
    {KEY_PUBLISH_PORT, KEY_CALLBACK_PORT},
    {KEY_PUBLISH_PORT, KEY_EGRESS_JAIL},
    {KEY_EGRESS, KEY_OPEN_URLS},
    {KEY_DENY_DOMAIN, KEY_OPEN_URLS},
    {KEY_ALLOW_IP, KEY_OPEN_URLS},
    {KEY_LOCAL_PORT, KEY_OPEN_URLS},
    {KEY_PASS_ENV, KEY_SECRET},
};

/* The user's home in the account database, if the administrator's ~ means another: the user chooses
 * $HOME. */
static const char *other_home(const struct layer *layer)
{
    const struct host *host = layer->scope->host;
    if (!layer->administrator || !host || !host->passwd_line)
        return NULL;
    struct strings fields = str_split(host->passwd_line, ":");
    const char *home =
        canonical_path(fields.at[fields.count - (str_ends(host->passwd_line, ":") ? 1 : 2)]);
    return str_eq(home, host->home) || str_eq(home, "/") ? NULL : home;
}

static int store(struct layer *layer, enum key key, const char *text, const char *origin)
{
    const struct key_spec *spec = &key_specs[key];
    struct config *config = layer->config;
    const char *value =
        key_clean(key, spec->expands_home ? expand_home(text, layer->scope->home) : text);
    if (!value)
        return fail("%s: %s: %s", origin, spec->name, failure());
    if (key == KEY_LOCK && !layer->administrator)
        return fail("%s: lock works only in a file under /etc", origin);
    if (!layer->applies)
        return 0;

    if (config->locked_at[key]) {
        if (spec->shape != SHAPE_SCALAR || !str_eq(value, config_effective(config, key)))
            vec_push(&config->notices, strf("%s: %s = %s is ignored: the key is locked at %s",
                                            origin, spec->name, value, config->locked_at[key]));
    } else if (key == KEY_PASS_ENV && env_reserved(value)) {
        vec_push(&config->notices,
                 strf("%s: pass-env = %s is ignored: that variable is reserved", origin, value));
    } else {
        vec_push(&config->of[key], (struct setting){value, origin});
        const char *home =
            (key == KEY_HIDE || key == KEY_PROTECT) && text[0] == '~' ? other_home(layer) : NULL;
        if (home)
            vec_push(&config->of[key],
                     (struct setting){path_clean(expand_home(text, home)), origin});
        int locked = key == KEY_LOCK ? key_find(value) : -1;
        if (locked >= 0)
            layer->locks[locked] = origin;
    }
    return 0;
}

/* Read as one path, it would name nothing, and a hide would lapse in silence. */
static bool looks_like_a_list(const char *text)
{
    if ((text[0] == '[' && str_ends(text, "]")) || (strchr(text, '*') && strpbrk(text, ",; \t")))
        return true;
    for (const char *gap = text; (gap = strpbrk(gap, ",;: \t")); gap++) {
        bool path_follows = gap[1] && strchr("/~.", gap[1]);
        if (path_follows || (strchr(",;", *gap) && (!gap[1] || gap[1] == ' ')))
            return true;
    }
    return false;
}

/* A null text is a bare key. */
static int assign(struct layer *layer, enum key key, const char *text, const char *origin)
{
    const struct key_spec *spec = &key_specs[key];
    if (!text && !(text = spec->bare))
        return fail("%s: %s needs a value, as in '%s = VALUE'", origin, spec->name, spec->name);
    if (spec->shape == SHAPE_PATHS && typed_unquote(text) == text && looks_like_a_list(text) &&
        !file_exists(AT_FDCWD, expand_home(text, layer->scope->home)))
        return fail("%s: %s: give each path a line of its own, or put this one in quotes", origin,
                    spec->name);
    text = typed_unquote(text);
    if (spec->shape == SHAPE_WORDS) {
        struct strings words = str_split(text, ", \t");
        vec_each (word, &words)
            if (store(layer, key, typed_unquote(*word), origin) < 0)
                return -1;
        return 0;
    }
    /* An empty path adds nothing, as in DiamondLightSource/claude-sandbox. */
    return !*text && spec->expands_home ? 0 : store(layer, key, text, origin);
}

static int enter_workspace(struct layer *layer, const char *name, const char *origin)
{
    const struct config_scope *scope = layer->scope;
    const char *path = key_clean(KEY_WORKSPACE_ROOT, expand_home(name, scope->home));
    if (!path)
        return fail("%s: [workspace]: %s", origin, failure());
    if (strchr(path, '*') && !file_exists(AT_FDCWD, path))
        return fail("%s: [workspace] takes no wildcard; a folder covers all below it", origin);
    layer->applies = scope->cwd && path_within(scope->cwd, path);
    const char *real = layer->applies || !scope->cwd ? NULL : canonical_path(path);
    if (!real || !path_within(scope->cwd, real))
        return 0;

    struct links links = {0};
    if (scope->host && links_load(&links, scope->host) < 0)
        return -1;
    const char *suspect = links_resolve(&links, path).suspect;
    if (suspect)
        return fail("%s: a sandbox may have made the symlink %s; name the workspace's real path",
                    origin, suspect);
    layer->applies = true;
    return 0;
}

/* The name in a line "[KIND NAME]"; null for another kind. */
static const char *section_name(const char *line, const char *kind)
{
    const char *inner = str_ends(line, "]") ? str_trim(str_slice(line + 1, strlen(line) - 2)) : "";
    size_t length = strcspn(inner, " \t");
    return strcasecmp(str_slice(inner, length), kind) ? NULL
                                                      : typed_unquote(str_trim(inner + length));
}

const char *config_section_agent(const char *line)
{
    const char *name = section_name(line, "agent");
    return name ? key_lower(name) : NULL;
}

static int enter_section(struct layer *layer, const struct typed_line *line)
{
    const char *name = section_name(line->text, "workspace");
    layer->agent = config_section_agent(line->text);
    if (name) {
        if (enter_workspace(layer, name, line->origin) < 0)
            return -1;
        const char *home = name[0] == '~' && !layer->applies ? other_home(layer) : NULL;
        return home ? enter_workspace(layer, expand_home(name, home), line->origin) : 0;
    }
    if (!layer->agent)
        return fail("%s: a section is [agent NAME] or [workspace PATH]", line->origin);
    layer->applies = str_eq(layer->agent, layer->scope->agent);
    vec_each (defined, &layer->defined)
        if (str_eq(defined->name, layer->agent))
            return 0;
    return agent_find(layer->agent) ? 0 : fail("%s: %s", line->origin, failure());
}

/* agent_definitions_read has checked the value. */
static int place_definition(struct layer *layer, const char *key, const char *origin)
{
    if (!layer->agent || !layer->administrator)
        return fail(
            "%s: %s defines an agent, and works only under [agent NAME] in a file under /etc",
            origin, key);
    /* Not an error: a later release may build in an agent that was defined. */
    if (agent_is_built_in(layer->agent) && layer->applies)
        vec_push(&layer->config->notices,
                 strf("%s: %s is ignored: %s is built in", origin, key, layer->agent));
    return 0;
}

static int read_line(struct layer *layer, const struct typed_line *line)
{
    if (line->text[0] == '[')
        return enter_section(layer, line);
    if (line->text[0] == ';' || str_after(line->text, "//"))
        return fail("%s: a comment starts with #", line->origin);
    size_t length = strcspn(line->text, "=: \t");
    const char *name = str_slice(line->text, length);
    int key = key_find(name);
    if (key < 0 && agent_key_defines(name))
        return place_definition(layer, name, line->origin);
    if (key < 0)
        return fail("%s: %s", line->origin, failure());
    const char *rest = str_trim(line->text + length);
    if (*rest && *rest != '=')
        return fail("%s: expected '=' after %s", line->origin, key_specs[key].name);
    return assign(layer, (enum key)key, *rest ? str_trim(rest + 1) : NULL, line->origin);
}

static int parse_file(struct config_file *file, const char *name, const char *text, size_t size,
                      bool administrator)
{
    *file = (struct config_file){.path = name};
    if (typed_lines(name, text, size, &file->lines) < 0)
        return -1;
    return administrator ? agent_definitions_read(&file->lines, &file->defined) : 0;
}

static int apply_file(struct config *config, const struct config_scope *scope,
                      const struct config_file *file, bool administrator)
{
    struct layer layer = {config, scope, administrator, .applies = true, .defined = file->defined};
    vec_each (line, &file->lines)
        if (read_line(&layer, line) < 0)
            return -1;

    /* A lock starts with the next layer, so its place in the file does not matter. */
    array_each (implied, implied_locks)
        if (!layer.locks[implied->also])
            layer.locks[implied->also] = layer.locks[implied->locked];
    for (int key = 0; key < KEY_COUNT; key++)
        if (!config->locked_at[key])
            config->locked_at[key] = layer.locks[key];
    return 0;
}

int config_read_text(struct config *config, const struct config_scope *scope, const char *name,
                     const char *text, size_t size, bool administrator)
{
    struct config_file file;
    return parse_file(&file, name, text, size, administrator) < 0
               ? -1
               : apply_file(config, scope, &file, administrator);
}

static int read_config_file(struct config_file *file, const char *path, bool administrator)
{
    size_t size;
    const char *text = read_file(AT_FDCWD, path, FILE_MAX, &size);
    return text ? parse_file(file, path, text, size, administrator) : -1;
}

static int add_layer(struct config *config, const struct config_scope *scope,
                     const struct config_file *file, bool administrator)
{
    vec_push(&config->files, file->path);
    return apply_file(config, scope, file, administrator);
}

/* Behind a dangling link a file is not simply missing: its restrictions would lapse in silence. */
static int check_missing(const char *path)
{
    while (!file_exists(AT_FDCWD, path) && !str_eq(path, "/"))
        path = path_parent(path);
    if (access(path, F_OK) < 0)
        return fail_errno("cannot follow the symlink %s to the configuration", path);
    return 0;
}

static int add_if_present(struct strings *files, const char *path)
{
    if (!file_exists(AT_FDCWD, path) && (errno == ENOENT || errno == ENOTDIR))
        return check_missing(path);
    vec_push(files, path);
    return 0;
}

static int list_system_files(struct strings *files)
{
    struct strings names;
    if (add_if_present(files, SYSTEM_CONFIG) < 0 ||
        (list_folder(AT_FDCWD, SYSTEM_CONFIG_DIR, &names) < 0 &&
         (errno != ENOENT || check_missing(SYSTEM_CONFIG_DIR) < 0)))
        return -1;
    vec_each (name, &names)
        if (str_ends(*name, ".conf") && **name != '.')
            vec_push(files, path_join(SYSTEM_CONFIG_DIR, *name));
    return 0;
}

int config_load_agents(void)
{
    struct strings paths = {0};
    struct config_files files = {0};
    if (system_files_read)
        return 0;
    if (list_system_files(&paths) < 0)
        return -1;
    vec_each (path, &paths) {
        struct config_file file;
        if (read_config_file(&file, *path, true) < 0)
            return -1;
        vec_each (row, &file.defined)
            if (agent_add(row) < 0)
                return -1;
        vec_push(&files, file);
    }
    system_files = files;
    system_files_read = true;
    return 0;
}

int config_load_system(struct config *config, const struct config_scope *scope)
{
    *config = (struct config){0};
    if (config_load_agents() < 0)
        return -1;
    vec_each (file, &system_files)
        if (add_layer(config, scope, file, true) < 0)
            return -1;
    return 0;
}

static int read_variable(struct layer *layer, const char *entry)
{
    /* DiamondLightSource/claude-sandbox exports these, and they are no settings. */
    static const char *const foreign[] = {"AGENT", "CONTEXT", "GITCONFIG_PATH", "VERSION"};
    const char *rest = str_after(entry, "CLAUDE_SANDBOX_");
    const char *equals = rest ? strchr(rest, '=') : NULL;
    if (!equals || !equals[1])
        return 0;
    const char *name = str_slice(rest, (size_t)(equals - rest));
    array_each (known, foreign)
        if (str_eq(name, *known))
            return 0;

    const char *origin = strf("$CLAUDE_SANDBOX_%s", name);
    int key = key_find(name);
    if (key < 0)
        return fail("%s: %s", origin, failure());
    struct strings lines = str_split(equals + 1, "\r\n");
    vec_each (line, &lines)
        if (assign(layer, (enum key)key, str_trim(*line), origin) < 0)
            return -1;
    return 0;
}

/* The administrator's [workspace] sections go by `start`, the user's by the working folder. */
static int load_layers(struct config *config, const struct host *host, const char *agent,
                       const char *start)
{
    struct config_scope scope = {host->home, agent, host->cwd, host};
    struct strings own = {0};
    struct config_file file;
    if (config_load_system(config, &(struct config_scope){host->home, agent, start, host}) < 0 ||
        add_if_present(&own, path_join(host->config_dir, "config")) < 0 ||
        (own.count && (read_config_file(&file, own.at[0], false) < 0 ||
                       add_layer(config, &scope, &file, false) < 0)))
        return -1;
    struct layer layer = {config, &scope, .applies = true};
    vec_each (entry, &host->env)
        if (read_variable(&layer, *entry) < 0)
            return -1;
    return 0;
}

int config_load(struct config *config, const struct host *host, const char *agent)
{
    if (load_layers(config, host, agent, host->cwd) < 0)
        return -1;
    /* From outside the user's workspace-root, the launch starts in that folder. */
    const struct setting *root = config_last(config, KEY_WORKSPACE_ROOT);
    const char *start =
        root && !str_after(root->origin, SYSTEM_CONFIG) ? canonical_path(root->value) : NULL;
    if (!start || path_within(host->cwd, start))
        return 0;
    if (load_layers(config, host, agent, start) < 0)
        return -1;
    if (!str_eq(config_value(config, KEY_WORKSPACE_ROOT), root->value))
        return fail("%s: workspace-root is locked for %s at %s; cd there instead", root->origin,
                    start, config->locked_at[KEY_WORKSPACE_ROOT]);
    return 0;
}

int config_add(struct config *config, enum key key, const char *value, const char *origin)
{
    struct layer layer = {config, &(struct config_scope){0}, .applies = true};
    size_t notices = config->notices.count;
    if (assign(&layer, key, value, origin) < 0)
        return -1;
    if (config->locked_at[key] && config->notices.count > notices)
        return fail("%s: %s is locked at %s", origin, key_specs[key].name, config->locked_at[key]);
    return 0;
}

const char *config_line(enum key key, const char *value)
{
    const char *name = key_specs[key].name;
    const char *const quotes[] = {strpbrk(value, " #") || looks_like_a_list(value) ? "\"" : "",
                                  "'"};
    /* The reader has the last word: it takes curly quotes for plain ones, for example. */
    array_each (quote, quotes) {
        const char *line = strf("%s = %s%s%s", name, *quote, value, *quote);
        struct typed_lines read;
        if (str_eq(text_inert(line), line) && typed_lines(name, line, strlen(line), &read) == 0 &&
            str_eq(typed_unquote(str_trim(strchr(read.at[0].text, '=') + 1)), value))
            return line;
    }
    return NULL;
}

const char *config_lock_against(const struct config *config, const char *line)
{
    int key = key_find(str_slice(line, strcspn(line, " =")));
    if (key < 0 || !config->locked_at[key])
        return NULL;
    return strf("%s is locked at %s", key_specs[key].name, config->locked_at[key]);
}

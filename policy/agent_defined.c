#include "policy/agent_defined.h"

#include <ctype.h>
#include <strings.h>

#include "policy/agent_review.h"
#include "policy/base/path.h"
#include "policy/browser.h"
#include "policy/keys.h"
#include "policy/places.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz0123456789"

enum { NAME_LENGTH_MAX = 32 };

enum member { PACKAGE, PROGRAM, STATE, SETUP, LOGIN, VARIABLES, ENDPOINTS, HOSTS, MEMBER_COUNT };

struct section {
    const char *name, *origin;
    bool defines;
    struct strings of[MEMBER_COUNT];
};

static const char *unless(bool valid, const char *value, const char *wanted)
{
    if (!valid)
        failure_set("'%.200s' is not %s", value, wanted);
    return valid ? value : NULL;
}

static bool is_plain_path(const char *path)
{
    const char *absolute = path_join("/", path);
    return absolute[1] && str_eq(path_clean(absolute), absolute) && !strpbrk(path, "~$*");
}

static const char *clean_package(const char *value)
{
    const char *name = value + (*value == '@');
    return unless(isalnum((unsigned char)*name) && !name[strspn(name, LOWER_CASE "._-/")] &&
                      is_plain_path(name) && str_split(name, "/").count == 1U + (*value == '@'),
                  value, "the name of an npm package, without a version");
}

static const char *clean_program(const char *value)
{
    return unless(is_plain_path(value), value, "an absolute path, or a path within the package");
}

static const char *clean_state(const char *value)
{
    const char *rest = str_after(value, "~/");
    rest = rest && str_ends(rest, "/") ? str_slice(rest, strlen(rest) - 1) : rest;
    bool valid = rest && *rest != '/' && is_plain_path(rest);
    return unless(valid, value, "a folder below the home, such as ~/.NAME") ? rest : NULL;
}

/* The state table gives @ a meaning of its own. */
static const char *clean_setup(const char *value)
{
    return unless(!strpbrk(value, "/@") && value[strspn(value, ".")], value,
                  "a name directly in the state folder");
}

static const char *clean_login(const char *value)
{
    return unless(clean_setup(value) && str_ends(value, ".json") && !strchr(value, '*'), value,
                  "the name of a .json file directly in the state folder");
}

static const char *clean_variable(const char *value)
{
    return key_clean(KEY_PASS_ENV, value);
}

static const char *clean_endpoint(const char *value)
{
    return unless(clean_variable(value) && !strchr(value, '*'), value,
                  "the name of a variable that holds a URL");
}

static const char *clean_host(const char *value)
{
    return key_clean(KEY_ALLOW_DOMAIN, value);
}

static const struct {
    const char *name;
    const char *(*clean)(const char *value);
    bool list;
} members[MEMBER_COUNT] = {
    [PACKAGE] = {"package", clean_package, false},
    [PROGRAM] = {"program", clean_program, false},
    [STATE] = {"state", clean_state, false},
    [SETUP] = {"setup", clean_setup, true},
    [LOGIN] = {"login", clean_login, true},
    [VARIABLES] = {"variables", clean_variable, true},
    [ENDPOINTS] = {"endpoints", clean_endpoint, true},
    [HOSTS] = {"hosts", clean_host, true},
};

static int find_member(const char *key)
{
    for (int member = 0; member < MEMBER_COUNT; member++)
        if (!strcasecmp(key, members[member].name) ||
            !strcasecmp(strf("%ss", key), members[member].name))
            return member;
    return -1;
}

bool agent_key_defines(const char *key)
{
    return find_member(key) >= 0;
}

static int read_member(struct section *section, const struct typed_line *line)
{
    size_t length = strcspn(line->text, "=: \t");
    int member = find_member(str_slice(line->text, length));
    if (member < 0)
        return 0;
    const char *name = members[member].name, *rest = str_trim(line->text + length);
    const char *text = *rest == '=' ? typed_unquote(str_trim(rest + 1)) : "";
    if (!*text)
        return fail("%s: %s needs a value, as in '%s = VALUE'", line->origin, name, name);
    if (!members[member].list && section->of[member].count)
        return fail("%s: an agent has only one %s", line->origin, name);
    struct strings words = str_split(text, members[member].list ? ", \t" : "");
    vec_each (word, &words) {
        const char *value = members[member].clean(typed_unquote(*word));
        if (!value)
            return fail("%s: %s: %s", line->origin, name, failure());
        vec_push(&section->of[member], value);
    }
    section->defines = true;
    return 0;
}

static void *keep(const void *bytes, size_t size)
{
    return memcpy(arena_alloc(size), bytes, size);
}

static const char *const nothing[] = {NULL};

/* Only the logins and the set-up are carried. All else stays in the workspace that made it. */
static const struct state_table *table_for(const struct section *section)
{
    static const char *const all[] = {"*", NULL};
    static const struct state_key_rule login_keys[] = {
        {KEY_CLASS_LOGIN, VALUE_TOKENS, all}, {KEY_CLASS_SETUP, VALUE_ANY, all}, {0}};
    struct VEC(struct state_row) rows = {0};
    vec_each (login, &section->of[LOGIN])
        vec_push(&rows, {STATE_LOGIN, *login, .keys = login_keys, .members = all});
    if (section->of[SETUP].count)
        vec_push(&rows, {STATE_SETUP, "", section->of[SETUP].at, .levels = 2});
    vec_push(&rows, {.name = NULL});
    struct state_table table = {rows.at, .activity = "", .managing = nothing};
    return keep(&table, sizeof table);
}

static const struct agent_review *review_for(const struct section *section, const char *state)
{
    struct VEC(struct known_paths) rows = {0};
    vec_each (name, &section->of[SETUP]) {
        bool pattern = strpbrk(*name, "*?[");
        vec_push(&rows,
                 {AGENT_SETTINGS, strings_from(LIST(pattern ? state : path_join(state, *name))).at,
                  REACH_TREE, .pattern = pattern ? *name : NULL});
    }
    /* A project's own settings usually lie in a folder of the same name. */
    const struct known_paths in_project[] = {
        {AGENT_SETTINGS, strings_from(LIST(state)).at, .reach = REACH_TREE}, {0}};
    struct agent_review review = {keep(in_project, sizeof in_project), .in_home = rows.at};
    return keep(&review, sizeof review);
}

static const char *only_value(const struct section *section, enum member member)
{
    return section->of[member].count ? section->of[member].at[0] : NULL;
}

static struct agent row_for(struct section *section)
{
    static const struct command_setting no_commands[] = {{0}};
    const char *name = section->name, *program = only_value(section, PROGRAM);
    const struct agent_state state[] = {{only_value(section, STATE), NULL}, {0}};
    vec_each (endpoint, &section->of[ENDPOINTS])
        vec_push(&section->of[VARIABLES], *endpoint);
    return (struct agent){
        .name = name,
        .defined_at = section->origin,
        .package = only_value(section, PACKAGE),
        .shipped = {.native = program ? section->of[PROGRAM].at : NULL},
        .command = program ? strings_from(LIST(strf("bin/%s", name))).at
                           : strings_from(LIST("node/bin/node", "agent/cli.js")).at,
        .state = keep(state, sizeof state),
        .state_usual = state->path,
        .table = table_for(section),
        .instructions = nothing,
        .settings = nothing,
        .commands = no_commands,
        .variables = section->of[VARIABLES].at,
        .endpoints = section->of[ENDPOINTS].at,
        .hosts = section->of[HOSTS].at,
        .review = review_for(section, state->path),
    };
}

static bool overlap(const char *a, const char *b)
{
    return path_within(a, b) || path_within(b, a);
}

/* The installed copies of an agent are named NAME-RELEASE, so no name may start like that. */
static int check_against(const struct agent *row, const struct agent *other)
{
    if (str_eq(row->name, other->name))
        return 0;
    if (str_after(row->name, strf("%s-", other->name)) ||
        str_after(other->name, strf("%s-", row->name)))
        return fail("its name cannot be told from %s's with a release; choose another",
                    other->name);
    for (const struct agent_state *state = other->state; state->path; state++)
        if (overlap(row->state->path, state->path))
            return fail("its state overlaps %s's, ~/%s", other->name, state->path);
    return 0;
}

static int add_definition(struct section *section, struct agent_definitions *defined)
{
    const char *name = section->name, *package = only_value(section, PACKAGE);
    const char *program = only_value(section, PROGRAM), *state = only_value(section, STATE);
    if (!isalpha((unsigned char)*name) || name[strspn(name, LOWER_CASE "-")] ||
        strlen(name) > NAME_LENGTH_MAX)
        return fail("its name must be a letter and up to %d letters, digits and dashes",
                    NAME_LENGTH_MAX - 1);
    if (str_eq(name, path_name(SHIM_PATH)) || str_eq(name, BROWSER_NAME))
        return fail("claude-sandbox itself answers to that name");
    if ((program && *program == '/') == (package != NULL))
        return fail("give either 'package = NPM-NAME' or 'program = /ABSOLUTE/PATH'");
    if (!state)
        return fail("add 'state = ~/FOLDER', the folder of its settings and login");
    if (overlap(state, USER_CONFIG_DIR) || overlap(state, USER_STATE_DIR))
        return fail("its state, ~/%s, overlaps claude-sandbox's own", state);
    if (defined->count == DEFINED_AGENTS_MAX)
        return fail("at most %d agents can be defined", DEFINED_AGENTS_MAX);

    struct agent row = row_for(section);
    for (const struct agent *other = agent_table(); other->name; other++)
        if (check_against(&row, other) < 0)
            return -1;
    vec_each (other, defined)
        if (check_against(&row, other) < 0)
            return -1;
    vec_push(defined, row);
    return 0;
}

static int end_section(struct section *section, struct agent_definitions *defined)
{
    if (section->name && section->defines && add_definition(section, defined) < 0)
        return fail("%s: cannot define the agent %.80s: %s", section->origin, section->name,
                    failure());
    return 0;
}

int agent_definitions_read(const struct typed_lines *lines, struct agent_definitions *defined)
{
    *defined = (struct agent_definitions){0};
    struct section section = {0};
    vec_each (line, lines) {
        if (line->text[0] == '[') {
            if (end_section(&section, defined) < 0)
                return -1;
            section = (struct section){config_section_agent(line->text), .origin = line->origin};
            if (section.name && agent_is_built_in(section.name))
                section.name = NULL;
        } else if (section.name && read_member(&section, line) < 0) {
            return -1;
        }
    }
    return end_section(&section, defined);
}

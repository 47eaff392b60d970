/* What the agent itself refuses, with its own sandbox or its approval policy. Each agent's advice
 * comes from its own row, so that one is never offered another's setting. */
#include <unistd.h>

#include "policy/agent_quirks.h"
#include "policy/base/file.h"
#include "verify/doctor/doctor.h"
#include "verify/settings.h"

const char *agent_sandbox_around(const struct subject *subject)
{
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        if (agent->own_sandbox_variable && env_get(&subject->env, agent->own_sandbox_variable))
            return agent->name;
    return NULL;
}

static struct strings settings_files(const struct subject *subject)
{
    const struct host inside = {.home = subject->home,
                                .home_given = subject->home,
                                .cwd = subject->cwd,
                                .env = subject->env};
    struct strings files = {0};
    for (const struct agent_file *layer = subject->agent->layers; layer->name; layer++)
        vec_push(&files, agent_file_path(subject->agent, layer, &inside, subject->cwd));
    return files;
}

struct choice {
    const char *value; /* null if no file sets it; a switch is "true" or "false" */
    const char *file;
};

/* The last of the files that sets it wins. */
static struct choice chosen(const struct strings *files, const char *const *keys)
{
    struct choice choice = {0};
    vec_each (file, files) {
        AUTO_JSON cJSON *tree = settings_read(*file);
        const cJSON *value = settings_at(tree, keys);
        if (value)
            choice = (struct choice){cJSON_IsString(value) ? strf("%s", value->valuestring)
                                                           : json_text(value, false),
                                     *file};
    }
    return choice;
}

/* Says so of each file that is there and cannot be read: it may set anything. */
static bool all_readable(const struct strings *files, enum topic topic, struct findings *lines)
{
    size_t before = lines->count;
    vec_each (file, files) {
        AUTO_JSON cJSON *tree = settings_read(*file);
        if (!tree && file_exists(AT_FDCWD, *file))
            doctor_say(lines, topic, STATUS_WARNING, "%s", failure());
    }
    return lines->count == before;
}

static bool ours_stands_in(const struct subject *subject, struct findings *lines)
{
    const struct plan plan = {.host = &(struct host){.uid = geteuid()},
                              .nested_namespaces =
                                  subject_set_to(subject, KEY_NESTED_NAMESPACES, "1")};
    bool nested = own_sandbox_starts(&plan);
    if (!nested)
        doctor_say(lines, TOPIC_AGENT_SANDBOX, STATUS_OK,
                   "it is off, and ours stands in: a blocked command is ours to allow");
    return !nested;
}

static void say_advice(const struct agent_advice *row, enum topic topic, struct choice choice,
                       struct findings *lines)
{
    struct buffer text = {0};
    for (const char *at = row->text, *rest; *at; at = rest) {
        if ((rest = str_after(at, "{value}")))
            buffer_addf(&text, "%s", choice.value);
        else if ((rest = str_after(at, "{file}")))
            buffer_addf(&text, "%s", choice.file);
        else
            buffer_add(&text, at, 1);
        rest = rest ? rest : at + 1;
    }
    doctor_say(lines, topic, row->warning ? STATUS_WARNING : STATUS_OK, "%s", buffer_text(&text));
}

static void say_lists(const struct agent_advice *row, enum topic topic, const struct strings *files,
                      struct findings *lines)
{
    struct strings keys = str_split(row->key, ".");
    const char *last = keys.at[--keys.count];
    keys.at[keys.count] = NULL;
    vec_each (file, files) {
        AUTO_JSON cJSON *tree = settings_read(*file);
        struct strings items = json_strings(settings_at(tree, keys.at), last);
        if (items.count)
            say_advice(row, topic, (struct choice){some_of(&items, ", "), *file}, lines);
    }
}

static void advise(const struct subject *subject, enum advice_topic about, enum topic topic,
                   struct findings *lines)
{
    struct strings files = settings_files(subject);
    size_t before = lines->count;
    if (!all_readable(&files, topic, lines) && about == ADVICE_SANDBOX)
        return;
    for (const struct agent_advice *row = subject->agent->advice; row->text; row++) {
        if (row->topic != about)
            continue;
        if (!row->key) {
            if (lines->count == before && files.at)
                say_advice(row, topic, (struct choice){"", files.at[0]}, lines);
        } else if (!row->value) {
            say_lists(row, topic, &files, lines);
        } else {
            struct choice choice = chosen(&files, str_split(row->key, ".").at);
            if (!str_eq(choice.value, row->value))
                continue;
            say_advice(row, topic, choice, lines);
            return;
        }
    }
}

void doctor_agent(const struct subject *subject, struct findings *lines)
{
    const struct agent *agent = subject->agent;
    if (agent && agent->advice) {
        advise(subject, ADVICE_APPROVAL, TOPIC_AGENT_APPROVAL, lines);
        if (!ours_stands_in(subject, lines))
            advise(subject, ADVICE_SANDBOX, TOPIC_AGENT_SANDBOX, lines);
        return;
    }
    const char *why =
        agent ? strf("%s has none that is known", agent->name) : "name an agent with --agent";
    doctor_say(lines, TOPIC_AGENT_SANDBOX, STATUS_ABSENT, "%s", why);
    doctor_say(lines, TOPIC_AGENT_APPROVAL, STATUS_ABSENT, "%s", why);
}

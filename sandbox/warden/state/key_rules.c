#include "sandbox/warden/state/key_rules.h"

#include <ctype.h>
#include <fnmatch.h>

#include "policy/base/path.h"
#include "policy/credentials/slots.h"

enum {
    LETTERS_MAX = 24,
    WORD_MAX = 128,
    WORDS_MAX = 256,
    TOKENS_MAX = 64 << 10,
    TOKEN_DEPTH_MAX = 6
};

struct rules rules_of(const struct item *item)
{
    struct rules rules = {.job = item->job,
                          .members = json_strings(item->spec, "members"),
                          .accounts = json_strings(item->spec, "accounts")};
    struct slots slots = slots_from_json(item->spec);
    vec_each (slot, &slots)
        if (slot->role == SLOT_WITHHELD)
            vec_push(&rules.all, {KEY_CLASS_PRIVATE, VALUE_ANY, slot->names});
    for (const cJSON *rule = json_first(item->spec, "keys"); rule; rule = rule->next) {
        struct strings patterns = json_strings(rule, "patterns");
        vec_each (pattern, &patterns)
            vec_push(&rules.all,
                     {cJSON_GetObjectItem(rule, "class")->valueint,
                      cJSON_GetObjectItem(rule, "shape")->valueint, str_split(*pattern, " ")});
    }
    return rules;
}

static bool name_matches(const struct job *job, const char *pattern, const char *name)
{
    if (!str_eq(pattern, "@") && !str_eq(pattern, "^"))
        return fnmatch(pattern, name, 0) == 0;
    bool ours = in_workspace(job, name);
    vec_each (project, &job->projects)
        ours = ours || str_eq(name, *project) ||
               (*pattern == '^' && name[0] == '/' && path_within(*project, name));
    return ours;
}

/* As far as both go. */
static bool agree(const struct rules *rules, const struct rule *rule, const struct strings *path)
{
    for (size_t i = 0; i < rule->names.count && i < path->count; i++)
        if (!name_matches(rules->job, rule->names.at[i], path->at[i]))
            return false;
    return true;
}

bool rules_open(const struct strings *path, const void *context)
{
    const struct rules *rules = context;
    vec_each (rule, &rules->all) {
        /* A rule for switches or words never fits an object. */
        bool whole = rule->shape == VALUE_ANY || rule->shape == VALUE_TOKENS;
        if (agree(rules, rule, path) && (whole || rule->names.count > path->count))
            return rule->names.count > path->count;
    }
    return false;
}

static bool is_switch(const cJSON *value)
{
    if (cJSON_IsString(value) && value->valueint == TOML_UNQUOTED)
        return str_number(value->valuestring, UINT32_MAX, &(uint64_t){0});
    return cJSON_IsBool(value) || cJSON_IsNumber(value);
}

/* Enough for a model's name, and too little for a command or a sentence to the model. */
static bool is_word(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) ||
           (text[length] && strchr("-_.:/@[]*+", text[length])))
        length++;
    return !text[length] && length <= WORD_MAX && !strstr(text, "..") && text[0] != '/';
}

static bool is_words(const cJSON *value, bool top)
{
    if (!cJSON_IsArray(value))
        return is_switch(value) || (cJSON_IsString(value) && value->valueint != TOML_UNQUOTED &&
                                    is_word(value->valuestring));
    bool good = top && cJSON_GetArraySize(value) <= WORDS_MAX;
    for (const cJSON *word = value->child; word && good; word = word->next)
        good = is_words(word, false);
    return good;
}

static bool is_name(const char *text)
{
    size_t length = 0;
    while (text && (isalpha((unsigned char)text[length]) || text[length] == '-'))
        length++;
    return text && !text[length] && length <= LETTERS_MAX;
}

static bool is_tokens(const struct rules *rules, const cJSON *value, int depth)
{
    if (cJSON_IsString(value)) {
        for (const char *at = value->valuestring; *at; at++)
            if ((unsigned char)*at < ' ' || *at == '$')
                return false;
        return value->valuestring[0] != '!';
    }
    for (const cJSON *member = value->child; member; member = member->next) {
        bool named = cJSON_IsObject(value);
        if (depth == TOKEN_DEPTH_MAX || !is_tokens(rules, member, depth + 1) ||
            (named && cJSON_GetObjectItemCaseSensitive(value, member->string) != member) ||
            (named && (member->child || cJSON_IsString(member)) &&
             !matches_any(&rules->members, member->string)))
            return false;
    }
    return true;
}

static bool has_shape(const struct rules *rules, enum value_shape shape, const struct entry *entry)
{
    if (shape == VALUE_ANY || !entry->value)
        return shape == VALUE_ANY;
    if (shape == VALUE_NAME)
        return is_name(cJSON_GetStringValue(entry->value));
    if (shape == VALUE_TOKENS)
        return strlen(entry->plain) <= TOKENS_MAX && is_tokens(rules, entry->value, 0);
    return shape == VALUE_SWITCH ? is_switch(entry->value) : is_words(entry->value, true);
}

enum key_class rules_class(const struct rules *rules, const struct entry *entry)
{
    if (!entry)
        return KEY_CLASS_PRIVATE;
    /* A wildcard must not let a sandbox make up names of any length and content. */
    bool plain_names = true;
    vec_each (name, &entry->path)
        plain_names = plain_names && is_word(*name);
    vec_each (rule, &rules->all) {
        size_t count = rule->names.count;
        if ((rule->shape == VALUE_ANY ? count <= entry->path.count : count == entry->path.count) &&
            (plain_names || rule->class != KEY_CLASS_PREFERENCE) &&
            agree(rules, rule, &entry->path) && has_shape(rules, rule->shape, entry))
            return rule->class;
    }
    return KEY_CLASS_PRIVATE;
}

const char *rules_account(const struct rules *rules, const struct entry *entry)
{
    if (!entry)
        return NULL;
    if (strings_has(&rules->accounts, entry->path.at[entry->path.count - 1]))
        return cJSON_IsNull(entry->value) ? NULL : entry->plain;
    if (!cJSON_IsObject(entry->value))
        return NULL;
    struct buffer account = {0};
    vec_each (name, &rules->accounts) {
        const cJSON *member = cJSON_GetObjectItemCaseSensitive(entry->value, *name);
        buffer_addf(&account, "%s\n", member ? json_bytes(member, false) : "");
    }
    return buffer_text(&account);
}

#include "policy/tools/filter.h"

#include <ctype.h>
#include <fnmatch.h>

#include "policy/credentials/secret.h"

/* ---- URLs ---- */

#define URL_ENDS " \t\r\n,|\"'"

static bool has_odd_port(const char *host)
{
    const char *colon = host + strcspn(host, ":/" URL_ENDS);
    return *host != '[' && *colon == ':' &&
           !strchr("/? \t\r\n\"'", colon[1 + strspn(colon + 1, "0123456789")]);
}

/* The length of the USER:PASSWORD@ at the start of what follows "://", or 0. People leave slashes
 * and worse in a password unescaped, so a port that is no number extends the search. */
static size_t login_length(const char *start)
{
    const char *at = memrchr(start, '@', strcspn(start, "/" URL_ENDS));
    if (has_odd_port(at ? at + 1 : start)) {
        const char *next_url = strstr(start, "://");
        at = memrchr(start, '@', next_url ? (size_t)(next_url - start) : strlen(start));
    }
    return at ? (size_t)(at + 1 - start) : 0;
}

bool has_url_credential(const char *text)
{
    for (const char *at = text; at && (at = strstr(at, "://")); at++) {
        /* Git's URLs are not in lists, so a comma or a quote may be part of the user. */
        size_t user = strcspn(at + 3, "@/ "), login = at[3 + user] == '@' ? user + 1 : 0;
        login = login_length(at + 3) ? login_length(at + 3) : login;
        bool web = (at - text >= 4 && !strncasecmp(at - 4, "http", 4)) ||
                   (at - text >= 5 && !strncasecmp(at - 5, "https", 5));
        if (login && (web || memchr(at + 3, ':', login)))
            return true;
    }
    return false;
}

/* Services that take a token as a step of the path, and what may stand in its place. */
static const char *without_path_token(const char *url)
{
    static const struct {
        const char *before, *instead;
    } steps[] = {{"dl.cloudsmith.io/", "dl.cloudsmith.io/basic"},
                 {"packagecloud.io/priv/", "packagecloud.io"},
                 {"/t/", ""} /* conda */};
    array_each (step, steps) {
        const char *found = strstr(url, step->before);
        const char *token = found ? found + strlen(step->before) : NULL;
        if (token && !str_after(token, "public/"))
            return strf("%.*s%s%s", (int)(found - url), url, step->instead,
                        token + strcspn(token, "/"));
    }
    return url;
}

/* Go takes USER:PASSWORD@HOST without a scheme. */
static size_t bare_login_length(const char *word)
{
    size_t length = strcspn(word, "@/" URL_ENDS);
    return word[length] == '@' && memchr(word, ':', length) ? length + 1 : 0;
}

const char *without_credentials(const char *text)
{
    struct buffer out = {0};
    while (*text) {
        text += bare_login_length(text);
        size_t word = strcspn(text, URL_ENDS);
        const char *scheme_end = memmem(text, word, "://", 3);
        size_t kept = scheme_end ? (size_t)(scheme_end + 3 - text) : word + (text[word] != '\0');
        buffer_add(&out, text, kept);
        text += kept;
        if (!scheme_end)
            continue;
        size_t login = login_length(text);
        /* The user of an ssh address is no secret. */
        if (str_ends(buffer_text(&out), "ssh://") && !memchr(text, ':', login))
            buffer_add(&out, text, login);
        text += login;
        buffer_addf(&out, "%s", without_path_token(str_slice(text, strcspn(text, "?#" URL_ENDS))));
        text += strcspn(text, URL_ENDS);
    }
    return buffer_text(&out);
}

/* ---- Keys ---- */

/* In lower case, with only letters, digits and the characters given. */
static const char *normalised(const char *key, const char *kept)
{
    char *result = arena_alloc(strlen(key) + 1), *next = result;
    for (; *key; key++)
        if (isalnum((unsigned char)*key) || strchr(kept, *key))
            *next++ = (char)tolower((unsigned char)*key);
    return result;
}

/* A variable's name has no separator between levels, so a final * could also match "..._TOKEN". */
static bool names_variable(const char *pattern, const char *name)
{
    return !str_ends(pattern, "*") && !fnmatch(normalised(pattern, "*@"), name, 0);
}

bool tool_file_variable(const struct tool *tool, const char *name)
{
    for (const struct tool_file *file = tool->files; file->format; file++)
        if (!file->name && str_eq(file->variable, name))
            return true;
    return false;
}

const struct tool *tool_of_variable(const char *name)
{
    for (const struct tool *tool = tools; tool->name; tool++) {
        for (const char *const *own = tool->variables; own && *own; own++)
            if (**own == *name && !fnmatch(*own, name, 0))
                return tool;
        if (tool_file_variable(tool, name))
            return tool;
        for (const char *const *prefix = tool->prefixes; prefix && *prefix; prefix++) {
            const char *rest = str_after(name, *prefix);
            rest = rest && **prefix ? normalised(rest, "@") : rest;
            for (const char *const *key = tool->keys; rest && *key; key++)
                if (**prefix ? names_variable(*key, rest) : str_eq(*key, rest))
                    return tool;
        }
    }
    return NULL;
}

/* ---- Trees ---- */

enum { KEY_LENGTH_MAX = 512 };

/* Patterns and paths are normalised, and a path starts with a slash. */
struct filter {
    struct strings patterns, stand_ins;
    const char *section;
    struct filtered *result;
};

static bool is_listed(const struct filter *filter, const char *key)
{
    vec_each (pattern, &filter->patterns)
        if ((**pattern == *key || **pattern == '*') && !fnmatch(*pattern, key, FNM_PATHNAME))
            return true;
    return false;
}

static const char *top_level(const char *key)
{
    return str_slice(key, strcspn(key, "/"));
}

static bool is_carried(const struct filter *filter, const char *path)
{
    const char *below = strchr(path + 1, '/');
    return is_listed(filter, path + 1) ||
           (below && filter->section && !fnmatch(filter->section, top_level(path + 1), 0) &&
            is_listed(filter, below + 1));
}

/* Whether a carried key starts as the path does. */
static bool may_hold_carried(const struct filter *filter, const char *path)
{
    vec_each (pattern, &filter->patterns)
        if (!fnmatch(top_level(*pattern), top_level(path + 1), 0))
            return true;
    return false;
}

/* Removes from the node what is not carried, and tells whether anything is left. */
static bool prune(struct filter *filter, cJSON *node, const char *path, const char *label)
{
    struct filtered *result = filter->result;
    if (strlen(label) > KEY_LENGTH_MAX)
        return false;
    /* YAML's merge key brings in another map's settings. */
    if (str_eq(node->string, "<<") && (str_eq(path, "/") || may_hold_carried(filter, path))) {
        vec_push(&result->unreadable, without_credentials(label));
        return false;
    }
    if (node->child) {
        for (cJSON *item = node->child, *next; item; item = next) {
            next = item->next;
            const char *key = cJSON_IsObject(node) ? item->string : NULL;
            if (!prune(filter, item, key ? strf("%s/%s", path, normalised(key, "@")) : path,
                       key ? strf("%s%s%s", label, *label ? "." : "", key) : label))
                cJSON_Delete(cJSON_DetachItemViaPointer(node, item));
        }
        return node->child;
    }
    if (cJSON_IsNull(node) || cJSON_IsObject(node))
        return false;
    struct strings unquoted = str_split(cJSON_IsString(node) ? node->valuestring : "", "\"'");
    if (unquoted.count == 1 && strings_has(&filter->stand_ins, unquoted.at[0]))
        return true;
    if (cJSON_IsRaw(node) || !is_carried(filter, path)) {
        bool lost = cJSON_IsRaw(node) && may_hold_carried(filter, path);
        vec_push(lost ? &result->unreadable : &result->left_out, without_credentials(label));
        return false;
    }
    if (cJSON_IsString(node)) {
        const char *value = logins_are_among(node->valuestring, &filter->stand_ins)
                                ? strf("%s", node->valuestring)
                                : without_credentials(node->valuestring);
        if (!str_eq(value, node->valuestring))
            vec_push(&result->left_out, strf("the credentials in %s", label));
        vec_push(&result->values, value);
        return cJSON_SetValuestring(node, value);
    }
    return true;
}

int settings_filter(const struct tool *tool, const struct format *format, const char *name,
                    const char *text, struct strings stand_ins, struct filtered *result)
{
    const char *after_mark = str_after(text, UTF8_BOM);
    AUTO_JSON cJSON *tree = format->read(after_mark ? after_mark : text, name);
    if (!tree)
        return -1;
    *result = (struct filtered){0};
    struct filter filter = {.stand_ins = stand_ins,
                            .section = tool->section ? normalised(tool->section, "*") : NULL,
                            .result = result};
    for (const char *const *key = tool->keys; *key; key++)
        vec_push(&filter.patterns, normalised(*key, "*@/"));
    struct buffer out = {0};
    if (prune(&filter, tree, "", ""))
        format->write(&out, tree);
    result->text = buffer_text(&out);
    return 0;
}

#include "policy/companion.h"

#include <errno.h>
#include <sys/stat.h>

#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/stored.h"

enum { SHA256_DIGITS = 64 };

static const struct stored_format format = {1, COMPANION_FILE_MAX, "add the command again"};

bool companion_is_keyword(const char *word)
{
    size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return length > 0 && length <= COMPANION_KEYWORD_MAX && !word[length];
}

int companion_check_keyword(const char *word)
{
    if (companion_is_keyword(word))
        return 0;
    return fail("'%.80s' is not a keyword: use only a-z, 0-9 and -, at most %d of them", word,
                COMPANION_KEYWORD_MAX);
}

const char *companion_queued_keyword(const char *bytes, size_t size)
{
    if (size >= strlen(UTF8_BOM) && memcmp(bytes, UTF8_BOM, strlen(UTF8_BOM)) == 0) {
        bytes += strlen(UTF8_BOM);
        size -= strlen(UTF8_BOM);
    }
    const char *end = memchr(bytes, '\n', size);
    size_t length = end ? (size_t)(end - bytes) : size;
    if (end && length && end[-1] == '\r')
        length--;
    const char *line = str_slice(bytes, length);
    return strlen(line) == length && companion_is_keyword(line) ? line : NULL;
}

cJSON *companion_json(const struct companion *companion)
{
    cJSON *json = stored_new(&format);
    json_add_string(json, "keyword", companion->keyword);
    json_add_string(json, "workspace", companion->workspace);
    json_add_strings(json, "command", &companion->command);
    cJSON *pins = cJSON_AddArrayToObject(json, "pins");
    vec_each (pin, &companion->pins) {
        cJSON *item = json_append_object(pins);
        cJSON_AddNumberToObject(item, "word", (double)pin->word);
        json_add_string(item, "sha256", pin->sha256);
    }
    cJSON_AddNumberToObject(json, "timeout", (double)companion->seconds);
    cJSON_AddNumberToObject(json, "max_output", (double)companion->output_bytes);
    cJSON_AddBoolToObject(json, "confirm", companion->confirm);
    return json;
}

static bool read_count(const cJSON *object, const char *key, uint64_t max, uint64_t *count)
{
    double value = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, key));
    if (!(value >= 0 && value <= (double)max))
        return false;
    *count = (uint64_t)value;
    return (double)*count == value;
}

/* The program always has a pin, and it comes first. */
static bool read_pins(struct companion *companion, const cJSON *pins)
{
    for (const cJSON *item = cJSON_IsArray(pins) ? pins->child : NULL; item; item = item->next) {
        uint64_t word;
        const char *sha256 = json_string(item, "sha256");
        if (!read_count(item, "word", companion->command.count - 1, &word) || !sha256 ||
            strlen(sha256) != SHA256_DIGITS)
            return false;
        vec_push(&companion->pins, (struct companion_pin){word, strf("%s", sha256)});
    }
    return companion->pins.count > 0 && companion->pins.at[0].word == 0;
}

/* The name of the first member that is missing or wrong, or null. */
static const char *read_members(struct companion *companion, const cJSON *json)
{
    const char *keyword = json_string(json, "keyword"), *workspace = json_string(json, "workspace");
    const cJSON *command = cJSON_GetObjectItemCaseSensitive(json, "command");
    const cJSON *confirm = cJSON_GetObjectItemCaseSensitive(json, "confirm");
    if (!keyword || !companion_is_keyword(keyword))
        return "keyword";
    if (!workspace || workspace[0] != '/')
        return "workspace";
    *companion = (struct companion){.keyword = strf("%s", keyword),
                                    .workspace = strf("%s", workspace),
                                    .command = json_strings(json, "command"),
                                    .confirm = cJSON_IsTrue(confirm)};
    if (!cJSON_IsArray(command) || !companion->command.count ||
        companion->command.count != (size_t)cJSON_GetArraySize(command) ||
        companion->command.at[0][0] != '/')
        return "command";
    if (!read_pins(companion, cJSON_GetObjectItemCaseSensitive(json, "pins")))
        return "pins";
    if (!read_count(json, "timeout", COMPANION_SECONDS_MAX, &companion->seconds))
        return "timeout";
    if (!read_count(json, "max_output", COMPANION_OUTPUT_MAX, &companion->output_bytes))
        return "max_output";
    return cJSON_IsBool(confirm) ? NULL : "confirm";
}

int companion_parse(struct companion *companion, const char *text, size_t size, const char *name)
{
    AUTO_JSON cJSON *json = NULL;
    if (stored_parse(&json, &format, name, text, size) != STORED_GOOD)
        return -1;
    const char *wrong = read_members(companion, json);
    if (!wrong)
        return 0;
    stored_fail_member(&format, name, wrong);
    return -1;
}

const char *companion_command_line(const struct companion *companion)
{
    struct strings words = {0};
    vec_each (word, &companion->command)
        vec_push(&words, text_shell_word(*word));
    return strings_join(&words, " ");
}

const char *companion_folder(const char *workspace)
{
    return strf(COMPANION_STORE "/%.32s", digest_text(workspace));
}

const char *companion_file(const char *workspace, const char *keyword)
{
    return strf("%s/%s.json", companion_folder(workspace), keyword);
}

/* The path itself, and each folder of ours above it. */
static int check_owner(const char *path)
{
    for (; path_within(path, path_parent(COMPANION_STORE)); path = path_parent(path)) {
        struct stat status;
        if (stat(path, &status) < 0)
            return fail_errno("cannot read %s", path);
        if (status.st_uid != 0 || status.st_mode & (S_IWGRP | S_IWOTH))
            return fail("others than root can write %s, so it is not trusted; check what it "
                        "holds, then: sudo chown root: %s && sudo chmod go-w %s",
                        path, path, path);
    }
    return 0;
}

int companions_read_folder(struct companions *list, const char *folder)
{
    struct strings names;
    if (list_folder(AT_FDCWD, folder, &names) < 0)
        return errno == ENOENT ? 0 : -1;
    vec_each (name, &names) {
        if (!str_ends(*name, ".json"))
            continue;
        const char *path = path_join(folder, *name), *text;
        struct companion companion;
        size_t size;
        if (check_owner(path) < 0 || !(text = read_file(AT_FDCWD, path, format.limit, &size)) ||
            companion_parse(&companion, text, size, path) < 0)
            return -1;
        if (!str_eq(path, companion_file(companion.workspace, companion.keyword)))
            return fail("%s is for another keyword or workspace; delete it, and add the command "
                        "again",
                        path);
        if (!companions_find(list, companion.keyword))
            vec_push(list, companion);
    }
    return 0;
}

int companions_offered(struct companions *list, const char *workspace)
{
    *list = (struct companions){0};
    for (; !str_eq(workspace, "/"); workspace = path_parent(workspace))
        if (companions_read_folder(list, companion_folder(workspace)) < 0)
            return -1;
    return 0;
}

const struct companion *companions_find(const struct companions *list, const char *keyword)
{
    vec_each (companion, list)
        if (str_eq(companion->keyword, keyword))
            return companion;
    return NULL;
}

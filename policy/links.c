#include "policy/links.h"

#include <errno.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/json.h"
#include "policy/base/path.h"

enum { LEDGER_VERSION = 1, LEDGER_MAX = 64 << 20, LINKS_MAX = 40 };

/* JSON holds only UTF-8, and a path is any bytes. */
static const char *encode(const char *path)
{
    struct buffer out = {0};
    for (; *path; path++)
        if ((unsigned char)*path >= 0x7f || *path == '%')
            buffer_addf(&out, "%%%02X", (unsigned char)*path);
        else
            buffer_add(&out, path, 1);
    return buffer_text(&out);
}

static const char *decode(const char *text)
{
    char *path = arena_alloc(strlen(text) + 1), *next = path;
    while (*text) {
        bool escaped = text[0] == '%' && text[1] && text[2];
        *next++ = (char)(escaped ? strtol(str_slice(text + 1, 2), NULL, 16) : *text);
        text += escaped ? 3 : 1;
    }
    return path;
}

static struct strings map(struct strings list, const char *(*change)(const char *))
{
    struct strings changed = {0};
    vec_each (item, &list)
        vec_push(&changed, change(*item));
    return changed;
}

int links_load(struct links *links, const struct host *host)
{
    *links = (struct links){.activity = path_join(host->state_dir, LINKS_ACTIVITY)};
    const char *path = path_join(host->state_dir, LINKS_LEDGER);
    size_t size;
    const char *text = read_file(AT_FDCWD, path, LEDGER_MAX, &size);
    if (!text)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
    AUTO_JSON cJSON *json = json_parse(text, size, path);
    const cJSON *version = cJSON_GetObjectItemCaseSensitive(json, "version");
    if (!json || !cJSON_IsNumber(version))
        return fail("%s is damaged; check the symlinks in your agents' state, then delete it",
                    path);
    if (version->valueint != LEDGER_VERSION)
        return fail("%s was written by a newer claude-sandbox; upgrade", path);

    links->workspaces = map(json_strings(json, "workspaces"), decode);
    links->state = map(json_strings(json, "state"), decode);
    const cJSON *trusted = cJSON_GetObjectItemCaseSensitive(json, "trusted");
    for (const cJSON *item = trusted ? trusted->child : NULL; item; item = item->next)
        if (item->string && cJSON_IsString(item))
            vec_push(&links->trusted,
                     (struct link){decode(item->string), decode(item->valuestring)});
    return 0;
}

char *links_text(const struct links *links)
{
    AUTO_JSON cJSON *json = cJSON_CreateObject();
    struct strings workspaces = map(links->workspaces, encode), state = map(links->state, encode);
    cJSON_AddNumberToObject(json, "version", LEDGER_VERSION);
    json_add_strings(json, "workspaces", &workspaces);
    json_add_strings(json, "state", &state);
    cJSON *trusted = cJSON_AddObjectToObject(json, "trusted");
    vec_each (link, &links->trusted)
        json_add_string(trusted, encode(link->path), encode(link->target));
    return strf("%s\n", json_text(json, true));
}

void links_add_writable(struct links *links, const char *path, bool agent_state)
{
    struct strings *list = agent_state ? &links->state : &links->workspaces;
    if (!strings_has(list, path)) {
        vec_push(list, path);
        links->changed = true;
    }
}

void links_trust(struct links *links, struct link trusted)
{
    links->changed = true;
    vec_each (link, &links->trusted) {
        if (str_eq(link->path, trusted.path)) {
            *link = trusted;
            return;
        }
    }
    vec_push(&links->trusted, trusted);
}

static const char *innermost(const struct strings *roots, const char *path, const char *best)
{
    vec_each (root, roots)
        if (path_within(path, *root) && (!best || strlen(*root) > strlen(best)))
            best = *root;
    return best;
}

const char *links_writable_root(const struct links *links, const char *path)
{
    return innermost(&links->state, path, innermost(&links->workspaces, path, NULL));
}

/* Since when no sandbox has run. */
static struct timespec quiet_since(const struct links *links)
{
    AUTO_CLOSE int fd = open(links->activity, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return (struct timespec){0};
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_size == 0)
        return status.st_mtim;
    /* A run is under way, or was killed at a time that nobody noted. */
    return (struct timespec){.tv_sec = INT64_MAX};
}

static bool made_by_user(struct links *links, struct link link, const struct stat *status)
{
    vec_each (known, &links->trusted)
        if (str_eq(known->path, link.path) && str_eq(known->target, link.target))
            return true;
    /* A sandbox cannot set a change time. A workspace's links may come from a checkout. */
    if (!innermost(&links->state, path_parent(link.path), NULL))
        return false;
    struct timespec made = status->st_ctim, quiet = quiet_since(links);
    if (made.tv_sec < quiet.tv_sec ||
        (made.tv_sec == quiet.tv_sec && made.tv_nsec <= quiet.tv_nsec))
        return false;
    links_trust(links, link);
    return true;
}

struct resolved links_resolve(struct links *links, const char *path)
{
    struct resolved result = {.path = "/", .exists = true, .mode = S_IFDIR};
    struct link_list doubtful = {0}; /* each with its writable root as the target */
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        const char *next = path_clean(path_join(result.path, str_slice(path, length)));
        path += length;
        struct stat status;
        result.exists = result.exists && S_ISDIR(result.mode) && lstat(next, &status) == 0;
        result.mode = result.exists ? status.st_mode : 0;
        if (!S_ISLNK(result.mode)) {
            result.path = next;
            continue;
        }

        struct link link = {next, read_link(AT_FDCWD, next)};
        if (!link.target || result.links.count == LINKS_MAX) {
            result.path = next;
            result.exists = false;
            continue;
        }
        vec_push(&result.links, link);
        const char *root = links_writable_root(links, result.path);
        if (root && !made_by_user(links, link, &status))
            vec_push(&doubtful, (struct link){next, root});
        path = strf("%s/%s", link.target, path);
        result.path = path[0] == '/' ? "/" : result.path;
        result.mode = S_IFDIR;
    }
    vec_each (link, &doubtful)
        if (!result.suspect && !path_within(result.path, link->target))
            result.suspect = link->path;
    return result;
}

#include "policy/links.h"

#include <errno.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/stored.h"

enum { LINKS_MAX = 40 };

static const struct stored_format ledger = {
    1, 64 << 20, "check the symlinks in your agents' state, then delete it"};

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
    AUTO_JSON cJSON *json = NULL;
    enum stored_state state = stored_load(&json, &ledger, path_join(host->state_dir, LINKS_LEDGER));
    if (state == STORED_UNREADABLE && errno == EACCES)
        return fail("%s; if root has launched with your HOME, run: sudo chown -R %u %s", failure(),
                    host->uid, text_shell_word(host->state_dir));
    if (state != STORED_GOOD)
        return state == STORED_MISSING ? 0 : -1;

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
    AUTO_JSON cJSON *json = stored_new(&ledger);
    struct strings workspaces = map(links->workspaces, encode), state = map(links->state, encode);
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

static bool made_by_user(struct links *links, struct link link)
{
    vec_each (known, &links->trusted)
        if (str_eq(known->path, link.path) && str_eq(known->target, link.target))
            return true;
    /* A workspace's links may come from a checkout. */
    struct statx status;
    if (!innermost(&links->state, path_parent(link.path), NULL) ||
        statx(AT_FDCWD, link.path, AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_CTIME, &status) < 0)
        return false;
    /* A sandbox can set neither time, but the host's chown -R renews the second. */
    struct statx_timestamp made =
        status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_ctime;
    struct timespec quiet = quiet_since(links);
    if (made.tv_sec < quiet.tv_sec ||
        (made.tv_sec == quiet.tv_sec && made.tv_nsec <= quiet.tv_nsec))
        return false;
    links_trust(links, link);
    return true;
}

/* A plan's paths share their first steps, and each look would cost the launch a system call. */
static bool look_at(struct links *links, const char *path, mode_t *mode)
{
    struct known_folders *known = links->known;
    for (size_t i = 0; known && i < known->count; i++)
        if (str_eq(known->at[i].path, path)) {
            *mode = known->at[i].mode;
            return true;
        }
    struct stat status;
    if (lstat(path, &status) < 0)
        return false;
    *mode = status.st_mode;
    if (known && S_ISDIR(*mode) && known->count < LENGTH(known->at) &&
        strlen(path) < sizeof known->at->path) {
        memcpy(known->at[known->count].path, path, strlen(path) + 1);
        known->at[known->count++].mode = *mode;
    }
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
        bool searched = result.exists && S_ISDIR(result.mode);
        result.mode = 0;
        result.exists = searched && look_at(links, next, &result.mode);
        if (searched && !result.exists && errno == EACCES)
            result.closed = result.path;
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
        if (root && !made_by_user(links, link))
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

#include "policy/links.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/stored.h"

enum { PLANTED_MAX = 1000, NOTED_DEPTH_MAX = 8 };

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
    for (const cJSON *item = json_first(json, "trusted"); item; item = item->next)
        if (item->string && cJSON_IsString(item))
            vec_push(&links->trusted,
                     (struct link){decode(item->string), decode(item->valuestring)});
    /* A path and its target by turns, since one path may have had several targets. */
    struct strings planted = map(json_strings(json, "planted"), decode);
    for (size_t i = 0; i + 1 < planted.count; i += 2)
        vec_push(&links->planted, (struct link){planted.at[i], planted.at[i + 1]});
    links->earlier_workspaces = links->workspaces.count;
    links->earlier_state = links->state.count;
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
    struct strings planted = {0};
    vec_each (link, &links->planted) {
        vec_push(&planted, encode(link->path));
        vec_push(&planted, encode(link->target));
    }
    json_add_strings(json, "planted", &planted);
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

static bool has_link(const struct link_list *list, struct link link)
{
    vec_each (known, list)
        if (str_eq(known->path, link.path) && str_eq(known->target, link.target))
            return true;
    return false;
}

static void add_planted(struct links *links, struct link link)
{
    if (links->planted.count < PLANTED_MAX && !has_link(&links->planted, link)) {
        vec_push(&links->planted, link);
        links->changed = true;
    }
}

void links_merge(struct links *links, const struct links *other)
{
    vec_each (path, &other->workspaces)
        links_add_writable(links, *path, false);
    vec_each (path, &other->state)
        links_add_writable(links, *path, true);
    vec_each (link, &other->trusted)
        links_trust(links, *link);
    vec_each (link, &other->planted)
        add_planted(links, *link);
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

/* When the last sandbox ended. */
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

static bool is_later(struct statx_timestamp time, struct timespec other)
{
    return time.tv_sec != other.tv_sec ? time.tv_sec > other.tv_sec : time.tv_nsec > other.tv_nsec;
}

/* A run can commit a link that it never leaves on the disk, for the host to check out. */
static bool may_be_checked_out(const struct links *links, const char *path,
                               struct statx_timestamp made)
{
    for (size_t i = 0; i < links->earlier_workspaces; i++)
        if (path_within(path, links->workspaces.at[i]))
            return true;
    /* In a repository within the state, git writes its index after the files of a checkout. */
    struct strings earlier = {.at = links->state.at, .count = links->earlier_state};
    struct stat index;
    for (path = path_parent(path); innermost(&earlier, path, NULL); path = path_parent(path))
        if (stat(path_join(path, ".git/index"), &index) == 0 && !is_later(made, index.st_ctim))
            return true;
    return false;
}

static bool made_by_user(struct links *links, struct link link)
{
    if (has_link(&links->trusted, link))
        return true;
    /* Once the list is full, a link that is not on it proves nothing. */
    struct statx status;
    if (!innermost(&links->state, path_parent(link.path), NULL) ||
        links->planted.count >= PLANTED_MAX || has_link(&links->planted, link) ||
        statx(AT_FDCWD, link.path, AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_CTIME, &status) < 0)
        return false;
    /* A sandbox can set neither time, but the host's chown -R renews the second. */
    struct statx_timestamp made =
        status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_ctime;
    if (!is_later(made, quiet_since(links)) || may_be_checked_out(links, link.path, made))
        return false;
    links_trust(links, link);
    return true;
}

struct resolved links_resolve(struct links *links, const char *path)
{
    struct resolved result = resolve_cached(links->known, "/", path);
    vec_each (link, &result.links) {
        const char *root = links_writable_root(links, path_parent(link->path));
        if (!root || made_by_user(links, *link))
            continue;
        result.redirected = true;
        if (result.suspect || path_within(result.path, root))
            continue;
        result.suspect = link->path;
        /* The run that made the link may have been killed before links_note_planted. */
        if (links->known && innermost(&links->state, link->path, NULL))
            add_planted(links, *link);
    }
    return result;
}

static void note_planted_below(struct links *links, const char *path, int depth)
{
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_type == DT_REG || str_eq(entry->d_name, ".") || str_eq(entry->d_name, ".."))
            continue;
        const char *child = path_join(path, entry->d_name);
        struct link link = {child, entry->d_type == DT_DIR ? NULL : read_link(AT_FDCWD, child)};
        if (!link.target && depth < NOTED_DEPTH_MAX)
            note_planted_below(links, child, depth + 1);
        else if (link.target && str_eq(links_resolve(links, child).suspect, child))
            add_planted(links, link);
    }
    if (folder)
        closedir(folder);
}

void links_note_planted(struct links *links, const char *folder)
{
    note_planted_below(links, folder, 0);
}

/* Keeps this project's lines of a history file in step. A record lists the lines that both sides
 * had, so that one which the user removed from the host's file is not put back. */
#include <errno.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/state/stamp.h"
#include "sandbox/warden/state/conversation.h"
#include "sandbox/warden/state/document.h"
#include "sandbox/warden/state/set.h"

enum { HISTORY_MAX = 512 << 20 };

struct filter {
    const struct job *job;
    const char *key, *needle; /* a line without the needle needs no parsing */
    bool by_session;
    struct set ours; /* ids of conversations */
};

static struct filter filter_of(struct item *item)
{
    const struct job *job = item->job;
    const char *session_key = json_string(item->spec, "session_key");
    struct filter filter = {job, session_key ? session_key : json_string(item->spec, "project_key"),
                            "", .by_session = session_key};
    struct strings ours = {0}, allowed = {0};
    struct VEC(struct set) foreign = {0};
    if (session_key)
        filter.needle = strf("\"%s\":", session_key);
    else if (!strpbrk(job->workspace, "\"\\"))
        filter.needle = job->workspace;
    vec_each (name, &job->conversations) {
        vec_push(&foreign, {0});
        recorded_ids(item, *name, &ours, &foreign.at[foreign.count - 1]);
    }
    /* A sandbox may have given a conversation of its own the id of another project's. */
    vec_each (id, &ours) {
        bool taken = false;
        vec_each (set, &foreign)
            taken = taken || set_has(set, *id);
        if (!taken)
            vec_push(&allowed, str_slice(*id, strnlen(*id, ID_LENGTH)));
    }
    filter.ours = set_of(&allowed);
    return filter;
}

static bool is_ours(const struct filter *filter, const char *line)
{
    ARENA_SCOPE;
    const char *at = strstr(line, filter->needle);
    const char *quote = at && filter->by_session ? strchr(at + strlen(filter->needle), '"') : at;
    if (!quote ||
        (filter->by_session && !set_has(&filter->ours, strf("%.*s", ID_LENGTH, quote + 1))))
        return false;
    AUTO_JSON cJSON *json = json_parse_lossless(line, strlen(line), "");
    int found = 0;
    for (const cJSON *member = cJSON_IsObject(json) ? json->child : NULL; member;
         member = member->next)
        found += str_eq(member->string, filter->key);
    const char *value = found == 1 ? json_string(json, filter->key) : NULL;
    return value &&
           (filter->by_session ? set_has(&filter->ours, value) : in_workspace(filter->job, value));
}

/* Whole lines only: the last may still be being written. */
static int read_lines(int dir, const char *path, struct strings *lines, bool *open_ended)
{
    size_t size = 0;
    char *text = read_file_exact(dir, path, HISTORY_MAX, &size);
    if (!text)
        return errno == ENOENT ? 0 : -1;
    *open_ended = size && text[size - 1] != '\n';
    for (char *end; (end = memchr(text, '\n', size));
         size -= (size_t)(end + 1 - text), text = end + 1) {
        *end = '\0';
        vec_push(lines, text);
    }
    return 0;
}

static int append(struct item *item, int dir, const char *path, const struct strings *lines,
                  bool open_ended)
{
    if (!lines->count)
        return 0;
    item->wrote = true;
    const char *text = strf("%s%s\n", open_ended ? "\n" : "", strings_join(lines, "\n"));
    AUTO_CLOSE int fd = open_exact(dir, path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK, 0600);
    return fd < 0 || write_all(fd, text, strlen(text)) < 0 ? fail_errno("cannot write %s", path)
                                                           : 0;
}

int sync_history(struct item *item)
{
    const struct job *job = item->job;
    const char *record = record_path(job, item->name, ".lines");
    struct strings all = {0}, inside = {0}, host = {0}, outgoing = {0}, incoming = {0}, kept = {0};
    bool host_open = false, inside_open = false;
    reopen(job, item->name);
    stamp_list_add(&item->stamps, stamp_at(AT_FDCWD, item->host), item->host);
    stamp_list_add(&item->stamps, stamp_at(job->inside, item->name), inside_path(job, item->name));
    if (read_lines(AT_FDCWD, item->host, &all, &host_open) < 0 ||
        read_lines(job->inside, item->name, &inside, &inside_open) < 0)
        return -1;
    struct filter filter = filter_of(item);
    vec_each (line, &all)
        if (is_ours(&filter, *line))
            vec_push(&host, *line);

    struct set agreed = set_load(record);
    struct set on_host = set_of(&host), is_inside = set_of(&inside);
    vec_each (line, &host)
        if (!set_has(&is_inside, *line))
            vec_push(&incoming, *line);
    vec_each (line, &inside) {
        bool missing = !set_has(&on_host, *line), removed = missing && set_has(&agreed, *line);
        if (!removed)
            vec_push(&kept, *line);
        if (missing && !removed && !item->read_only && is_ours(&filter, *line)) {
            vec_push(&outgoing, *line);
            vec_push(&host, *line);
        }
    }
    if (kept.count < inside.count) {
        const char *text = kept.count ? strf("%s\n", strings_join(&kept, "\n")) : "";
        item->wrote = true;
        if (put_file(job->inside, item->name, text, strlen(text)) < 0)
            return -1;
    }
    if (append(item, AT_FDCWD, item->host, &outgoing, host_open) < 0 ||
        append(item, job->inside, item->name, &incoming, inside_open) < 0)
        return -1;
    on_host = set_of(&host);
    return on_host.count || agreed.count ? set_save(&on_host, record) : 0;
}

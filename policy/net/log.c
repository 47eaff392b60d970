#include "policy/net/log.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/net/name.h"

enum { LOG_VERSION = 1, LOG_FILE_MAX = 1 << 26 };

/* cJSON would print it as a double and parse that back, for every connection. */
static void add_count(cJSON *json, const char *key, uint64_t count)
{
    cJSON_AddRawToObject(json, key, strf("%" PRIu64, count));
}

const char *log_line(const struct log_record *record)
{
    AUTO_JSON cJSON *json = cJSON_CreateObject();
    add_count(json, "version", LOG_VERSION);
    json_add_string(json, "time", record->time);
    json_add_string(json, "verdict", record->allowed ? "allowed" : "denied");
    if (record->id)
        add_count(json, "id", record->id);
    if (!record->protocol) {
        add_count(json, "omitted", record->omitted);
        return json_text(json, false);
    }
    json_add_string(json, "protocol", record->protocol);
    json_add_string(json, "name", record->name);
    json_add_string(json, "address", record->address);
    add_count(json, "port", record->port);
    json_add_string(json, "rule", record->rule);
    add_count(json, "sent", record->sent);
    add_count(json, "received", record->received);
    if (record->allow)
        json_add_string(json, "allow", record->allow);
    if (record->error)
        json_add_string(json, "error", record->error);
    if (record->open)
        cJSON_AddTrueToObject(json, "open");
    if (record->routine)
        cJSON_AddTrueToObject(json, "routine");
    return json_text(json, false);
}

static uint64_t count_of(const cJSON *json, const char *key)
{
    double number = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(json, key));
    return number >= 0 && number < 0x1p63 ? (uint64_t)number : 0;
}

bool log_record_is_whole(const struct log_record *record)
{
    return record->time &&
           (!record->protocol || (record->rule && (record->name || record->address)));
}

int log_parse(const char *text, const char *name, struct log_records *records)
{
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        AUTO_JSON cJSON *json = cJSON_ParseWithLength(text, end - text);
        if (count_of(json, "version") > LOG_VERSION)
            return fail("%s was written by a newer claude-sandbox; upgrade to read it", name);
        struct log_record record = {
            .time = json_copy(json, "time"),
            .protocol = json_copy(json, "protocol"),
            .name = json_copy(json, "name"),
            .address = json_copy(json, "address"),
            .port = count_of(json, "port"),
            .allowed = str_eq(json_string(json, "verdict"), "allowed"),
            .rule = json_copy(json, "rule"),
            .allow = json_copy(json, "allow"),
            .error = json_copy(json, "error"),
            .sent = count_of(json, "sent"),
            .received = count_of(json, "received"),
            .id = count_of(json, "id"),
            .open = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(json, "open")),
            .routine = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(json, "routine")),
            .omitted = count_of(json, "omitted"),
        };
        /* A full disk can leave half a line. */
        if (log_record_is_whole(&record))
            vec_push(records, record);
    }
    return 0;
}

int log_read(int fd, const char *name, struct log_records *records)
{
    struct log_records all = {0};
    const char *text = read_fd(fd, name, LOG_FILE_MAX, NULL);
    if (!text || log_parse(text, name, &all) < 0)
        return -1;
    /* Ids count up from 1, each with a line of its own, so this has room for all of them. */
    size_t *place = arena_alloc((all.count + 1) * sizeof *place);
    vec_each (record, &all) {
        size_t id = record->id <= all.count ? record->id : 0;
        if (id && place[id]) {
            records->at[place[id] - 1] = *record;
        } else {
            vec_push(records, *record);
            place[id] = records->count;
        }
    }
    return 0;
}

const char *log_target(const struct log_record *record)
{
    return host_port_text(record->name ? record->name : record->address, record->port);
}

int log_files(const struct host *host, struct strings *files)
{
    const char *folder = path_join(host->state_dir, LOG_FOLDER);
    struct strings names;
    *files = (struct strings){0};
    if (list_folder(AT_FDCWD, folder, &names) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
    vec_each (name, &names)
        if (str_ends(*name, LOG_SUFFIX))
            vec_push(files, path_join(folder, *name));
    return 0;
}

bool log_is_live(int folder, const char *name)
{
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

/* In the form of a log's name. */
static const char *modified_at(const char *path)
{
    struct stat status;
    struct tm parts;
    char text[32];
    if (stat(path, &status) < 0 || !gmtime_r(&status.st_mtime, &parts) ||
        !strftime(text, sizeof text, "%Y%m%dT%H%M%S", &parts))
        return "";
    return strf("%s.%06ldZ", text, status.st_mtim.tv_nsec / 1000);
}

const char *log_latest(const struct strings *files)
{
    const char *latest = files->at[files->count - 1], *when = path_name(latest);
    vec_each (path, files) {
        const char *ended = modified_at(*path);
        if (strcmp(ended, when) >= 0 && !log_is_live(AT_FDCWD, *path)) {
            latest = *path;
            when = ended;
        }
    }
    return latest;
}

/* What calls keep in the user's state folder: the locks and the log. */
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "launcher/commands/companion/companion.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/resolve.h"

#define LOCKS "companion-locks"
#define LOG_NAME "companion.log"

enum { LOG_VERSION = 1, LOG_MAX = 4 << 20, CALLS_KEPT = 2 << 20, REFUSALS_KEPT = 1 << 20 };

static int open_state_file(const char *folder, const char *name, int flags)
{
    AUTO_CLOSE int dir = make_folders(AT_FDCWD, folder, 0700);
    return dir < 0 ? -1 : open_exact(dir, name, flags | O_CREAT | O_NONBLOCK, 0600);
}

/* ~/.local may be a link of the user's own. */
static const char *real_state_dir(const struct host *host)
{
    return resolve_cached(NULL, "/", host->state_dir).path;
}

int companion_open_lock(const struct host *host, const char *workspace, const char *purpose)
{
    return open_state_file(path_join(real_state_dir(host), LOCKS),
                           strf("%s.%s", path_name(companion_folder(workspace)), purpose), O_RDWR);
}

/* Keeps the newest lines. Refusals cost a sandbox nothing, so they have a share of their own and
 * cannot push out the record of what ran. */
static int trim_log(int log, off_t size, const char *path)
{
    off_t start = size > 2 * (off_t)LOG_MAX ? size - 2 * (off_t)LOG_MAX : 0;
    if (lseek(log, start, SEEK_SET) < 0)
        return -1;
    const char *text = read_fd(log, path, SIZE_MAX, NULL);
    if (!text)
        return -1;
    struct strings lines = str_split(start ? text + strcspn(text, "\n") : text, "\n");
    size_t calls = 0, refusals = 0;
    for (size_t i = lines.count; i--;) {
        bool refusal = strstr(lines.at[i], "\"event\":\"refused\"");
        size_t *used = refusal ? &refusals : &calls;
        *used += strlen(lines.at[i]) + 1;
        if (*used > (refusal ? REFUSALS_KEPT : CALLS_KEPT))
            lines.at[i] = NULL;
    }
    struct buffer kept = {0};
    vec_each (line, &lines)
        if (*line)
            buffer_addf(&kept, "%s\n", *line);
    return replace_file(AT_FDCWD, path, buffer_text(&kept), kept.count, 0600);
}

static int append(const char *state_dir, const char *line)
{
    /* Not on the log itself, which trimming replaces. */
    AUTO_CLOSE int lock = open_state_file(path_join(state_dir, LOCKS), "log", O_RDWR);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return -1;
    AUTO_CLOSE int log = open_state_file(state_dir, LOG_NAME, O_RDWR | O_APPEND);
    if (log < 0 || write_all(log, line, strlen(line)) < 0)
        return -1;
    off_t size = lseek(log, 0, SEEK_END);
    return size > LOG_MAX ? trim_log(log, size, path_join(state_dir, LOG_NAME)) : 0;
}

int companion_log(const struct caller *caller, const char *keyword, const char *event,
                  cJSON *details)
{
    char stamp[32];
    struct tm utc;
    strftime(stamp, sizeof stamp, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &utc));
    AUTO_JSON cJSON *line = cJSON_CreateObject();
    cJSON_AddNumberToObject(line, "version", LOG_VERSION);
    json_add_string(line, "time", stamp);
    json_add_string(line, "event", event);
    json_add_string(line, "keyword", keyword);
    json_add_string(line, "workspace", caller->workspace);
    json_add_string(line, "via", caller->writable ? "call" : "serve");
    for (const cJSON *member = details->child; member; member = member->next)
        cJSON_AddItemToObject(line, member->string, cJSON_Duplicate(member, true));
    cJSON_Delete(details);

    if (append(real_state_dir(caller->host), strf("%s\n", json_text(line, false))) < 0)
        return fail_errno("cannot write %s/" LOG_NAME, caller->host->state_dir);
    return 0;
}

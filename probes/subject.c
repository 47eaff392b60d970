#include "probes/subject.h"

#include <fnmatch.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/layout.h"
#include "policy/inside.h"
#include "policy/places.h"
#include "policy/plan/lookup.h"

enum { PROC_FILE_MAX = 16 << 20 };

static void read_rows(struct subject *subject)
{
    for (const cJSON *item = json_first(subject->plan, "mounts"); item; item = item->next) {
        struct mount row = {.path = json_string(item, "path"),
                            .source = json_string(item, "source"),
                            .why = json_string(item, "why")};
        while (row.kind < MOUNT_PIN &&
               !str_eq(mount_kind_name(row.kind), json_string(item, "kind")))
            row.kind++;
        row.why = row.why ? row.why : "the plan";
        if (row.path)
            plan_add(&subject->indexed, row);
    }
    subject->rows = subject->indexed.mounts;
}

/* mountinfo spells a space, tab, newline and backslash in octal. */
static const char *unescape(const char *text)
{
    struct buffer out = {0};
    for (; *text; text++) {
        char byte = *text;
        if (byte == '\\' && strspn(text + 1, "01234567") >= 3) {
            byte = (char)strtol(str_slice(text + 1, 3), NULL, 8);
            text += 3;
        }
        buffer_add(&out, &byte, 1);
    }
    return buffer_text(&out);
}

static void read_mounts(struct subject *subject)
{
    const char *text = read_file(AT_FDCWD, "/proc/self/mountinfo", PROC_FILE_MAX, NULL);
    struct strings lines = str_split(text ? text : "", "\n");
    vec_each (line, &lines) {
        struct strings words = str_split(*line, " ");
        const char *type = strstr(*line, " - ");
        if (words.count < 6 || !type)
            continue;
        vec_push(&subject->mounts,
                 (struct kernel_mount){.path = unescape(words.at[4]),
                                       .type = str_slice(type + 3, strcspn(type + 3, " ")),
                                       .writable = str_after(words.at[5], "rw") != NULL});
    }
}

void subject_open(struct subject *subject, const struct strings *env, const struct brief *brief)
{
    *subject = (struct subject){.env = *env, .plan = inside_plan()};
    if (brief)
        subject->brief = *brief;
    const char *agent = json_string(subject->plan, "agent");
    subject->agent = agent ? agent_find(agent) : NULL;
    subject->home = json_string(subject->plan, "home");
    subject->workspace = json_string(subject->plan, "workspace");
    subject->cwd = subject->plan ? json_string(subject->plan, "cwd") : "/";
    if (!subject->home) {
        const char *home = env_get(env, "HOME");
        subject->home = home && *home == '/' ? path_clean(home) : "/root";
    }
    read_rows(subject);
    read_mounts(subject);
}

void subject_close(struct subject *subject)
{
    json_free(&subject->plan);
}

struct settings subject_settings(const struct subject *subject, enum key key)
{
    struct settings found = {0};
    for (const cJSON *item = json_first(subject->plan, "settings"); item; item = item->next) {
        struct setting setting = {json_string(item, "value"), json_string(item, "origin")};
        if (str_eq(json_string(item, "key"), config_key_name(key)) && setting.value &&
            setting.origin)
            vec_push(&found, setting);
    }
    return found;
}

const char *subject_set_to(const struct subject *subject, enum key key, const char *value)
{
    struct settings all = subject_settings(subject, key);
    const struct setting *last = all.count ? &all.at[all.count - 1] : NULL;
    return last && str_eq(last->value, value) ? setting_why(key, last) : NULL;
}

static const struct mount *deepest_row(const struct subject *subject, const char *path, bool guards)
{
    for (; *path == '/' && path[1]; path = path_parent(path))
        for (const struct mount *row = NULL;
             (row = plan_previous_at(&subject->indexed, path, row));)
            if (guards || !mount_is_guard(row))
                return row;
    return NULL;
}

const struct mount *subject_row(const struct subject *subject, const char *path)
{
    return deepest_row(subject, path, true);
}

const struct mount *subject_base_row(const struct subject *subject, const char *path)
{
    return deepest_row(subject, path, false);
}

bool row_shows_host(const struct mount *row)
{
    return row && (row->kind == MOUNT_READ || row->kind == MOUNT_WRITE ||
                   row->kind == MOUNT_DEVICE || row->kind == MOUNT_PROTECT);
}

const char *subject_passes(const struct subject *subject, const char *name)
{
    struct settings passed = subject_settings(subject, KEY_PASS_ENV);
    vec_each (setting, &passed)
        if (fnmatch(setting->value, name, 0) == 0)
            return setting_why(KEY_PASS_ENV, setting);
    if (str_eq(name, "SSH_AUTH_SOCK"))
        return subject_set_to(subject, KEY_SSH_AGENT, "1");
    return NULL;
}

bool name_is_secret(const char *name)
{
    return str_matches_any(name,
                           LIST("*TOKEN", "*TOKEN_*", "*SECRET*", "*PASSWORD*", "*PASSWD*", "*_KEY",
                                "*_KEY_ID", "*APIKEY", "*CREDENTIALS*", "*_PAT", "SSH_AUTH_SOCK"),
                           FNM_CASEFOLD);
}

struct strings subject_policy_paths(const struct subject *subject)
{
    struct strings files = json_strings(subject->plan, "files"), paths = {0};
    strings_extend(&files, subject->brief.policy_files);
    vec_push(&files, SYSTEM_CONFIG);
    vec_push(&files, SYSTEM_CONFIG_DIR);
    vec_push(&files, path_join(subject->home, USER_CONFIG_DIR "/config"));
    vec_push(&files, path_join(subject->home, USER_STATE_DIR));
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        if (agent->table->ide)
            vec_push(&files, agent_ide_folder(agent, subject->home));
    vec_each (file, &files) {
        strings_add_once(&paths, *file);
        vec_each (row, &subject->rows) {
            const char *rest =
                row->kind == MOUNT_WRITE && row->source ? path_within(*file, row->source) : NULL;
            if (rest)
                strings_add_once(&paths, path_clean(path_join(row->path, rest)));
        }
    }
    return paths;
}

struct strings installed_paths(void)
{
    struct strings all = strings_from(LIST(LIBEXEC_DIR)), programs, present = {0};
    struct strings names = entry_names();
    vec_each (name, &names)
        vec_push(&all, path_join(WRAPPER_DIR, *name));
    (void)list_folder(AT_FDCWD, LIBEXEC_DIR, &programs);
    vec_each (name, &programs)
        vec_push(&all, path_join(LIBEXEC_DIR, *name));
    for (const struct agent *agent = agent_table(); agent->name; agent++) {
        vec_push(&all, agent_folder(agent));
        for (const char *const *part = agent->command; *part; part++)
            vec_push(&all, path_join(agent_folder(agent), *part));
    }
    vec_each (path, &all)
        if (file_exists(AT_FDCWD, *path))
            vec_push(&present, *path);
    return present;
}

const char *own_status(const char *name)
{
    const char *text = read_file(AT_FDCWD, "/proc/self/status", PROC_FILE_MAX, NULL);
    struct strings lines = str_split(text ? text : "", "\n");
    vec_each (line, &lines) {
        const char *value = str_after(*line, strf("%s:", name));
        if (value)
            return str_trim(value);
    }
    return "";
}

/* NSpid has one number for each namespace from that of /proc down to ours. */
bool proc_is_outer(void)
{
    return str_split(own_status("NSpid"), " \t").count != 1;
}

int subject_own_namespace(const struct subject *subject, const char *kind, const char **evidence)
{
    struct stat own;
    const char *path = strf("/proc/self/ns/%s", kind);
    if (stat(path, &own) < 0)
        return fail_errno("cannot read %s", path);
    const cJSON *theirs =
        cJSON_GetObjectItem(cJSON_GetObjectItem(subject->plan, "launcher_namespaces"), kind);
    if (!cJSON_IsNumber(theirs))
        return fail("%s:[%ju], and no launcher is known to differ from", kind,
                    (uintmax_t)own.st_ino);
    uintmax_t launcher = (uintmax_t)theirs->valuedouble;
    *evidence = strf("%s:[%ju], the launcher's is %s", kind, (uintmax_t)own.st_ino,
                     launcher == own.st_ino ? "the same" : strf("[%ju]", launcher));
    return launcher != own.st_ino;
}

static bool file_system_of(const char *path, struct statfs *status)
{
    AUTO_CLOSE int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    return fd >= 0 && fstatfs(fd, status) == 0;
}

bool on_read_only_mount(const char *path)
{
    struct statfs status;
    return file_system_of(path, &status) && status.f_flags & ST_RDONLY;
}

bool on_tmpfs(const char *path)
{
    struct statfs status;
    return file_system_of(path, &status) && status.f_type == TMPFS_MAGIC;
}

bool is_mount_point(const char *path)
{
    struct statx status;
    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, 0, &status) == 0 &&
           status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static const char *nearest_existing(const char *path)
{
    while (!file_exists(AT_FDCWD, path) && !str_eq(path, "/") && *path == '/')
        path = path_parent(path);
    return path;
}

bool subject_in_scratch(const struct subject *subject, const char *path)
{
    path = nearest_existing(path);
    while (!is_mount_point(path) && !str_eq(path, "/") && *path == '/')
        path = path_parent(path);
    vec_each (row, &subject->rows)
        if (row->kind == MOUNT_SCRATCH && str_eq(row->path, path))
            return on_tmpfs(path);
    /* A folder on the way to a guarded path is pinned by a mount of itself. */
    const struct mount *base = subject_base_row(subject, path);
    struct stat own, scratch;
    if (base && base->kind == MOUNT_COPY)
        base = subject_base_row(subject, path_parent(base->path));
    return base && base->kind == MOUNT_SCRATCH && on_tmpfs(path) && lstat(path, &own) == 0 &&
           lstat(base->path, &scratch) == 0 && own.st_dev == scratch.st_dev;
}

bool subject_can_change(const struct subject *subject, const char *path)
{
    const char *real = canonical_path(nearest_existing(path));
    struct stat status;
    if (!real || stat(real, &status) < 0 || on_read_only_mount(real) ||
        subject_in_scratch(subject, real))
        return false;
    /* An owner can give itself the permission. */
    return status.st_uid == geteuid() || access(real, W_OK) == 0;
}

const char *subject_git_folder(const struct subject *subject)
{
    const char *folder = subject->workspace ? subject->workspace : "/", *git_dir;
    while (!(git_dir = git_dir_of(folder)) && !str_eq(folder, "/"))
        folder = path_parent(folder);
    return git_dir ? git_common_dir_of(git_dir) : NULL;
}

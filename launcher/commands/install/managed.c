#include "launcher/commands/install/managed.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "launcher/commands/install/subprocess.h"
#include "policy/agent_quirks.h"
#include "policy/base/file.h"
#include "policy/base/path.h"

#define PROFILE_PATH "/etc/apparmor.d/claude-sandbox"
#define PROFILE_SOURCE "/usr/share/claude-sandbox/apparmor-profile"
#define PROFILE_MARK "# Written by claude-sandbox install"
#define USERNS_RULE "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"

enum { MANAGED_SIZE_MAX = 1 << 20 };

struct managed {
    const char *path;
    const char *(*add)(const char *text, size_t size);
    const char *(*remove)(const char *text, const char *before);
    const char *by_hand;
};

static const char *profile_add(const char *text, size_t size)
{
    if (!size || str_after(text, PROFILE_MARK))
        return read_file(AT_FDCWD, PROFILE_SOURCE, MANAGED_SIZE_MAX, NULL);
    failure_set("it is another administrator's");
    return NULL;
}

static const char *profile_remove(const char *text, const char *before)
{
    return str_after(text, PROFILE_MARK) ? before : text;
}

static struct managed settings_of(const struct agent *agent)
{
    const struct agent_hooks *hooks = agent_hooks(agent);
    return (struct managed){agent->managed_settings, hooks->stop_updater, hooks->restore_updater,
                            hooks->by_hand};
}

static const struct managed profile = {PROFILE_PATH, profile_add, profile_remove,
                                       "compare it with " PROFILE_SOURCE};

struct content {
    const char *text; /* null if the file is missing */
    size_t size;
    struct stat status;
};

static int load(const char *path, struct content *content)
{
    *content = (struct content){.status.st_mode = 0644};
    if (lstat(path, &content->status) < 0)
        return errno == ENOENT ? 0 : fail_errno("cannot read it");
    content->text = read_file(AT_FDCWD, path, MANAGED_SIZE_MAX, &content->size);
    return content->text ? 0 : -1;
}

/* Replacing such a file would undo what someone arranged. */
static int check_ours_to_write(const char *path, const struct content *content)
{
    if (S_ISLNK(content->status.st_mode))
        return fail("it is a symlink, so something else manages it");
    if (content->status.st_uid != 0)
        return fail("it belongs to user %u", content->status.st_uid);
    if (getxattr(path, "system.posix_acl_access", NULL, 0) > 0)
        return fail("it has an access control list");
    return 0;
}

/* Keeps the mode and the group. A null text removes the file. */
static int store(const char *path, const struct content *old, const char *text)
{
    if (!text)
        return unlink(path) < 0 ? fail_errno("cannot remove it") : 0;
    if (mkdir(path_parent(path), 0755) < 0 && errno != EEXIST)
        return fail_errno("cannot create its folder");
    gid_t group = getegid();
    if (setegid(old->status.st_gid) < 0)
        return fail_errno("cannot keep its group");
    int result = replace_tidily(path, text, strlen(text), old->status.st_mode & 0777);
    return setegid(group) < 0 ? fail_errno("cannot leave its group") : result;
}

static int warn(const struct managed *file)
{
    say("warning: %s is left unchanged: %s; %s", file->path, failure(), file->by_hand);
    return 0;
}

static int install_file(struct record *record, const struct managed *file)
{
    struct content now;
    const char *wanted = load(file->path, &now) < 0 ? NULL : file->add(now.text, now.size);
    if (wanted && str_eq(wanted, now.text))
        return 0;
    if (!wanted || check_ours_to_write(file->path, &now) < 0)
        return warn(file);

    struct recorded_file *row = record_file(record, file->path);
    if (row) {
        row->before = now.text ? file->remove(now.text, row->before) : NULL;
    } else {
        bool made_folder = !file_exists(AT_FDCWD, path_parent(file->path));
        vec_push(&record->files, (struct recorded_file){file->path, now.text, made_folder});
    }
    if (record_save(record) < 0)
        return -1;
    if (store(file->path, &now, wanted) < 0)
        return warn(file);
    say("wrote %s", file->path);
    return 0;
}

static int uninstall_file(const struct record *record, const struct managed *file)
{
    const struct recorded_file *row = record_file(record, file->path);
    if (!row)
        return 0;
    remove_leftovers(file->path);
    struct content now;
    if (load(file->path, &now) == 0 && now.text && strlen(now.text) == now.size &&
        check_ours_to_write(file->path, &now) == 0) {
        const char *wanted = file->remove(now.text, row->before);
        if (!str_eq(wanted, now.text) && store(file->path, &now, wanted) < 0) {
            say("cannot put back %s: %s", file->path, failure());
            return -1;
        }
    }
    if (row->made_folder)
        rmdir(path_parent(file->path));
    return 0;
}

static int run_apparmor_parser(const char *action, const struct strings *env)
{
    const char *parser = subprocess_find("apparmor_parser", env);
    if (!parser)
        return fail("apparmor_parser is missing");
    struct subprocess subprocess = {.argv = LIST(parser, action, PROFILE_PATH), .env = *env};
    return subprocess_run(&subprocess) ? 0 : -1;
}

int managed_install(struct record *record, const struct strings *env)
{
    for (const struct agent *agent = agent_table(); agent->name; agent++) {
        struct managed file = settings_of(agent);
        if (file.add && install_file(record, &file) < 0)
            return -1;
    }

    const char *rule = read_file(AT_FDCWD, USERNS_RULE, MANAGED_SIZE_MAX, NULL);
    /* A container sees the host's rule, but has no AppArmor of its own. */
    if (!rule || rule[0] != '1' || !is_folder(path_parent(PROFILE_PATH)))
        return 0;
    if (install_file(record, &profile) < 0)
        return -1;
    if (run_apparmor_parser("--replace", env) < 0)
        say("warning: the AppArmor profile is not loaded, so only root can launch: %s; then run: "
            "sudo apparmor_parser --replace " PROFILE_PATH,
            failure());
    return 0;
}

int managed_uninstall(const struct record *record, const struct strings *env)
{
    int result = 0;
    for (const struct agent *agent = agent_table(); agent->name; agent++) {
        struct managed file = settings_of(agent);
        result |= file.remove ? uninstall_file(record, &file) : 0;
    }
    if (record_file(record, PROFILE_PATH) && file_exists(AT_FDCWD, PROFILE_PATH) &&
        run_apparmor_parser("--remove", env) < 0)
        say("warning: the AppArmor profile may stay loaded until the next boot: %s", failure());
    return result | uninstall_file(record, &profile);
}

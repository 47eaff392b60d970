/* The subcommands that manage the stored definitions. */
#include <errno.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/commands/companion/companion.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/inside.h"
#include "policy/links.h"

const char *companion_workspace(const char *given, bool must_exist)
{
    const char *real = canonical_path(given ? given : ".");
    if (real && is_folder(real) && !str_eq(real, "/"))
        return real;
    /* The commands of a deleted workspace can still be removed. */
    if (!must_exist && given && given[0] == '/')
        return path_clean(given);
    if (given && access(given, F_OK) < 0)
        failure_set_errno("--workspace %s", given);
    else
        failure_set("%s is not a project's folder; give one with --workspace", given ? given : ".");
    return NULL;
}

static int need_root(const char *subcommand)
{
    if (inside_sandbox())
        return fail("companion %s works only on the host; ask the user to run it", subcommand);
    if (geteuid() != 0)
        return fail("companion %s needs root; run it again with sudo", subcommand);
    return 0;
}

/* ---- The immutable flag ---- */

static bool is_locked(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    int flags = 0;
    return fd >= 0 && ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0 && flags & FS_IMMUTABLE_FL;
}

static int set_locked(const char *path, bool locked)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    int flags = 0;
    if (fd < 0)
        return fail_errno("cannot open %s", path);
    if (is_locked(path) == locked)
        return 0;
    if (ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0) {
        flags ^= FS_IMMUTABLE_FL;
        if (ioctl(fd, FS_IOC_SETFLAGS, &flags) == 0 && is_locked(path) == locked)
            return 0;
    }
    return fail("cannot %s the immutable flag of %s: %s%s", locked ? "set" : "clear", path,
                errno == EPERM ? "root lacks CAP_LINUX_IMMUTABLE here, as in most containers"
                               : "its file system does not support the flag",
                locked ? ". It is not locked, but still only root can change it" : "");
}

static int check_unlocked(const char *workspace, const char *keyword)
{
    if (!is_locked(companion_folder(workspace)) && !is_locked(companion_file(workspace, keyword)))
        return 0;
    return fail("the companion commands of this workspace are locked; first run: sudo "
                "claude-sandbox companion unlock --workspace %s",
                text_shell_word(workspace));
}

/* Reads "[KEYWORD] [--workspace DIR]", and finds the file or folder that they name. */
static const char *find_stored(struct call *call, const char *subcommand, const char **workspace)
{
    const char *given = NULL;
    const struct option options[] = {{"--workspace", .value = &given}, {0}};
    if (call_options(call, options, OPERANDS_WORDS) < 0 || need_root(subcommand) < 0 ||
        !(*workspace = companion_workspace(given, false)))
        return NULL;
    const char *keyword = call->args.count ? call->args.at[0] : NULL;
    if (keyword && companion_check_keyword(keyword) < 0)
        return NULL;
    const char *path = keyword ? companion_file(*workspace, keyword) : companion_folder(*workspace);
    if (call->args.count > 1)
        failure_set("companion %s takes one keyword", subcommand);
    else if (!file_exists(AT_FDCWD, path))
        failure_set("%s has no companion command%s; see claude-sandbox companion list", *workspace,
                    keyword ? strf(" '%s'", keyword) : "s");
    else
        return path;
    return NULL;
}

static int change_locks(struct call *call, bool locked)
{
    const char *workspace, *path = find_stored(call, locked ? "lock" : "unlock", &workspace);
    struct strings names = {0};
    if (!path || (is_folder(path) && list_folder(AT_FDCWD, path, &names) < 0))
        return complain(EXIT_COULD_NOT_RUN);
    vec_push(&names, "");
    vec_each (name, &names)
        if (set_locked(path_join(path, *name), locked) < 0)
            return complain(EXIT_FINDING);
    printf("%s %s of %s.\n", locked ? "Locked" : "Unlocked",
           call->args.count ? call->args.at[0] : "the companion commands", text_inert(workspace));
    return EXIT_GOOD;
}

int companion_lock(struct call *call)
{
    return change_locks(call, true);
}

int companion_unlock(struct call *call)
{
    return change_locks(call, false);
}

/* ---- add, remove, list ---- */

static int read_limit(const char *option, const char *text, uint64_t max, uint64_t *limit)
{
    if (str_number(text, max, limit) && *limit > 0)
        return 0;
    return fail("%s takes a whole number from 1 to %ju, not '%s'", option, (uintmax_t)max, text);
}

static int read_definition(struct call *call, struct companion *companion)
{
    const char *workspace = NULL, *seconds = "600", *bytes = "1048576";
    const struct option options[] = {{"--workspace", .value = &workspace},
                                     {"--timeout", .value = &seconds},
                                     {"--max-output", .value = &bytes},
                                     {"--confirm", .flag = &companion->confirm},
                                     {0}};
    size_t divide = 0;
    while (divide < call->args.count && !str_eq(call->args.at[divide], "--"))
        divide++;
    if (divide + 1 < call->args.count)
        companion->command = strings_from(call->args.at + divide + 1);
    if (companion->command.count)
        call->args.at[call->args.count = divide] = NULL;
    if (companion->command.count && call_options(call, options, OPERANDS_WORDS) < 0)
        return -1;
    if (!companion->command.count || call->args.count != 1)
        return fail("usage: companion add KEYWORD --workspace DIR -- PROGRAM [ARGUMENT...]");
    companion->keyword = call->args.at[0];
    if (companion_check_keyword(companion->keyword) < 0 ||
        read_limit("--timeout", seconds, COMPANION_SECONDS_MAX, &companion->seconds) < 0 ||
        read_limit("--max-output", bytes, COMPANION_OUTPUT_MAX, &companion->output_bytes) < 0 ||
        !(companion->workspace = companion_workspace(workspace, true)))
        return -1;
    if (path_within(COMPANION_STORE, companion->workspace))
        return fail("the workspace %s holds " COMPANION_STORE "; choose a project's folder",
                    companion->workspace);
    return 0;
}

static int save(const struct companion *companion)
{
    AUTO_JSON cJSON *json = companion_json(companion);
    const char *text = strf("%s\n", json_text(json, true));
    const char *path = companion_file(companion->workspace, companion->keyword);
    /* JSON holds only UTF-8, and the invocation must come back exactly. */
    struct companion stored;
    if (strlen(text) > COMPANION_FILE_MAX)
        return fail("the command is longer than %d bytes", COMPANION_FILE_MAX);
    if (companion_parse(&stored, text, strlen(text), path) < 0 ||
        !str_eq(stored.workspace, companion->workspace) ||
        !str_eq(companion_command_line(&stored), companion_command_line(companion)))
        return fail("the workspace's path and the command must be valid UTF-8");

    umask(022);
    const char *folder = links_resolve(&(struct links){0}, path_parent(path)).path;
    AUTO_CLOSE int dir = make_folders(AT_FDCWD, folder, 0755);
    return dir < 0 ? -1 : replace_file(AT_FDCWD, path, text, strlen(text), 0644);
}

static void say_what_is_pinned(const struct companion *companion)
{
    const struct companion_pin *pin = companion->pins.at;
    for (size_t i = 0; i < companion->command.count; i++) {
        const char *word = companion->command.at[i];
        if (*word == '-' && strchr(word, '=')) /* --file=deploy.sh */
            word = strchr(word, '=') + 1;
        const char *path = path_clean(path_join(companion->workspace, word));
        const char *sha256 = pin->sha256 && pin->word == i ? pin++->sha256 : NULL;
        if (!*word || !path_within(path, companion->workspace) || !file_exists(AT_FDCWD, path))
            continue;
        if (sha256)
            printf("Pinned %s at SHA-256 %s%s\n", text_inert(path), sha256,
                   i ? "; the command gets it as /dev/fd/N" : "");
        else
            printf("Not pinned: %s. The sandbox can change it, and the command will trust it.\n",
                   text_inert(path));
    }
}

int companion_add(struct call *call)
{
    struct companion companion = {0};
    const char *search_path = env_get(&call->env, "PATH");
    if (read_definition(call, &companion) < 0 || need_root("add") < 0 ||
        companion_pin(&companion, search_path) < 0 ||
        check_unlocked(companion.workspace, companion.keyword) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    bool existed = file_exists(AT_FDCWD, companion_file(companion.workspace, companion.keyword));
    if (save(&companion) < 0)
        return complain(EXIT_COULD_NOT_RUN);

    printf("%s %s in %s: %s\n", existed ? "Replaced" : "Added", companion.keyword,
           text_inert(companion.workspace), companion_command_line(&companion));
    say_what_is_pinned(&companion);
    return EXIT_GOOD;
}

int companion_remove(struct call *call)
{
    const char *workspace, *path = find_stored(call, "remove", &workspace);
    if (path && !call->args.count)
        failure_set("usage: companion remove KEYWORD [--workspace DIR]");
    if (!path || !call->args.count || check_unlocked(workspace, call->args.at[0]) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    if (unlink(path) < 0) {
        failure_set_errno("cannot remove %s", path);
        return complain(EXIT_COULD_NOT_RUN);
    }
    rmdir(path_parent(path)); /* if that was the last */
    printf("Removed %s from %s.\n", call->args.at[0], text_inert(workspace));
    return EXIT_GOOD;
}

static int read_store(struct companions *all, const char *given)
{
    if (given) {
        const char *workspace = companion_workspace(given, false);
        return workspace ? companions_offered(all, workspace) : -1;
    }
    struct strings folders;
    if (list_folder(AT_FDCWD, COMPANION_STORE, &folders) < 0)
        return errno == ENOENT ? 0 : -1;
    vec_each (folder, &folders) {
        struct companions some = {0};
        if (companions_read_folder(&some, path_join(COMPANION_STORE, *folder)) < 0)
            return -1;
        vec_each (companion, &some)
            vec_push(all, *companion);
    }
    return 0;
}

int companion_list_stored(const char *workspace, bool json)
{
    struct companions all = {0};
    if (read_store(&all, workspace) < 0)
        return complain(EXIT_COULD_NOT_RUN);
    AUTO_JSON cJSON *array = cJSON_CreateArray();
    vec_each (companion, &all) {
        bool locked = is_locked(companion_file(companion->workspace, companion->keyword));
        cJSON *item = companion_json(companion);
        cJSON_AddBoolToObject(item, "locked", locked);
        cJSON_AddItemToArray(array, item);
        if (json)
            continue;
        if (companion == all.at || !str_eq(companion[-1].workspace, companion->workspace))
            puts(text_inert(companion->workspace));
        printf("  %-15s %s  # %ju s%s%s\n", companion->keyword, companion_command_line(companion),
               (uintmax_t)companion->seconds, companion->confirm ? ", asks first" : "",
               locked ? ", locked" : "");
    }
    if (json)
        json_print(array);
    else if (!all.count)
        say("there are no companion commands; see claude-sandbox companion --help");
    return EXIT_GOOD;
}

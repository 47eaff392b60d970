/* Keeps the sandbox from choosing the code that a companion command runs. */
#include <errno.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/commands/companion/companion.h"
#include "launcher/reader.h"
#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/places.h"
#include "policy/tamper.h"

enum { PINNED_BYTES_MAX = 1 << 30 };

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

/* Looks before it opens, since opening a device can have effects. */
static int open_code(const char *path)
{
    AUTO_CLOSE int found = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (found < 0 || fstat(found, &status) < 0)
        return fail_errno("cannot open %s", path);
    if (!S_ISREG(status.st_mode))
        return fail("%s is not a regular file", path);
    if (status.st_size > PINNED_BYTES_MAX)
        return fail("%s is larger than 1 GiB, the most that can be pinned", path);
    int fd = open(strf("/proc/self/fd/%d", found), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? fail_errno("cannot read %s", path) : fd;
}

static int write_digest(int fd, const char *path, struct buffer *answer)
{
    const char *sha256 = digest_fd(fd, path);
    if (sha256)
        buffer_add_field(answer, sha256);
    return sha256 ? 0 : -1;
}

/* A sandbox may have written the file. */
static const char *digest_confined(int fd, const char *path)
{
    struct strings answer;
    return read_confined(write_digest, fd, path, &answer) < 0 ? NULL : answer.at[0];
}

#define USE_HOSTS_INTERPRETER                                                                      \
    "name an interpreter that no sandbox can write, such as one in /usr/bin"

/* A digest is not enough: an interpreter loads code from around its own path, as python does from a
 * virtualenv's site-packages. */
static int refuse_exposed_interpreter(struct reach reach, const char *program)
{
    /* Another sandbox's reach is a guess, and too wide a one to refuse the user's own tools. */
    reach.unknown_sandbox = false;
    const char *real = canonical_path(program);
    if ((companion_is_interpreter(program) || (real && companion_is_interpreter(real))) &&
        can_tamper_with(&reach, program))
        return fail("a sandbox can change the interpreter %s, or the libraries beside "
                    "it; " USE_HOSTS_INTERPRETER,
                    program);
    return 0;
}

/* The kernel would open the interpreter by its name, unchecked. */
static int check_shebang(const struct reach *reach, int fd, const char *path)
{
    struct strings words = companion_shebang(fd);
    vec_each (word, &words)
        if ((word == words.at || strchr(*word, '/')) && can_tamper_with(reach, *word))
            return fail(
                "the #! line of %s names %s, which a sandbox can change; " USE_HOSTS_INTERPRETER,
                path, *word);
    return 0;
}

/* execve would say only that the script itself does not exist. */
static int check_interpreter(int fd, const char *path)
{
    struct strings words = companion_shebang(fd);
    if (!words.count)
        return 0;
    bool by_env = words.count == 2 && str_eq(path_name(words.at[0]), "env");
    if (str_ends(words.at[by_env], "\r"))
        return fail("%s has Windows (CRLF) line endings, which break its #! line; convert them to "
                    "LF",
                    path);
    if (!is_program(words.at[0]))
        return fail("the #! line of %s names %s, which is no program on the host", path,
                    words.at[0]);
    return 0;
}

/* ---- When a command is added ---- */

/* Many tools take a program or script to run among their arguments. */
static bool looks_like_code(const char *path)
{
    static const char *const endings[] = {".sh", ".bash", ".py",  ".js",  ".mjs", ".cjs", ".ts",
                                          ".rb", ".pl",   ".php", ".lua", ".awk", ".sed", ".jar"};
    AUTO_CLOSE int fd = open_code(path);
    array_each (ending, endings)
        if (fd >= 0 && str_ends(path, *ending))
            return true;
    return is_program(path) || companion_shebang(fd).count;
}

/* What the sandboxes of the workspace's owner could ever write. Each call checks again, for its own
 * user, so a ledger that cannot be read is no error here. */
static struct reach owners_reach(const char *workspace)
{
    struct stat status;
    struct reach reach = {.writable = strings_from(LIST(workspace))};
    const struct passwd *owner = stat(workspace, &status) == 0 ? getpwuid(status.st_uid) : NULL;
    if (owner)
        (void)reach_add_ledger(
            &reach, &(struct host){.state_dir = path_join(owner->pw_dir, USER_STATE_DIR)});
    return reach;
}

int companion_pin(struct companion *companion, const char *search_path)
{
    struct strings *command = &companion->command;
    const char *name = command->at[0];
    const char *program =
        strchr(name, '/') ? path_join(companion->workspace, name) : find_program(name, search_path);
    const char *real = program ? canonical_path(program) : NULL;
    size_t script;
    if (companion_check_command(command, real ? real : name, &script) < 0)
        return -1;
    if (!program || program[0] != '/')
        return fail("there is no program '%s' on PATH; give its path, and each argument as a "
                    "word of its own",
                    name);
    command->at[0] = path_clean(program);
    if (access(command->at[0], F_OK) < 0)
        return fail_errno("cannot find %s", command->at[0]);
    if (!is_program(command->at[0]))
        return fail("%s is not an executable file; use chmod +x, or name its interpreter first",
                    command->at[0]);

    struct reach reach = owners_reach(companion->workspace);
    if (refuse_exposed_interpreter(reach, command->at[0]) < 0)
        return -1;
    for (size_t i = 0; i < command->count; i++) {
        const char *path = path_join(companion->workspace, command->at[i]);
        if (i != script && !looks_like_code(path))
            continue;
        AUTO_CLOSE int fd = open_code(path);
        const char *sha256 = fd < 0 ? NULL : digest_fd(fd, path);
        if (!sha256 || ((i == 0 || i != script) && check_shebang(&reach, fd, path) < 0) ||
            (i == 0 && check_interpreter(fd, path) < 0))
            return -1;
        vec_push(&companion->pins, (struct companion_pin){i, sha256});
    }
    return 0;
}

/* ---- When it is called ---- */

static int sealed_copy(int fd, const char *path)
{
    const unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    AUTO_CLOSE int copy = memfd_create("companion", flags | MFD_EXEC);
    if (copy < 0 && errno == EINVAL) /* before Linux 6.3 */
        copy = memfd_create("companion", flags);
    if (copy < 0)
        return fail_errno("cannot make an executable copy of %s (see vm.memfd_noexec)", path);
    ssize_t sent = 1;
    for (off_t at = 0; sent > 0 && at <= PINNED_BYTES_MAX;)
        sent = sendfile(copy, fd, &at, 1 << 24);
    if (sent < 0 || lseek(copy, 0, SEEK_SET) < 0 ||
        fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
        return fail_errno("cannot copy %s", path);
    return take_fd(&copy);
}

/* Digests the copy and not the file, which may change at any moment. */
static int checked_copy(const char *path, const char *sha256)
{
    AUTO_CLOSE int fd = open_code(path);
    AUTO_CLOSE int copy = fd < 0 ? -1 : sealed_copy(fd, path);
    const char *found = copy < 0 ? NULL : digest_confined(copy, path);
    if (!found)
        return -1;
    if (!str_eq(found, sha256))
        return fail("%s has changed since it was added, so it is refused. The user can read it, "
                    "and add it again with sudo claude-sandbox companion add",
                    path);
    return take_fd(&copy);
}

static void insert_word(struct strings *argv, size_t index, const char *word)
{
    vec_push(argv, word);
    memmove(argv->at + index + 1, argv->at + index, (argv->count - 1 - index) * sizeof *argv->at);
    argv->at[index] = word;
}

/* Some interpreters need an option to read a script from a descriptor. */
static void help_interpreter(struct invocation *invocation, const struct strings *shebang)
{
    const char *option = companion_descriptor_option(invocation->argv.at[0]);
    if (!shebang->count && option && invocation->copies.count)
        insert_word(&invocation->argv, 1, option);
    if (!shebang->count || !invocation->copies.count ||
        !(option = companion_descriptor_option(shebang->at[shebang->count - 1])))
        return;
    invocation->argv.at[0] = invocation->program;
    insert_word(&invocation->argv, 0, option);
    for (size_t i = shebang->count; i--;)
        insert_word(&invocation->argv, 0, shebang->at[i]);
    invocation->program = shebang->at[0];
}

int invocation_prepare(struct invocation *invocation, const struct companion *companion,
                       const struct caller *caller)
{
    struct reach reach = {.unknown_sandbox = !caller->writable};
    if (caller->writable)
        strings_extend(&reach.writable, *caller->writable);
    if (caller->writable && caller->host->uid == 0 &&
        reach_covers(&reach, companion_file(companion->workspace, companion->keyword)))
        return fail("this sandbox can write " COMPANION_STORE ", so nothing there is trusted; "
                    "narrow allow-write");
    vec_push(&reach.writable, companion->workspace);
    if (reach_add_ledger(&reach, caller->host) < 0 ||
        refuse_exposed_interpreter(reach, companion->command.at[0]) < 0)
        return -1;

    *invocation =
        (struct invocation){.program = companion->command.at[0],
                            .argv = strings_from(companion->command.at),
                            .env = untampered_environment(&reach, &caller->host->env, NULL)};
    env_set(&invocation->env, "PWD", companion->workspace);
    AUTO_CLOSE int program = -1;
    vec_each (pin, &companion->pins) {
        const char *path = path_join(companion->workspace, companion->command.at[pin->word]);
        if (!can_tamper_with(&reach, path))
            continue;
        int copy = checked_copy(path, pin->sha256);
        if (copy < 0)
            return -1;
        vec_push(&invocation->copies, copy);
        *(pin->word ? &invocation->argv.at[pin->word] : &invocation->program) =
            strf("/dev/fd/%d", copy);
    }

    /* A program that may be run but not read is no script. */
    if ((program = open_code(invocation->program)) < 0)
        return 0;
    struct strings shebang = companion_shebang(program);
    if (check_shebang(&reach, program, companion->command.at[0]) < 0 ||
        check_interpreter(program, companion->command.at[0]) < 0)
        return -1;
    help_interpreter(invocation, &shebang);
    return 0;
}

void invocation_close(struct invocation *invocation)
{
    vec_each (copy, &invocation->copies)
        close_fd(copy);
}

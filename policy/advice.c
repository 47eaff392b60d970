#include "policy/advice.h"

#include <errno.h>
#include <sys/stat.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/inside.h"
#include "policy/plan/parts.h"

enum { KEY_FILE_MAX = 64 << 10 };

static bool holds_any(const char *path, const char *const *marks)
{
    struct stat status;
    bool regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    const char *content = regular ? read_file(AT_FDCWD, path, KEY_FILE_MAX, NULL) : NULL;
    for (; content && *marks; marks++)
        if (strstr(content, *marks))
            return true;
    return false;
}

/* Binary key stores have no mark to search for. */
static bool is_key_store(const char *path)
{
    return str_matches_any(
        path, LIST("*.p12", "*.pfx", "*/private-keys-v1.d", "*/private-keys-v1.d/*"), 0);
}

bool is_private_key(const char *path)
{
    return is_key_store(path) || holds_any(path, LIST("PRIVATE KEY-----", "PRIVATE KEY BLOCK-----",
                                                      "PuTTY-User-Key-File-", "AGE-SECRET-KEY-"));
}

/* With ssh-agent = on, the public files of ~/.ssh come in too. */
static bool is_for_ssh(const struct plan *plan, const char *path, bool seen)
{
    const char *name = path_name(path);
    if (folder_is_below(plan, path, ".ssh") ||
        str_matches_any(name, LIST("id_rsa", "id_dsa", "id_ecdsa*", "id_ed25519*"), 0))
        return true;
    return seen &&
           (holds_any(path, LIST("OPENSSH PRIVATE KEY")) || str_eq(path, ssh_agent_socket(plan)));
}

/* A new folder beside the workspace is what `git worktree add ../NAME` wants. */
static const char *note_on_new_folder(const struct plan *plan, const char *path)
{
    const char *line = config_line(KEY_ALLOW_WRITE, path);
    if (!line || !str_eq(path_parent(path), path_parent(plan->workspace)) ||
        strchr(path_name(path), '.') || plan->config->locked_at[KEY_ALLOW_WRITE])
        return "";
    return strf(" For a new folder there, such as a git worktree, make it on the host and add: %s",
                line);
}

struct advice advise_on_path(const struct plan *plan, const char *path)
{
    bool seen = !inside_sandbox();
    struct stat status = {0};
    if (seen && stat(path, &status) < 0)
        return (struct advice){.note = errno == EACCES ? "You cannot reach it on the host either."
                                                       : strf("It does not exist on the host.%s",
                                                              note_on_new_folder(plan, path))};
    if (is_for_ssh(plan, path, seen))
        return (struct advice){
            config_on(plan->config, KEY_SSH_AGENT) ? NULL : config_line(KEY_SSH_AGENT, "on"),
            "Keep private keys outside: through ssh-agent the sandbox uses them, and cannot read "
            "them."};
    if (seen ? is_private_key(path)
             : is_key_store(path) || str_matches_any(path, LIST("*.key", "*key.pem", "*.ppk"), 0))
        return (struct advice){.note =
                                   "It is a private key, which the sandbox could send anywhere."};
    if (seen ? S_ISSOCK(status.st_mode)
             : str_matches_any(path, LIST("*.sock", "*.socket", "*/.s.PGSQL.*"), 0))
        return (struct advice){config_line(KEY_ALLOW_SOCKET, path),
                               "A socket lets the sandbox do all that its service can. For a "
                               "container engine, that is as good as the host."};
    if (str_after(path, "/dev/") && !path_within(path, "/dev/shm"))
        return (struct advice){.line = config_line(KEY_ALLOW_DEVICE, path)};

    const char *objection = folder_objection(plan, path);
    const char *note = seen ? NULL
                            : strf("Whether it exists on the host cannot be seen from here.%s",
                                   note_on_new_folder(plan, path));
    if (objection && path_within(path, plan->host->home))
        note = strf("Take care: it %s, and the sandbox can send on what it reads.", objection);
    return (struct advice){config_line(KEY_ALLOW_READ, path), note};
}

/* The traps in a folder of hooks. */
#include <errno.h>

#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/review/traps.h"

enum { HOOKS_MAX = 256, HOOK_DIGEST_MAX = 1 << 18 };

/* Git LFS puts these into every ordinary clone. Only their message differs between releases. */
static bool is_lfs_hook(const char *text, const char *name)
{
    const char *rest = str_after(text, "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { ");
    const char *message = rest ? str_after(rest, "echo >&2 \"") : NULL;
    if (rest && !message)
        message = str_after(rest, "printf >&2 \"\\n%s\\n\\n\" \"");
    return message && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz-")] &&
           str_eq(message + strcspn(message, "\"$`\n"),
                  strf("\"; exit 2; }\ngit lfs %s \"$@\"\n", name));
}

/* Null for a large or unreadable one. */
static const char *read_hook(const char *path, size_t *size)
{
    return read_file_exact(AT_FDCWD, path, HOOK_DIGEST_MAX, size);
}

static bool is_copy(const struct strings *folders, const char *name, const char *bytes, size_t size)
{
    vec_each (folder, folders) {
        const char *path = resolve_from(*folder, name).path;
        size_t original_size = 0;
        const char *original =
            path && inspect(path).mode & 0111 ? read_hook(path, &original_size) : NULL;
        if (original && original_size == size && !memcmp(original, bytes, size))
            return true;
    }
    return false;
}

static void examine_hook(struct scan *scan, const char *path, const struct strings *originals)
{
    const char *name = path_name(path), *real = resolve_from(path_parent(path), name).path;
    struct file_info hook = inspect(real ? real : path);
    bool runs = hook.mode & 0111 && !S_ISDIR(hook.mode);
    /* A symlink counts even if its target is missing or not executable, which may change later. */
    if (!str_eq(real, path) && (!runs || scan->trusting))
        trap_add(scan, path, "git hook", strf("link %s", real ? real : ""));
    if (!real || !runs)
        return;
    size_t size = 0;
    const char *text = read_hook(real, &size);
    if (!text)
        trap_add(scan, path, "git hook", hook.stamp);
    else if (!(strlen(text) == size && is_lfs_hook(text, name)) &&
             (scan->trusting || !is_copy(originals, name, text, size)))
        trap_add(scan, path, "git hook", digest_bytes(text, size));
}

/* A hook is passed over if one of the `originals` folders has the same hook, byte for byte. */
static void examine_hooks(struct scan *scan, const char *folder, const char *name,
                          const struct strings *originals)
{
    if (trap_is_guarded(scan, path_join(folder, name)))
        return;
    const char *hooks = trap_past_links(scan, folder, name, "git hooks behind a symlink");
    if (!hooks || !path_within_any(hooks, &scan->scope->roots))
        return;
    struct listing listing;
    /* Git opens a hook by its name, so it needs no right to list the folder. */
    if (inspect_folder(hooks, HOOKS_MAX, &listing) < 0 &&
        (errno == ENOENT || errno == ENOTDIR ||
         trap_add(scan, hooks, "git hooks that cannot be listed", "unlisted")))
        return;
    /* No hook has a dot in its name; the samples and what was disarmed do. */
    vec_each (hook, &listing)
        if (!hook->folder && !strchr(path_name(hook->path), '.'))
            examine_hook(scan, hook->path, originals);
}

void traps_in_hooks(struct scan *scan, const char *common_dir)
{
    examine_hooks(scan, common_dir, "hooks", &(struct strings){0});
}

/* A hooksPath folder that existed at launch is tracked by git, so changes there are reported and
 * not renamed. A new worktree has copies of the same hooks. */
void traps_in_hooks_path(struct scan *scan, const char *tree, const char *value)
{
    const struct scope *scope = scan->scope;
    if (!value || !*value)
        return;
    const char *folder = resolve_from(tree, value).path;
    if (!folder || !strings_has(&scope->hooks_paths, folder))
        examine_hooks(scan, tree, value, &scope->hooks_paths);
}

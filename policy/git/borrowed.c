#include "policy/git/borrowed.h"

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/git/layout.h"
#include "policy/links.h"

enum { ALTERNATES_MAX = 64 << 10, BORROWED_MAX = 16 };

static bool is_object_store(const char *real)
{
    return str_eq(path_name(real), "objects") && is_folder(path_join(real, "pack")) &&
           git_is_git_dir(path_parent(real));
}

/* Follows info/alternates, recursively. A sandbox can write that file, so a line counts only if it
 * names another repository's objects, and a suspect symlink is replaced by its target. */
void git_add_borrowed(const struct plan *plan, const char *objects, struct strings *borrowed)
{
    const char *text =
        read_file(AT_FDCWD, path_join(objects, "info/alternates"), ALTERNATES_MAX, NULL);
    struct strings lines = str_split(text ? text : "", "\n");
    vec_each (line, &lines) {
        const char *path = path_clean(path_join(objects, *line));
        struct resolved store = links_resolve(plan->links, path);
        path = store.suspect ? store.path : path;
        if (borrowed->count == BORROWED_MAX || strings_has(borrowed, path) ||
            !is_object_store(store.path))
            continue;
        vec_push(borrowed, path);
        git_add_borrowed(plan, store.path, borrowed);
    }
}

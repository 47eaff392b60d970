/* Copies the objects that a clone made inside has borrowed. */
#include "sandbox/warden/review/disarm.h"

#include <stdio.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/git/mirror.h"

enum { ALTERNATES_MAX = 1 << 20 };

/* Copies, not hard links: a later run can write the clone. In name order an .idx would come before
 * its .pack, so the order is reversed. */
static int copy_folder(int from, int to, const char *name)
{
    AUTO_CLOSE int source = open_folder_exact(from, name);
    AUTO_CLOSE int target = source < 0 ? -1 : make_folders(to, name, 0777);
    struct strings names;
    if (target < 0 || list_folder(source, ".", &names) < 0)
        return -1;
    while (names.count--) {
        const char *file = names.at[names.count], *draft = "tmp_obj_claude-sandbox";
        if (!file_exists(target, file) && !str_after(file, "tmp_") &&
            !str_after(file, "multi-pack-index") &&
            (mirror_file(source, file, target, draft) < 0 ||
             renameat(target, draft, target, file) < 0))
            return fail("cannot copy the objects that it borrows: %s", failure());
    }
    return 0;
}

static int copy_store(const char *store, int objects)
{
    AUTO_CLOSE int from = open_folder_exact(AT_FDCWD, store);
    struct strings names;
    if (from < 0 || list_folder(from, ".", &names) < 0)
        return -1;
    vec_each (name, &names)
        if ((strlen(*name) == 2 || str_eq(*name, "pack")) && copy_folder(from, objects, *name) < 0)
            return -1;
    return 0;
}

int dissociate(const char *alternates)
{
    AUTO_CLOSE int objects = open_exact(AT_FDCWD, path_parent(path_parent(alternates)), O_PATH, 0);
    AUTO_CLOSE int info = objects < 0 ? -1 : open_exact(objects, "info", O_PATH, 0);
    const char *text = info < 0 ? NULL : read_file_exact(info, "alternates", ALTERNATES_MAX, NULL);
    if (!text)
        return -1;
    struct strings lines = str_split(text, "\n");
    struct buffer kept = {0};
    vec_each (line, &lines) {
        const char *store = str_after(*line, INSIDE_HOST_GIT);
        /* If the copy fails, or the host's store borrows in turn, the clone borrows from that. */
        if (!store || file_exists(AT_FDCWD, path_join(store, "info/alternates")) ||
            copy_store(store, objects) < 0)
            buffer_addf(&kept, "%s\n", store ? store : *line);
    }
    if (!kept.count)
        return unlinkat(info, "alternates", 0) < 0 ? fail_errno("cannot remove it") : 0;
    return replace_file(info, "alternates", kept.at, kept.count, 0644);
}

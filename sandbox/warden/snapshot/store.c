#include "sandbox/warden/snapshot/store.h"

#include <errno.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/confine.h"

#define GIT_DIR WARDEN_SCRATCH "/store"

void store_borrow(struct store *store, const char *common_dir)
{
    if (!strchr(common_dir, '\n')) /* an alternates file has one path on each line */
        strings_add_once(&store->lenders, common_dir);
}

static int make_git_dir(struct store *store)
{
    static const char head[] = "ref: refs/heads/none\n";
    struct buffer alternates = {0};
    buffer_addf(&alternates, "%s/objects\n", store->objects.path);
    vec_each (lender, &store->lenders)
        if (is_folder(path_join(*lender, "objects")))
            buffer_addf(&alternates, "%s/objects\n", *lender);
    AUTO_CLOSE int refs = make_folders(AT_FDCWD, GIT_DIR "/refs", 0700);
    AUTO_CLOSE int info = make_folders(AT_FDCWD, GIT_DIR "/objects/info", 0700);
    if (refs < 0 || info < 0 ||
        replace_file(AT_FDCWD, GIT_DIR "/HEAD", head, sizeof head - 1, 0600) < 0 ||
        replace_file(info, "alternates", alternates.at, alternates.count, 0600) < 0)
        return -1;
    batch_stop(&store->reader);
    store->lenders_written = store->lenders.count + 1;
    return 0;
}

int store_prepare_call(struct store *store, struct git_call *call)
{
    vec_push(&call->env, "GIT_DIR=" GIT_DIR);
    call->cwd = call->cwd ? call->cwd : GIT_DIR "/refs"; /* an empty work tree */
    call->seconds = 600;
    return store->lenders_written == store->lenders.count + 1 ? 0 : make_git_dir(store);
}

int store_read(struct store *store, const char *type, struct oid id, struct buffer *bytes)
{
    if (object_read(&store->objects, type, id, bytes) == 0)
        return 0;
    if (errno != ENOENT || !store->lenders.count)
        return -1;
    struct git_call call = {.args = LIST("cat-file", "--batch")};
    if (store_prepare_call(store, &call) < 0 ||
        (!store->reader.answers && batch_start(&store->reader, call) < 0))
        return -1;
    if (batch_object(&store->reader, oid_text(id), bytes) < 0) {
        batch_stop(&store->reader);
        return -1;
    }
    return oid_equal(object_id(type, bytes->at, bytes->count), id)
               ? 0
               : fail("its content in the repository is damaged");
}

const char *tree_item_text(struct oid tree)
{
    return strf("40000 %s", oid_text(tree));
}

int store_list(struct store *store, const char *item, struct pairs *entries)
{
    struct oid id;
    struct buffer rest = {0};
    *entries = (struct pairs){0};
    if (item && oid_parse(str_after(item, "40000 "), &id) &&
        store_read(store, "tree", id, &rest) < 0)
        return -1;
    for (struct tree_item next; tree_next(&rest, &next);)
        vec_push(entries, {next.name, strf("%o %s", next.mode, oid_text(next.id))});
    pairs_sort(entries);
    return 0;
}

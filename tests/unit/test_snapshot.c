#include "policy/base/file.h"
#include "sandbox/warden/snapshot/snapshot.h"
#include "tests/unit/unit.h"

#define ID "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

/* In the form of release 0.2.0, which wrote nulls and empty lists. */
static const char released[] =
    "{\"version\":1,\"tree\":\"" ID "\",\"umask\":\"22\",\"modes\":{\"key\":\"600\"},"
    "\"skipped\":{},\"nested\":[],\"repositories\":[{\"work_tree\":\"/p\",\"git_dir\":\"/p/.git\","
    "\"common_dir\":\"/p/.git\",\"commit\":null,\"operation\":\"merge\",\"error\":null,"
    "\"refs\":{\"HEAD\":\"refs/heads/main\"},\"stashes\":{},\"staged\":{\"a\":\"\"},"
    "\"copies\":{}}]}";

static void a_released_snapshot_opens(void **state)
{
    (void)state;
    struct store store = {0};
    struct snapshot snapshot;
    struct oid id = object_id("blob", released, strlen(released));
    const char *folder = mkdtemp(strf("/tmp/snapshot-XXXXXX"));
    assert_int_equal(objects_open(&store.objects, folder), 0);
    assert_int_equal(object_write(&store.objects, "blob", id, released, strlen(released)), 0);
    assert_int_equal(snapshot_load(&store, id, &snapshot), 0);
    assert_int_equal(remove_tree(AT_FDCWD, folder), 0);

    assert_string_equal(oid_text(snapshot.tree), ID);
    assert_int_equal(snapshot.umask, 022);
    assert_string_equal(pairs_get(&snapshot.modes, "key"), "600");
    assert_int_equal(snapshot.repositories.count, 1);
    const struct repository *repo = snapshot.repositories.at;
    assert_true(!repo->commit && !repo->error);
    assert_string_equal(repo->operation, "merge");
    assert_string_equal(pairs_get(&repo->refs, "HEAD"), "refs/heads/main");
    assert_string_equal(pairs_get(&repo->staged, "a"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_released_snapshot_opens)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

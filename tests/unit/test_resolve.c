#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/resolve.h"
#include "tests/unit/unit.h"

static const char *top;

static int make_tree(void **state)
{
    (void)state;
    top = canonical_path(mkdtemp(strf("/tmp/resolve-XXXXXX")));
    AUTO_CLOSE int dir = open_folder_exact(AT_FDCWD, top);
    AUTO_CLOSE int inner = make_folders(dir, "a/a", 0700);
    return write_file_exact(inner, "file", "", 0, 0600) || symlinkat("a/a", dir, "in") ||
           symlinkat("../..", inner, "up") || symlinkat(top, inner, "in") ||
           symlinkat("loop", dir, "loop") || symlinkat("/", dir, "up");
}

static int remove_top(void **state)
{
    (void)state;
    return remove_tree(AT_FDCWD, top);
}

static void agrees_with_realpath(void **state)
{
    (void)state;
    static const char *const parts[] = {"a", "a", "in", "in", "up", "..", ".", "", "file", "loop"};
    unsigned seed = 1, existing = 0;
    for (int round = 0; round < 5000; round++) {
        ARENA_SCOPE;
        const char *name = ".";
        for (int left = rand_r(&seed) % 6; left; left--)
            name = strf("%s/%s", name, parts[(size_t)rand_r(&seed) % LENGTH(parts)]);
        if (str_ends(name, "/")) /* only realpath then insists on a folder */
            continue;
        const char *real = canonical_path(path_join(top, name));
        struct resolved found = resolve_from(top, name);
        if (!str_eq(real, found.exists ? found.path : NULL))
            fail_msg("%s", name);
        existing += found.exists && found.links.count;
    }
    assert_true(existing > 200);
}

static void tells_what_it_cannot_know(void **state)
{
    (void)state;
    assert_string_equal(resolve_from(top, "no/../in/new").path, path_join(top, "a/a/new"));
    assert_null(resolve_from(top, "loop").path);
    assert_null(resolve_from(top, "up/proc/self/cwd").path);
    struct buffer name = {0};
    for (int i = 0; i < 500000; i++)
        buffer_addf(&name, "b/");
    assert_null(resolve_from(top, name.at).path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_realpath),
                                       cmocka_unit_test(tells_what_it_cannot_know)};
    return cmocka_run_group_tests(tests, make_tree, remove_top);
}

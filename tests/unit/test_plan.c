/* The table of mounts: its order, and what finishing adds and drops. */
#include "tests/unit/unit.h"

#include "policy/plan/parts.h"
#include "policy/plan/patterns.h"

static struct plan plan_of(const struct mount *rows, size_t count)
{
    struct plan plan = {.workspace = "/w", .links = arena_alloc(sizeof *plan.links)};
    for (size_t i = 0; i < count; i++)
        plan_add(&plan, rows[i]);
    return plan;
}

static const char *finished(struct plan *plan)
{
    struct buffer all = {0};
    assert_int_equal(plan_finish(plan), 0);
    vec_each (row, &plan->mounts)
        buffer_addf(&all, "%s %s;", mount_kind_name(row->kind), row->path);
    return buffer_text(&all);
}

/* A guard that the launcher creates needs nothing on this machine. */
#define GUARD(guard, where)                                                                        \
    {                                                                                              \
        .kind = (guard), .path = (where), .create = CREATE_FOLDER                                  \
    }
#define ROW(what, where)                                                                           \
    {                                                                                              \
        .kind = (what), .path = (where)                                                            \
    }

static void guards_pin_their_writable_ancestors(void **state)
{
    (void)state;
    const struct mount rows[] = {
        GUARD(MOUNT_HIDE, "/w/a/b/secret"),
        GUARD(MOUNT_PROTECT, "/w/a/b/secret"),
        ROW(MOUNT_WRITE, "/w"),
        ROW(MOUNT_READ, "/w-2"),
        GUARD(MOUNT_PROTECT, "/w-2/x"),
        GUARD(MOUNT_HIDE, "/w-2/y/z"),
        GUARD(MOUNT_HIDE, "/not/shown"),
        GUARD(MOUNT_PIN, "/w"),
    };
    struct plan plan = plan_of(rows, LENGTH(rows));
    assert_string_equal(finished(&plan), "write /w;pin /w/a;pin /w/a/b;hide /w/a/b/secret;"
                                         "read /w-2;hide /w-2/y/z;");
    assert_true(plan_writes(&plan, "/w/a/b/other"));
    assert_false(plan_writes(&plan, "/w/a/b/secret/key") || plan_writes(&plan, "/w-2"));
    assert_null(plan_host_path(&plan, "/w/a/b/secret/key"));
    assert_string_equal(plan_host_path(&plan, "/w-2/y"), "/w-2/y");
}

static void the_later_row_wins_and_the_deeper_decides(void **state)
{
    (void)state;
    const struct mount rows[] = {
        ROW(MOUNT_WRITE, "/h/r/.git"),
        ROW(MOUNT_SEALED, "/h/r"),
        ROW(MOUNT_READ, "/h/r"),
        ROW(MOUNT_SCRATCH, "/h"),
        {MOUNT_WRITE, "/h/.cache", .source = "/state/cache"},
    };
    struct plan plan = plan_of(rows, LENGTH(rows));
    assert_string_equal(finished(&plan), "scratch /h;write /h/.cache;read /h/r;write /h/r/.git;");
    assert_true(plan_writes(&plan, "/h/r/.git/index") && plan_writes(&plan, "/state/cache/x"));
    assert_false(plan_writes(&plan, "/h/r/file") || plan_writes(&plan, "/h/.cache/x"));
}

static void a_read_only_workspace_has_no_writable_part(void **state)
{
    (void)state;
    const struct mount rows[] = {ROW(MOUNT_WRITE, "/w"), ROW(MOUNT_WRITE, "/w/sub"),
                                 GUARD(MOUNT_PROTECT, "/w/hooks"), ROW(MOUNT_WRITE, "/state")};
    struct plan plan = plan_of(rows, LENGTH(rows));
    plan.workspace_read_only = true;
    assert_string_equal(finished(&plan), "write /state;read /w;read /w/sub;");
}

static void patterns_cover_a_match_and_all_below_it(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"**/.env", "/w[1]/.env", "/w[1]/.env"},
        {"**/.env", "/w[1]/a/.b/.env/x", "/w[1]/a/.b/.env"},
        {"**/.env", "/w1/.env", ""},
        {"**/.env", "/w[1]/.git/.env", ""},
        {"**/.env", "/w[1]/a.env", ""},
        {"**/**/k/**/*.pem", "/w[1]/k/k/a/b.pem", "/w[1]/k/k/a/b.pem"},
        {"**/k/*.pem", "/w[1]/k/a/b.pem", ""},
        {"a/**", "/w[1]/a/b", "/w[1]/a"},
        {"*.pem", "/w[1]/a/b.pem", ""},
        {"[id].js", "/w[1]/[id].js", "/w[1]/[id].js"},
        {"../v*/k", "/v2/k", "/v2/k"},
        {"/**/k", "/k/a/k/b", "/k/a/k"},
    };
    array_each (row, cases) {
        struct pattern pattern = pattern_new(KEY_HIDE, &(struct setting){(*row)[0], "f"}, "/w[1]");
        assert_string_equal(str_slice((*row)[1], pattern_covers(&pattern, (*row)[1])), (*row)[2]);
    }
}

static void thousands_of_rows_are_each_found(void **state)
{
    (void)state;
    struct plan plan = plan_of((struct mount[]){ROW(MOUNT_WRITE, "/w")}, 1);
    for (int n = 0; n < 5000; n++) {
        plan_add(&plan, (struct mount){MOUNT_WRITE, strf("/w/%d/.git", n),
                                       .source = strf("/state/%d", n)});
        plan_add(&plan, (struct mount)GUARD(MOUNT_PROTECT, strf("/w/%d/.git/hooks", n)));
    }
    assert_int_equal(plan_finish(&plan), 0);
    for (int n = 0; n < 5000; n++) {
        assert_string_equal(plan_host_path(&plan, strf("/w/%d/.git/x", n)), strf("/state/%d/x", n));
        assert_true(plan_writes(&plan, strf("/state/%d/x", n)));
        assert_false(plan_writes(&plan, strf("/state/%d/hooks/x", n)) ||
                     plan_writes(&plan, strf("/w/%d/.git/x", n)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(guards_pin_their_writable_ancestors),
        cmocka_unit_test(the_later_row_wins_and_the_deeper_decides),
        cmocka_unit_test(patterns_cover_a_match_and_all_below_it),
        cmocka_unit_test(thousands_of_rows_are_each_found),
        cmocka_unit_test(a_read_only_workspace_has_no_writable_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

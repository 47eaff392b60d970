/* What the host's config becomes, byte for byte. */
#include "policy/git/merge.h"
#include "policy/git/risk.h"
#include "tests/unit/unit.h"

#define CORE "# mine\n[core]\n\tbare = false ; why\n"
#define ORIGIN "[remote \"origin\"]\n\turl = https://example.com/a\n"
#define MAIN "[branch \"main\"]\n\tmerge = refs/heads/main\n\tremote = origin\n"
#define PROMISOR "\tpromisor = true\n"
#define PER_TREE "[extensions]\n\tworktreeconfig = true\n"
#define PARTIAL "[extensions]\n\tpartialClone = origin\n"

static bool trusts_srv(const char *path, const void *context)
{
    (void)context;
    return str_after(path, "/srv/");
}

static struct git_text text_of(const char *text)
{
    return (struct git_text){text, strlen(text)};
}

static void merges(void **state)
{
    (void)state;
    static const struct {
        const char *base, *copy, *host /* null: the base */, *new_host, *refused;
    } cases[] = {
        {CORE, CORE ORIGIN MAIN, NULL, CORE MAIN ORIGIN, ""},
        {CORE ORIGIN MAIN, CORE, NULL, CORE, ""},
        {CORE, CORE "\tautocrlf = input\n\tpager = x\n", NULL, CORE "\tautocrlf = input\n",
         "core.pager = x;"},
        {CORE, CORE PER_TREE, NULL, CORE PER_TREE, ""},
        {CORE PER_TREE, CORE, NULL, CORE PER_TREE, "unset extensions.worktreeconfig;"},
        {"[core]\nbare\n", PER_TREE, NULL, "[core]\nbare\n",
         "unset core.bare;extensions.worktreeconfig = true;"},
        {CORE, "", NULL, CORE, "unset core.bare;"},
        {CORE, CORE ORIGIN, CORE "[alias]\n\tx = y", CORE "[alias]\n\tx = y\n" ORIGIN, ""},
        {"[user] name = a\n", "[user]\nname = \" b#\"", NULL, "[user]\n\tname = \" b#\"\n", ""},
        {"[user]\nname = a\n", "[user]\nname = b\n", "[user]\nname = c\n", "[user]\nname = c\n",
         "user.name = b;"},
        {"", MAIN, NULL, "[branch \"main\"]\n\tmerge = refs/heads/main\n",
         "branch.main.remote = origin;"},
        {"", "[remote \"x\"]\nurl = ext::sh\nfetch = a:b\n", NULL, "",
         "remote.x.fetch = a:b;remote.x.url = ext::sh;"},
        {"", "[remote \"x\"]\nurl = /srv/a\n[remote \"y\"]\nurl = ./b\n", NULL,
         "[remote \"x\"]\n\turl = /srv/a\n", "remote.y.url = ./b;"},
        {ORIGIN MAIN, MAIN, NULL, ORIGIN MAIN, "unset remote.origin.url;"},
        {ORIGIN PROMISOR, "[remote \"origin\"]\n" PROMISOR, NULL, ORIGIN PROMISOR,
         "unset remote.origin.url;"},
        {PARTIAL ORIGIN, PARTIAL, NULL, PARTIAL ORIGIN, "unset remote.origin.url;"},
        {ORIGIN, "", ORIGIN MAIN, ORIGIN MAIN, "unset remote.origin.url;"},
        {"", "[remote \"x\"]\nurl = localhost:a\n[remote]\npushDefault = ssh://127.1/a\n", NULL, "",
         "remote.pushdefault = ssh://127.1/a;remote.x.url = localhost:a;"},
        {"", "[http]\nproxy = http://me:secret@proxy\n", NULL, "",
         "http.proxy = http://***@proxy;"},
        {"", "[remote \"x\"]\nurl\npushurl\n[remote]\npushDefault\n[branch \"b\"]\nremote\n", NULL,
         "",
         "branch.b.remote = true;remote.pushdefault = true;remote.x.pushurl = true;"
         "remote.x.url = true;"},
    };
    array_each (one, cases) {
        struct git_merge merge = {.base = text_of(one->base),
                                  .copy = text_of(one->copy),
                                  .host = text_of(one->host ? one->host : one->base),
                                  .trusts_path = trusts_srv};
        assert_int_equal(git_merge(&merge), 0);
        assert_string_equal(str_slice(merge.new_host.at, merge.new_host.size), one->new_host);
        struct buffer refused = {0};
        vec_each (change, &merge.changes)
            if (change->refusal)
                buffer_addf(&refused, "%s;", git_change_text(change));
        assert_string_equal(buffer_text(&refused), one->refused);
    }
}

static void the_copy_keeps_what_was_refused(void **state)
{
    (void)state;
    struct git_merge merge = {text_of(CORE), text_of(CORE "\tpager = x\n"),
                              .host = text_of(CORE ORIGIN)};
    assert_int_equal(git_merge(&merge), 0);
    assert_string_equal(merge.new_copy.at, CORE "\tpager = x\n" ORIGIN);
}

/* A backslash at the very end would swallow the line that is appended. */
static void an_edit_that_would_be_misread_is_refused(void **state)
{
    (void)state;
    const char *base = "[core]\npager = less \\";
    struct git_merge merge = {text_of(base), text_of(strf("[user]\nname = x\n%s", base)),
                              .host = text_of(base)};
    assert_int_equal(git_merge(&merge), -1);
    assert_non_null(strstr(failure(), "cannot be edited safely"));
}

static void knows_ssh_to_this_machine(void **state)
{
    (void)state;
    static const char *const own[] = {"me@LocalHost:a", "ssh://me@[::1]:22/a",
                                      "[me@127.0.0.1:22]:a", "git+ssh://localhost.localdomain/a"};
    static const char *const other[] = {"localhost@example.com:a", "http://localhost/a",
                                        "example.com:a@localhost", "ssh://[2001:db8::1]/a"};
    array_each (url, own)
        assert_true(git_url_is_own_ssh(*url));
    array_each (url, other)
        assert_false(git_url_is_own_ssh(*url));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merges),
        cmocka_unit_test(knows_ssh_to_this_machine),
        cmocka_unit_test(the_copy_keeps_what_was_refused),
        cmocka_unit_test(an_edit_that_would_be_misread_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

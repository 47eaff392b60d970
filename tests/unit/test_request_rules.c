/* allow-request and allow-push: their lines, their verdicts, and the commands of a push. */
#include <fnmatch.h>

#include "policy/credentials/path.h"
#include "policy/credentials/rules.h"
#include "sandbox/keeper/push.h"
#include "tests/unit/unit.h"

#define OLD "1111111111111111111111111111111111111111"
#define NONE "0000000000000000000000000000000000000000"

struct line {
    const char *typed, *clean, *error;
};

static void check_line(const char *(*clean)(const char *), const struct line *line)
{
    const char *got = clean(line->typed);
    if (!str_eq(got, line->clean) || (line->error && !strstr(failure(), line->error)))
        fail_msg("%s gave %s", line->typed, got ? got : failure());
    if (got)
        assert_string_equal(clean(got), got);
}

static void lines_have_one_clean_form(void **state)
{
    (void)state;
    static const struct line requests[] = {
        {"GET,HEAD a.example/repos/*", .clean = "GET,HEAD a.example/repos/*"},
        {"get, Head\tHTTPS://A.example.:443/%7ex", .clean = "GET,HEAD a.example/~x"},
        {"* a.example:8443/@b%2f*", .clean = "* a.example:8443/@b%2F*"},
        {"a.example/*", .error = "needs methods"},
        {", a.example/*", .error = "names no method"},
        {"GTE a.example/*", .error = "no HTTP method"},
        {"CONNECT a.example/*", .error = "no HTTP method"},
        {"GET a.example", .error = "write a.example/*"},
        {"GET http://a.example/", .error = "for https"},
        {"GET *.example/", .error = "wildcard"},
        {"GET a.example/x?y=1", .error = "query"},
        {"GET a.example/%2A", .error = "encoded *"},
        {"GET a.example/a/../b", .error = "dot segment"},
    };
    static const struct line pushes[] = {
        {"a.example/acme/app agent/*", .clean = "a.example/acme/app agent/*"},
        {"https://a.example/app.git/ a, refs/tags/v* a", .clean = "a.example/app a refs/tags/v*"},
        {"a.example/app", .error = "needs a repository and branches"},
        {"a.example/ main", .error = "names no repository"},
        {"git@a.example:acme/app main", .error = "for https"},
        {"a.example/app \"agent/*\"", .error = "no branch name"},
        {"a.example/app a..b", .error = "no branch name"},
        {"a.example/app * !main", .error = "no branch name"},
        {"a.example/app a # not main", .error = "no branch name"},
    };
    array_each (line, requests)
        check_line(request_rule_clean, line);
    array_each (line, pushes)
        check_line(push_rule_clean, line);
}

static struct ruling ask(const struct request_rules *rules, const char *method, const char *target)
{
    return judge_request(rules, &(struct web_request){"a.example", 443, method, target});
}

static void requests_match_after_normalising(void **state)
{
    (void)state;
    struct request_rules rules = {0};
    for (const char *const *line = LIST("GET,HEAD a.example/repos/acme/*", "* a.example/f/*.json",
                                        "GET a.example/@acme%2f*");
         *line; line++)
        assert_int_equal(request_rules_add(&rules, *line, "rule"), 0);
    for (const char *const *target =
             LIST("/repos/acme/", "/repos/acme/a/b?c=/../%", "/repos/%61cme/a%20b", "/f/a/b.json",
                  "/repos/acme/a...b", "/repos/acme/.github", "/@acme%2Fapp");
         *target; target++)
        assert_null(ask(&rules, "GET", *target).refusal);
    for (const char *const *target = LIST(
             "/repos/acme", "/repos/acme2/a", "/Repos/acme/a", "/repos/acme/../b", "/repos/acme/.",
             "/repos/acme/%2e%2E/b", "/repos/acme/..;/b", "/repos/acme/..%20/b", "/repos/acme//a",
             "/repos/acme/a%2fb", "/repos%2facme/a", "/repos/acme/%252e%252e/b", "/repos/acme/a\\b",
             "/repos/acme/%5c", "/repos/acme/%00", "/repos/acme/%01", "/repos/acme/%", "*",
             "/repos/acme/%c0%ae", "/f/a;.json", "/f/a%3f.json", "/f/a#.json", "/f/a?.json",
             "/@acme%2f..", "/@acme%2fa%2fb", "https://a.example/repos/acme/a");
         *target; target++)
        if (!ask(&rules, "GET", *target).refusal)
            fail_msg("%s was allowed", *target);
    assert_string_equal(ask(&rules, "PUT", "/repos/acme/a?b").allow,
                        "allow-request = PUT a.example/repos/acme/a");
    assert_null(ask(&rules, "PUT", "/*").allow);
    assert_non_null(ask(&rules, "get", "/repos/acme/a").refusal);
    assert_non_null(ask(&rules, "TRACE", "/f/a.json").refusal);
    assert_non_null(
        judge_request(&rules, &(struct web_request){"a.example", 444, "GET", "/f/a.json"}).refusal);
    assert_null(judge_request(&rules, &(struct web_request){"b.example", 443, "PUT", "/"}).refusal);
}

static const char *random_text(unsigned *seed, const char *const *parts, size_t count)
{
    struct buffer text = {0};
    for (int left = rand_r(seed) % 8; left; left--)
        buffer_addf(&text, "%s", parts[(size_t)rand_r(seed) % count]);
    return buffer_text(&text);
}

/* The most lenient server: decodes twice, takes \ for /, drops parameters and resolves dots. */
static bool leaves_its_folder(const char *target)
{
    char *path = str_slice(target, strcspn(target, "?"));
    for (int pass = 0; pass < 2; pass++)
        for (char *at = path; (at = strchr(at, '%')) && at[1] && at[2]; at++) {
            *at = (char)strtol((char[]){at[1], at[2], 0}, NULL, 16);
            memmove(at + 1, at + 3, strlen(at + 3) + 1);
        }
    struct strings segments = str_split(path, "/\\");
    vec_each (segment, &segments)
        if (str_eq(str_slice(*segment, strcspn(*segment, ";")), ".."))
            return true;
    return false;
}

static void no_allowed_path_leaves_its_folder(void **state)
{
    (void)state;
    static const char *const parts[] = {"/",   "/",   ".",  "..",  "a", "%2e", "%2F",
                                        "%25", "%5c", "\\", "%3b", ";", "2e",  "?"};
    unsigned seed = 1, allowed = 0, leaving = 0;
    for (int round = 0; round < 20000; round++) {
        ARENA_SCOPE;
        struct request_rules rules = {0};
        request_rules_add(&rules, "GET a.example/in/*", "rule");
        const char *target = strf("/in/%s", random_text(&seed, parts, LENGTH(parts)));
        struct ruling ruling = ask(&rules, "GET", target);
        allowed += !ruling.refusal;
        leaving += leaves_its_folder(target);
        if (!ruling.refusal && leaves_its_folder(target))
            fail_msg("%s was allowed", target);
        if (ruling.allow) {
            request_rules_add(&rules, str_after(ruling.allow, "allow-request = "), "remedy");
            assert_null(ask(&rules, "GET", target).refusal);
        }
    }
    assert_true(allowed > 1000 && leaving > 1000);
}

/* With FNM_PATHNAME, a / is to fnmatch what a ; is to a path's pattern. */
static void wildcards_agree_with_fnmatch(void **state)
{
    (void)state;
    static const char *const parts[] = {"a", "b", "/", "*", "*"};
    unsigned seed = 2;
    for (int round = 0; round < 50000; round++) {
        ARENA_SCOPE;
        char *pattern = strf("%s", random_text(&seed, parts, 5));
        char *text = strf("%s", random_text(&seed, parts, 3));
        assert_int_equal(wildcard_matches(pattern, text), !fnmatch(pattern, text, 0));
        bool expected = !fnmatch(pattern, text, FNM_PATHNAME);
        for (char *at; (at = strchr(pattern, '/')) || (at = strchr(text, '/'));)
            *at = ';';
        assert_int_equal(request_path_matches(pattern, text), expected);
    }
}

static void pushes_are_limited_by_repository_and_ref(void **state)
{
    (void)state;
    struct request_rules rules = {0};
    push_rules_add(&rules, "a.example/acme/app agent/* refs/tags/v*", "rule");
    static const struct {
        const char *method, *target, *repository;
        bool refused;
    } cases[] = {
        {"POST", "/acme/app.git/git-receive-pack", "/acme/app", false},
        {"POST", "/acme/%61pp/git-receive-pack", "/acme/app", false},
        {"GET", "/acme/app/info/refs?service=git-receive-pack", NULL, false},
        {"POST", "/acme/other/git-upload-pack", NULL, false},
        {"GET", "/git/git/git-receive-pack.txt", NULL, false},
        {"GET", "/acme/other/info/refs?service=git-receive-pack", NULL, true},
        {"POST", "/acme/app.wiki.git/git-receive-pack", NULL, true},
        {"POST", "/acme/app/../other/git-receive-pack", NULL, true},
        {"POST", "/acme/app/git-receive-pack?a=/git-receive-pack", NULL, true},
        {"POST", "/acme/app/git-receive-pack/", NULL, true},
        {"POST", "/acme/app/git-%2552eceive-pack", NULL, true},
        {"POST", "/acme/app/git-receive-pac%E2%84%AA", NULL, false}, /* a Kelvin sign */
        {"PUT", "/acme/app/git-receive-pack", NULL, true},
    };
    struct web_request request = {"a.example", .port = 443};
    array_each (one, cases) {
        const char *repository;
        request.method = one->method;
        request.target = one->target;
        if (!judge_push(&rules, &request, false, &repository).refusal == one->refused ||
            !str_eq(repository, one->repository))
            fail_msg("%s %s", one->method, one->target);
        /* With a push's type, a request is read as a push or refused. */
        assert_int_equal(!judge_push(&rules, &request, true, &repository).refusal,
                         one->repository != NULL);
    }
    for (const char *const *ref = LIST("refs/heads/agent/a/b", "refs/tags/v1"); *ref; ref++) {
        assert_null(judge_ref(&rules, &request, "/acme/app", *ref, false).refusal);
        assert_non_null(judge_ref(&rules, &request, "/acme/app", *ref, true).refusal);
        assert_non_null(judge_ref(&rules, &request, "/acme/other", *ref, false).refusal);
    }
    for (const char *const *ref =
             LIST("refs/heads/agent", "refs/tags/agent/a", "refs/heads/agent/../main", "agent/a",
                  "refs/heads/agent/a refs/heads/main", "refs/heads/refs/tags/v1", "HEAD", "");
         *ref; ref++)
        assert_non_null(judge_ref(&rules, &request, "/acme/app", *ref, false).refusal);
    assert_string_equal(judge_ref(&rules, &request, "/acme/app", "refs/heads/main", false).allow,
                        "allow-push = a.example/acme/app main");
    assert_null(judge_ref(&rules, &request, "/acme/app", "refs/heads/a,main", false).allow);
}

/* Each line is a packet, a | in it a NUL, and an empty line a flush. */
static enum reading read_lines(const char *const *lines, const char *rest, struct push *push)
{
    struct buffer body = {0};
    for (; *lines; lines++)
        buffer_addf(&body, "%04zx%s", **lines ? strlen(*lines) + 4 : 0, *lines);
    buffer_addf(&body, "%s", rest);
    for (size_t i = 0; i < body.count; i++)
        body.at[i] = (char)(body.at[i] == '|' ? 0 : body.at[i]);
    for (size_t size = 0; size < body.count; size++)
        assert_int_not_equal(push_read((uint8_t *)body.at, size, false, push), READ_DONE);
    return push_read((uint8_t *)body.at, body.count, true, push);
}

static void reads_every_command_or_none(void **state)
{
    (void)state;
    struct push push;
    const char *first = NONE " " OLD " refs/heads/a| report-status side-band-64k";
    const char *shallow = "shallow " OLD "\n", *deletion = OLD " " NONE " refs/heads/b\n";
    assert_int_equal(read_lines(LIST(shallow, first, deletion, ""), "PACK", &push), READ_DONE);
    assert_true(push.commands.count == 2 && push.side_band);
    assert_true(!push.commands.at[0].deletes && push.commands.at[1].deletes);
    assert_string_equal(push.commands.at[1].ref, "refs/heads/b");
    assert_int_equal(read_lines(LIST(""), "", &push), READ_DONE);

    assert_int_equal(read_lines(LIST(first), "", &push), READ_BAD);
    assert_int_equal(read_lines(LIST(first), "0001", &push), READ_BAD);
    assert_int_equal(read_lines(LIST(first, first, ""), "PACK", &push), READ_BAD);
    assert_int_equal(read_lines(LIST(first, "", "ci.skip", ""), "PACK", &push), READ_BAD);
    assert_int_equal(read_lines(LIST("", first, ""), "PACK", &push), READ_BAD);
    assert_int_equal(read_lines(LIST("push-cert| a", first, ""), "PACK", &push), READ_BAD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_have_one_clean_form),
        cmocka_unit_test(requests_match_after_normalising),
        cmocka_unit_test(no_allowed_path_leaves_its_folder),
        cmocka_unit_test(wildcards_agree_with_fnmatch),
        cmocka_unit_test(pushes_are_limited_by_repository_and_ref),
        cmocka_unit_test(reads_every_command_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

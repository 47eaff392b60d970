#include "policy/net/values.h"
#include "policy/net/verdict.h"
#include "tests/unit/unit.h"

static struct net_policy policy(enum egress egress, const char *allowed, const char *denied,
                                const char *internal)
{
    struct net_policy net = {.jail = true, .egress = egress, .egress_why = "mode"};
    struct {
        struct rules *rules;
        const char *values;
    } sets[] = {{&net.allowed, allowed}, {&net.denied, denied}, {&net.internal, internal}};
    array_each (set, sets) {
        struct strings values = str_split(set->values, " ");
        vec_each (value, &values)
            rules_add_value(set->rules, &net.resolv, *value, *value);
    }
    return net;
}

/* "HOST:PORT", or "NAME:PORT=ADDRESS" for a name that has resolved. */
static struct net_answer judge(const struct net_policy *net, const char *text)
{
    struct strings parts = str_split(text, "=");
    struct target target;
    struct address address;
    assert_int_equal(target_parse(net, parts.at[0], &target), 0);
    if (parts.count > 1 && address_parse(parts.at[1], &address))
        target_set_address(&target, &address);
    struct verdict verdict = judge_connection(net, &target);
    return verdict_answer(&target, &verdict);
}

static void expect(const struct net_policy *net, bool allowed, const char *targets)
{
    struct strings list = str_split(targets, " ");
    vec_each (target, &list)
        if (judge(net, *target).allowed != allowed)
            fail_msg("%s should be %s", *target, allowed ? "allowed" : "denied");
}

static void default_verdicts(void **state)
{
    (void)state;
    struct net_policy net = policy(EGRESS_PUBLIC, "", "", "");
    expect(
        &net, true,
        "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 168.63.129.17 169.253.255.255 "
        "172.15.255.255 172.32.0.0 192.0.2.1 192.169.0.0 198.17.255.255 198.20.0.0 198.51.100.1 "
        "203.0.113.1 223.255.255.255 2001:db8::1 2606:4700::1 64:ff9b::1.1.1.1 2002:101:101::1 "
        "::ffff:1.1.1.1 example.com");
    expect(
        &net, false,
        "0.0.0.0 0.1.2.3 10.0.0.0 10.255.255.255 100.64.0.0 100.100.100.200 100.127.255.255 "
        "127.0.0.1 127.255.255.255 168.63.129.16 169.254.169.254 172.16.0.0 172.31.255.255 "
        "192.0.0.192 192.88.99.1 192.168.0.0 198.18.0.0 198.19.255.255 224.0.0.1 239.255.255.255 "
        "240.0.0.0 255.255.255.255 :: ::1 fc00::1 fd00:ec2::254 fe80::1 febf::1 fec0::1 ff02::1 "
        "100::1 4000::1 ::10.0.0.1 ::1.1.1.1 ::ffff:10.0.0.1 ::ffff:0:10.0.0.1 "
        "64:ff9b::169.254.169.254 64:ff9b::127.0.0.1 64:ff9b:1::1 2002:a00:1::1 2001::1 "
        "2001:db8::5efe:10.0.0.1 2001:db8::200:5efe:10.0.0.1 localhost a.localhost "
        "example.com=10.0.0.1");
}

static void allow_ip_covers_what_it_names(void **state)
{
    (void)state;
    struct net_policy net = policy(EGRESS_PUBLIC, "", "bad.corp",
                                   "10.1.0.0/17 10.9.9.9:22 ::/0 127.0.0.1 forge.corp:22");
    expect(&net, true, "10.1.0.0 10.1.127.255:1 10.9.9.9:22 [fd00::1]:5 forge.corp:22=10.5.5.5");
    expect(&net, false,
           "10.1.128.0 10.0.255.255 10.9.9.9:23 127.0.0.1 [::1]:1 forge.corp:23=10.5.5.5 "
           "x.forge.corp:22=10.5.5.5 forge.corp:22=169.254.169.254 forge.corp:22=168.63.129.16 "
           "forge.corp:22=127.0.0.1 bad.corp=10.1.0.1");
}

static void names_match_by_whole_labels_and_deny_wins(void **state)
{
    (void)state;
    struct net_policy net = policy(EGRESS_ALLOWLIST, "a.test *.b.test c.test:22 @npm",
                                   "no.b.test *.x.b.test a.test:25", "");
    expect(&net, true,
           "A.Test. a.test:1 x.b.test y.z.b.test c.test:22 https://registry.npmjs.org/x");
    expect(&net, false,
           "x.a.test aa.test a.test.evil b.test xb.test no.b.test y.x.b.test a.test:25 c.test "
           "a.test:53 a.test:853 1.1.1.1 a.test=192.168.0.1");
    assert_true(judge_lookup(&net, "c.test").allowed);
    assert_false(judge_lookup(&net, "x?b.test").allowed || judge_lookup(&net, ".").allowed);
    assert_string_equal(judge(&net, "y.x.b.test").rule, "*.x.b.test");
}

static void the_offered_line_allows_the_target(void **state)
{
    (void)state;
    static const char *const targets[] = {
        "n.test",      "n.test:22",         "n.test:53",         "1.1.1.1:8",
        "[fd00::1]:8", "n.test:8=10.0.0.1", "n.test=169.254.1.1"};
    struct net_policy empty = policy(EGRESS_ALLOWLIST, "", "", "");
    array_each (target, targets) {
        const char *line = judge(&empty, *target).allow;
        const char *domain = str_after(line, "allow-domain = "),
                   *ip = str_after(line, "allow-ip = ");
        struct net_policy net = policy(EGRESS_ALLOWLIST, domain ? net_clean_domain(domain) : "", "",
                                       ip ? net_clean_address(ip) : "");
        expect(&net, true, *target);
    }
}

static void many_rules_are_all_found(void **state)
{
    (void)state;
    struct net_policy net = policy(EGRESS_ALLOWLIST, "", "", "");
    for (int i = 0; i < 10000; i += 2)
        rules_add_value(&net.allowed, &net.resolv, strf("*.n%d.test:%d", i, 1000 + i), "rule");
    for (int i = 0; i < 10000; i++)
        expect(&net, i % 2 == 0, strf("x.n%d.test:%d", i, 1000 + i));
}

static void values_are_cleaned_or_explained(void **state)
{
    (void)state;
    static const struct {
        const char *(*clean)(const char *);
        const char *given, *wanted, *complaint;
    } cases[] = {
        {net_clean_address, "10.1.2.3/8:022", "10.0.0.0/8:22", NULL},
        {net_clean_address, "[FD00:0::1]:443", "[fd00::1]:443", NULL},
        {net_clean_address, "::ffff:10.0.0.0/104", "10.0.0.0/8", NULL},
        {net_clean_address, "Forge.Corp.", "forge.corp", NULL},
        {net_clean_address, "10.0.0.0/33", NULL, "not an address"},
        {net_clean_address, "010.0.0.1", NULL, "not an address"},
        {net_clean_address, "10.1", NULL, "not an address"},
        {net_clean_address, "*.corp", NULL, "exact host name"},
        {net_clean_address, "10.0.0.1:0", NULL, "not a port"},
        {net_clean_domain, "*.Example.COM.:443", "*.example.com:443", NULL},
        {net_clean_domain, "B\u00dccher.example", "xn--bcher-kva.example", NULL},
        {net_clean_domain, "@GitHub", "@github", NULL},
        {net_clean_domain, "@hub", NULL, "@github, @gitlab"},
        {net_clean_domain, "https://a.test/x", NULL, "only its host: a.test"},
        {net_clean_domain, ".a.test", NULL, "write *.a.test"},
        {net_clean_domain, "a*.test", NULL, "only at the start"},
        {net_clean_domain, "*", NULL, "set egress"},
        {net_clean_domain, "a.test/", NULL, "only its host: a.test"},
        {net_clean_domain, "*.a.test/org/repo", NULL, "only its host: *.a.test"},
        {net_clean_domain, "git@a.test:org/repo.git", NULL, "only its host: a.test"},
        {net_clean_address, "me@10.0.0.1", NULL, "only its host: 10.0.0.1"},
        {net_clean_address, "10.0.0.1:8080/", NULL, "only its host: 10.0.0.1:8080"},
        {net_clean_address, "10.1/16", NULL, "not an address"},
        {net_clean_address, "[fd00::/64]:22", "[fd00::/64]:22", NULL},
        {net_clean_address, "fd00::/64", "fd00::/64", NULL},
        {net_clean_domain, "1.2.3.4", NULL, "allow-ip"},
        {net_clean_domain, "0x7f000001", NULL, "not a host name"},
        {net_clean_domain, "a..test", NULL, "not a host name"},
    };
    array_each (row, cases) {
        const char *clean = row->clean(row->given);
        if (!str_eq(clean, row->wanted) || (row->complaint && !strstr(failure(), row->complaint)))
            fail_msg("%s gave %s", row->given, clean ? clean : failure());
    }
}

static void a_pasted_target_gets_its_port(void **state)
{
    (void)state;
    static const char *const cases[][2] = {{"git@A.test:org/repo.git", "a.test:22"},
                                           {"git@a.test:42/repo", "a.test:22"},
                                           {"me@a.test", "a.test:22"},
                                           {"me@a.test:2222", "a.test:2222"},
                                           {"me@[fd00::1]:22", "[fd00::1]:22"},
                                           {"a.test/@me", "a.test:443"},
                                           {"HTTP://me:pw@a.test/", "a.test:80"},
                                           {"git://a.test/repo", "a.test:9418"},
                                           {"postgres://me:pw@a.test/db", "a.test:5432"}};
    array_each (row, cases) {
        struct target target;
        assert_int_equal(target_parse(&(struct net_policy){0}, (*row)[0], &target), 0);
        assert_string_equal(target_text(&target), (*row)[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(default_verdicts),
        cmocka_unit_test(a_pasted_target_gets_its_port),
        cmocka_unit_test(allow_ip_covers_what_it_names),
        cmocka_unit_test(names_match_by_whole_labels_and_deny_wins),
        cmocka_unit_test(the_offered_line_allows_the_target),
        cmocka_unit_test(many_rules_are_all_found),
        cmocka_unit_test(values_are_cleaned_or_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

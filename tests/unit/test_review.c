#include <arpa/inet.h>
#include <sys/mman.h>

#include "policy/base/file.h"
#include "policy/git/index.h"
#include "sandbox/warden/git/index_trim.h"
#include "sandbox/warden/review/normalise.h"
#include "tests/unit/unit.h"

enum { REGULAR = 0100644, GITLINK = 0160000 };

static struct buffer *text(const char *content)
{
    struct buffer *buffer = arena_alloc(sizeof *buffer);
    buffer_add(buffer, content, strlen(content));
    return buffer;
}

static void only_the_executable_part_counts(void **state)
{
    (void)state;
    static const struct {
        enum content_kind content;
        bool same;
        const char *old, *new;
    } cases[] = {
        {CONTENT_ACTIVE_KEYS, true, "{}", "{\"n\":2,\"projects\":{\"/p\":{\"mcpServers\":{}}}}"},
        {CONTENT_ACTIVE_KEYS, false, "{}", "{\"mcpServers\":{},\"mcpServers\":{\"a\":1}}"},
        {CONTENT_ACTIVE_KEYS, false, "{}", "{\"mcp\\u0053ervers\":{\"a\":1}}"},
        {CONTENT_ACTIVE_KEYS, false, "{\"env\":\"a\\u0000b\"}", "{\"env\":\"a\\u0000c\"}"},
        {CONTENT_ACTIVE_KEYS, false, "{\"env\":\"\\u0000\"}", "{\"env\":\"\\u00010000\"}"},
        {CONTENT_ACTIVE_KEYS, false, "{}", "{\"\001006dcpServers\":1}"},
        {CONTENT_ACTIVE_KEYS, false, "{}", "{} // not JSON"},
        {CONTENT_JSON_SETTINGS, true, "{\"a\":1,\"b\":2}", "{\"b\":2,\"model\":\"m\",\"a\":1}"},
        {CONTENT_JSON_SETTINGS, false, "{}", "{\"statusLine\":{\"command\":\"x\"}}"},
        {CONTENT_JSON_SETTINGS, false, "{\"disableAllHooks\":true}", "{\"disableAllHooks\":false}"},
        {CONTENT_TOML_SETTINGS, true, "a = 1", "a=1 # x\n[projects.\"/p\"]\ntrust_level='trusted'"},
        {CONTENT_TOML_SETTINGS, true, "", "model = \"m\"\n[notice]\nhide = true\n"},
        {CONTENT_TOML_SETTINGS, false, "", "[projects.a]\ntrust_level=1\n[mcp_servers.a]\nx=1"},
        {CONTENT_TOML_SETTINGS, false, "", "notify = [\n\"sh\"]"},
        {CONTENT_TOML_SETTINGS, false, "a='''\n'''", "a='''\nmodel = $(id)\n'''"},
        {CONTENT_TOML_SETTINGS, false, "", "model = \"\\\"\"\nnotify = 1\n"},
        {CONTENT_TOML_SETTINGS, false, "", "model = \"\"\"a\"\"\"\"\nnotify = 1 # \"\n"},
        {CONTENT_TOML_SETTINGS, false, "", "model = 1 # [\nnotify = 1\n"},
        {CONTENT_GIT_CONFIG, true, "", "[user]\nname = A\n"},
        {CONTENT_GIT_CONFIG, false, "", "[core]\npager = x\n"},
        {CONTENT_GIT_HEAD, true, "ref: refs/heads/a", "0123456789012345678901234567890123456789"},
        {CONTENT_GIT_HEAD, false, "ref: refs/heads/a", "ref: a"},
        {CONTENT_REBASE_TODO, true, "", "pick 1 exec\nedit 2 x\n"},
        {CONTENT_REBASE_TODO, false, "", "pick 1 a\n  x id\n"},
    };
    array_each (row, cases) {
        bool same = normalised_equal(row->content, text(row->old), text(row->new));
        assert_string_equal(strf("%d %s", same, row->new), strf("%d %s", row->same, row->new));
    }
}

/* Stored reviews hold digests of these texts. */
static void normalised_toml_is_what_earlier_releases_made(void **state)
{
    (void)state;
    const char *file = "model = 'm'\nnotify = [ \"a #b\", # c\n  '''d\n e''' ]\n"
                       "[ mcp_servers . \"x y\" ] # f\r\nat = 1979-05-27 07:32:00 \n"
                       "env = { A = \"\\\" =\" }\n[[hooks]]\n\"k=\" = true\n[tui]\nx = 1";
    assert_string_equal(normalise(CONTENT_TOML_SETTINGS, file, strlen(file)).at,
                        "notify=[\"a #b\",'''d\n e''']\nmcp_servers.\"x y\".at=1979-05-2707:32:00\n"
                        "mcp_servers.\"x y\".env={A=\"\\\" =\"}\n[[hooks]]\n[hooks].\"k=\"=true\n");
}

static void add_number(struct buffer *index, size_t number)
{
    buffer_add(index, &(uint32_t){htonl((uint32_t)number)}, 4);
}

static void add_zeros(struct buffer *index, size_t count)
{
    buffer_add(index, arena_alloc(count), count);
}

static struct buffer index_of(size_t entries)
{
    struct buffer index = *text("DIRC");
    add_number(&index, 2);
    add_number(&index, entries);
    return index;
}

static void add_entry(struct buffer *index, size_t mode, const char *name)
{
    size_t size = strlen(name);
    add_zeros(index, 24);
    add_number(index, mode);
    add_zeros(index, 30);
    add_number(index, size < 0xfff ? size : 0xfff);
    buffer_add(index, name, size);
    add_zeros(index, 8 - (62 + size) % 8);
}

/* The names, or "refused". */
static const char *nested(const struct buffer *index)
{
    AUTO_CLOSE int fd = memfd_create("index", MFD_CLOEXEC);
    assert_int_equal(write_all(fd, index->at, index->count), 0);
    assert_int_equal(write_all(fd, (char[20]){0}, 20), 0);
    struct index_search search = {.hash_size = 20};
    return index_nested_fd(fd, &search) < 0 ? "refused" : strings_join(&search.names, "|");
}

static void gitlinks_are_found_wherever_the_window_ends(void **state)
{
    (void)state;
    struct buffer index = index_of(3000);
    struct strings links = {0};
    for (int i = 0; i < 3000; i++) {
        const char *name = strf("%0*d", i % 100 ? i % 97 : 4000 + i, i);
        add_entry(&index, i % 5 ? REGULAR : GITLINK, name);
        if (i % 5 == 0)
            vec_push(&links, name);
    }
    assert_string_equal(nested(&index), strings_join(&links, "|"));
    index.count -= 30;
    assert_string_equal(nested(&index), "refused");
}

static void an_entry_that_only_the_offset_table_names_is_found(void **state)
{
    (void)state;
    struct buffer index = index_of(1);
    add_entry(&index, REGULAR, "a");
    size_t extensions = index.count;
    buffer_addf(&index, "JUNK");
    add_number(&index, 72);
    add_entry(&index, GITLINK, "hidden");
    assert_string_equal(nested(&index), "");

    buffer_addf(&index, "IEOT");
    for (const size_t *n = (size_t[]){12, 1, extensions + 8, 1, 0}; *n; n++)
        add_number(&index, *n);
    assert_string_equal(nested(&index), "hidden");

    buffer_addf(&index, "EOIE");
    add_number(&index, 24);
    add_number(&index, extensions + 8);
    add_zeros(&index, 20);
    assert_string_equal(nested(&index), "refused");
}

/* Each word is a gitlink's name. A final + changes its id, ! its stage, and ~ its file's time. */
static struct content index_with(const char *names, const char *extension)
{
    struct strings words = str_split(names, " ");
    struct buffer index = index_of(words.count);
    vec_each (word, &words) {
        size_t start = index.count;
        add_entry(&index, GITLINK, str_slice(*word, strcspn(*word, "+!~")));
        index.at[start + 8] = (char)str_ends(*word, "~");
        index.at[start + 40] = (char)str_ends(*word, "+");
        index.at[start + 60] = str_ends(*word, "!") ? 0x10 : 0;
    }
    buffer_addf(&index, "%s", extension);
    add_zeros(&index, 4 + 20);
    return (struct content){index.at, .size = index.count};
}

static const char *names_in(struct content index)
{
    return nested(&(struct buffer){(char *)index.at, index.size - 20, 0});
}

static void trimming_leaves_only_the_entries_that_differ(void **state)
{
    (void)state;
    static const struct {
        const char *old, *new, *extension, *left;
    } cases[] = {
        {"a b c d f", "a c+ d~ e f", "TREE", "1 b|c c|e"},
        {"a b", "a~ b", "TREE", "0  "},
        {"a b!", "a b!", "TREE", "1 b b"},
        {"a b", "a b", "sdir", "1 a|b a|b"},
    };
    array_each (row, cases) {
        struct content old = index_with(row->old, "TREE"),
                       new = index_with(row->new, row->extension);
        bool any = index_trim(&old, &new, 20);
        assert_string_equal(strf("%d %s %s", any, names_in(old), names_in(new)), row->left);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_executable_part_counts),
        cmocka_unit_test(normalised_toml_is_what_earlier_releases_made),
        cmocka_unit_test(trimming_leaves_only_the_entries_that_differ),
        cmocka_unit_test(gitlinks_are_found_wherever_the_window_ends),
        cmocka_unit_test(an_entry_that_only_the_offset_table_names_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

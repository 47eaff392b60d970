/* Whatever the sandbox writes, the host's config gains only harmless settings. The input is the
 * base, the sandbox's copy and the host's text, with form feeds between them. */
#include <assert.h>

#include "policy/git/edit.h"
#include "policy/git/risk.h"

static bool trusts_nothing(const char *path, const void *context)
{
    (void)path, (void)context;
    return false;
}

static struct git_text take_part(struct git_text *rest)
{
    const char *end = memchr(rest->at, '\f', rest->size);
    struct git_text part = {rest->at, end ? (size_t)(end - rest->at) : rest->size};
    if (end)
        *rest = (struct git_text){end + 1, rest->size - part.size - 1};
    return part;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    struct git_text rest = {str_slice((const char *)data, size), size};
    struct git_merge merge = {.trusts_path = trusts_nothing};
    merge.base = take_part(&rest);
    merge.copy = take_part(&rest);
    merge.host = take_part(&rest);
    if (git_merge(&merge) < 0)
        return 0;
    struct git_table before = {0}, after = {0};
    assert(git_table_parse(&before, "before", merge.host) == 0);
    assert(git_table_parse(&after, "after", merge.new_host) == 0);
    vec_each (setting, &after) {
        struct strings old = git_table_values(&before, setting->key);
        vec_each (value, &setting->values)
            assert(strings_has(&old, *value) ||
                   git_setting_risk(setting->key, *value) == GIT_HARMLESS);
    }
    vec_each (change, &merge.changes)
        assert(*git_change_text(change));
    return 0;
}

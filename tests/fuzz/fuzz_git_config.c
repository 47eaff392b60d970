/* The readers of git's config and of the forge clients' files survive any bytes, and an entry that
 * is written out reads back the same. */
#include <assert.h>

#include "policy/git/config.h"
#include "policy/git/forges.h"
#include "policy/git/risk.h"
#include "policy/tools/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    struct git_config config = {0};
    (void)git_config_parse(&config, "input", (const char *)data, size);
    vec_each (entry, &config.entries) {
        assert(entry->start < entry->end && entry->end <= size);
        if (git_setting_risk(entry->key, entry->value) == GIT_UNSAFE)
            continue;
        struct git_config again = {0};
        const char *text =
            strf("%s%s", git_header_line(entry->key), git_entry_line(entry->key, entry->value));
        assert(git_config_parse(&again, "output", text, strlen(text)) == 0);
        assert(again.entries.count == 1 && str_eq(again.entries.at[0].value, entry->value));
    }
    const char *text = str_slice((const char *)data, size);
    AUTO_JSON cJSON *file = yaml_parse(text, "fuzz");
    if (file) {
        (void)forge_logins(&forge_github, file);
        (void)forge_logins(&forge_gitlab, file);
    }
    return 0;
}

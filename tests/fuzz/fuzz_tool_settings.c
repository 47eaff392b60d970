#include "policy/tools/filter.h"

/* A dotfiles folder may have been a workspace, so these readers can meet a sandbox's bytes. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    const struct tool everything = {.keys = LIST("*", "*/*", "*/*/*")};
    const struct format *const formats[] = {&format_pairs, &format_ini,  &format_yarnrc,
                                            &format_toml,  &format_yaml, &format_xml};
    struct filtered result;
    array_each (format, formats)
        settings_filter(&everything, *format, "fuzz", str_slice((const char *)data, size),
                        (struct strings){0}, &result);
    return 0;
}

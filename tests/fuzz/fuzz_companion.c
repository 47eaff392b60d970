/* The readers of a stored definition, of a queue file and of a command that is to be added. */
#include "policy/companion.h"

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void read_definition(const char *text, size_t size)
{
    struct companion first, second;
    if (companion_parse(&first, text, size, "input") < 0)
        return;
    require(companion_is_keyword(first.keyword) && first.command.at[0][0] == '/');
    vec_each (pin, &first.pins)
        require(pin->word < first.command.count);
    const char *line = companion_command_line(&first);
    require(str_eq(text_inert(line), line));

    AUTO_JSON cJSON *json = companion_json(&first);
    AUTO_FREE char *written = cJSON_Print(json);
    require(companion_parse(&second, written, strlen(written), "output") == 0);
    require(str_eq(companion_command_line(&second), line) && second.pins.count == first.pins.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    const char *text = str_slice((const char *)data, size);
    read_definition(text, size);

    /* A keyword is taken as it stands, or not at all. */
    const char *keyword = companion_queued_keyword((const char *)data, size);
    const char *line = str_after(text, UTF8_BOM) ? str_after(text, UTF8_BOM) : text;
    require(!keyword || (companion_is_keyword(keyword) && str_after(line, keyword) &&
                         strchr("\r\n", line[strlen(keyword)])));

    struct strings command = str_split(text, " ");
    size_t script;
    if (command.count && companion_check_command(&command, command.at[0], &script) == 0)
        require(script < command.count);
    return 0;
}

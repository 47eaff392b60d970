#include "launcher/command.h"

static const struct option *find_option(const struct option *options, const char *name)
{
    for (; options && options->name; options++)
        if (str_eq(options->name, name))
            return options;
    return NULL;
}

int call_options(struct call *call, const struct option *options, enum operands operands)
{
    const char *hint = strf("see claude-sandbox %s --help", call->command->name);
    struct strings rest = {0};
    bool ended = false;
    for (size_t i = 0; i < call->args.count; i++) {
        const char *word = call->args.at[i];
        if (!ended && str_eq(word, "--")) {
            ended = true;
            continue;
        }
        if (ended || word[0] != '-' || !word[1]) {
            if (operands == OPERANDS_NONE)
                return fail("unexpected argument '%s'; %s", word, hint);
            ended = ended || operands == OPERANDS_COMMAND;
            vec_push(&rest, word);
            continue;
        }

        size_t length = strcspn(word, "=");
        const char *name = str_slice(word, length);
        const char *value = word[length] ? word + length + 1 : NULL;
        const struct option *option = find_option(options, name);
        if (!option)
            return fail("unknown option %s; %s", name, hint);
        if (option->flag && value)
            return fail("%s takes no value; %s", name, hint);
        if (!option->flag && !value && !(value = call->args.at[++i]))
            return fail("%s needs a value; %s", name, hint);

        if (option->flag)
            *option->flag = true;
        else if (option->value)
            *option->value = value;
        else
            vec_push(option->values, value);
    }
    call->args = rest;
    return 0;
}

/* The reader of push commands survives any bytes, and more bytes never change a verdict. */
#include <assert.h>

#include "policy/credentials/rules.h"
#include "sandbox/keeper/push.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    struct push push, start;
    enum reading state = push_read(data, size, true, &push);
    enum reading early = push_read(data, size / 2, false, &start);
    assert(state != READ_MORE && (early == READ_MORE || early == state));
    assert(early != READ_DONE || start.commands.count == push.commands.count);
    if (state != READ_DONE)
        return 0;

    struct request_rules rules = {0};
    const struct web_request request = {"forge.example", 443, "POST", "/app/git-receive-pack"};
    push_rules_add(&rules, "forge.example/app agent/*", "rule");
    vec_each (command, &push.commands) {
        struct ruling ruling = judge_ref(&rules, &request, "/app", command->ref, command->deletes);
        assert(ruling.refusal || (str_after(command->ref, "refs/heads/agent/") &&
                                  !strstr(command->ref, "..") && !command->deletes));
        command->refusal = ruling.refusal ? ruling.refusal : "allowed";
    }
    struct buffer report = push_report(&push);
    assert(str_ends(buffer_text(&report), "0000"));
    return 0;
}

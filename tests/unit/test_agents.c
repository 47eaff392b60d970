#include "policy/agent_codex.h"
#include "tests/unit/unit.h"

#define KEPT OWN_SANDBOX_KEPT
#define REPLACED OWN_SANDBOX_REPLACED
#define READ_ONLY OWN_SANDBOX_REPLACED_READ_ONLY

static void arguments_are_rewritten(void **state)
{
    (void)state;
    static const struct {
        const char *given;
        enum own_sandbox own;
        const char *wanted;
    } cases[] = {
        {"claude", KEPT, "claude --no-chrome"},
        {"claude --chrome -p x --chrome", REPLACED, "claude --no-chrome -p x"},
        {"claude mcp add x -- y --chrome", REPLACED, "claude --no-chrome mcp add x -- y --chrome"},
        {"codex exec -s workspace-write x", REPLACED, "codex exec -s danger-full-access x"},
        {"codex -sworkspace-write", REPLACED, "codex -sdanger-full-access"},
        {"codex -s=read-only", READ_ONLY, "codex -s=danger-full-access"},
        {"codex --sandbox read-only", READ_ONLY, "codex --sandbox danger-full-access"},
        {"codex --sandbox=read-only", READ_ONLY, "codex --sandbox=danger-full-access"},
        /* Left to fail, where nothing would keep the promise. */
        {"codex -s read-only", REPLACED, "codex -s read-only"},
        {"codex -s workspace-write", KEPT, "codex -s workspace-write"},
        {"codex -s typo", REPLACED, "codex -s typo"},
        {"codex -s", REPLACED, "codex -s"},
        {"codex workspace-write --search", REPLACED, "codex workspace-write --search"},
        {"codex -- -s workspace-write", REPLACED, "codex -- -s workspace-write"},
    };
    array_each (one, cases) {
        struct strings command = str_split(one->given, " ");
        agent_hooks(agent_find(command.at[0]))->rewrite(&command, one->own);
        assert_string_equal(strings_join(&command, " "), one->wanted);
    }
}

#define MODE "sandbox_mode = \"danger-full-access\"\n"
#define DAEMON "daemon_auto_start = false\n"
#define LOOKALIKES                                                                                 \
    "a = '''\nsandbox_mode = 1\n[features]\n'''\n# it's\nb = [\n[\"\\\"]\"], # ]\n]\n"             \
    "[x]\nsandbox_mode = 2\n"

static void managed_config_keeps_all_else(void **state)
{
    (void)state;
    static const struct {
        const char *given;
        enum own_sandbox own;
        const char *wanted;
    } cases[] = {
        {"", REPLACED, MODE "features." DAEMON},
        {"sandbox_mode = 'x'", KEPT, "features." DAEMON "sandbox_mode = 'x'\n"},
        {"\xef\xbb\xbf \"sandbox_mode\"='x' # y\r\nmodel = 'm'\r\n", REPLACED,
         MODE "features." DAEMON "model = 'm'\r\n"},
        {"[ features ] # y\ndaemon_auto_start = true\na = true", REPLACED,
         MODE "[ features ] # y\n" DAEMON "a = true\n"},
        {"features . daemon_auto_start = true\n", KEPT, "features." DAEMON},
        {"features = { a = true }\n", REPLACED, MODE "features = { a = true }\n"},
        {"default_permissions = \"\"\"\nx\"\"\"\nb = \"\"\n", REPLACED,
         MODE "features." DAEMON "b = \"\"\n"},
        {LOOKALIKES, REPLACED, MODE "features." DAEMON LOOKALIKES},
        {"a = \"\\", KEPT, "features." DAEMON "a = \"\\\n"},
    };
    array_each (one, cases)
        assert_string_equal(codex_managed_config(one->given, one->own), one->wanted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_are_rewritten),
        cmocka_unit_test(managed_config_keeps_all_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "sandbox/relay/escapes_rules.h"
#include "tests/unit/escapes_check.h"
#include "tests/unit/unit.h"

#define ST "\033\\"

/* As claude, codex and pi write them, and a few of vim's and tmux's. */
static const char *const allowed[] = {
    "plain \xe2\x9c\xb3 \xe2\x80\x9d \xf0\x9f\x98\x80 \xc2\xa0\r\n\t\a\b\016\017",
    "\033[38:2::1:2:3;1m\033[2J\033[1;1H\033[r\033(B\0337\0338\033M\033=\033c\033[0 q\033[!p",
    "\033[?1049h\033[?2004h\033[?2026l\033[?1000;1006h\033[?3;4l\033[>7u\033[<1u\033[>4;2m",
    "\033[c\033[>0q\033[?u\033[5n\033[6n\033[16t\033[8$p\033[?1007$p\033[?996n\033[22;0t",
    "\033]0;\xe2\x9c\xb3 Claude Code" ST,
    "\033]0;\a",
    "\033]8;id=awvmy8;https://code.claude.com/docs" ST "x\033]8;;\a",
    "\033]8;;vscode://file/a.c:1\a",
    "\033]4;15;?\a\033]10;?" ST "\033]11;rgb:00/00/00\a\033]111\a",
    "\033]52;c;aGVsbG8=\a",
    "\033]9;3 tests failed\a\033]9;4;3\a\033]777;notify;Codex;done\a",
    "\033]99;i=1:d=0:p=title;Claude" ST "\033]99;i=1:d=1:a=focus;" ST,
    "\033]133;A\a\033]22;ew-resize" ST "\033]21337;status=;indicator=\a",
    "\033]7501;?" ST "\033]7501;state=idle:app=codex" ST,
    "\033]1337;File=inline=1;size=3;width=auto:QUJD\a",
    "\033]1337;MultipartFile=inline=1\a\033]1337;FilePart=QUJD\a\033]1337;FileEnd\a",
    "\033_Gi=31,s=1,v=1,a=q,t=d,f=24;AAAA" ST "\033_Ga=d,d=A,q=2" ST "\033_Gm=0;QUJD" ST,
    "\033P9;1;0q\"1;1;2;2#0;2;0;0;0#0~~$-" ST,
    "\033P$qm" ST "\033P+q544e;524742" ST,
    "\033Ptmux;\033\033]52;c;aGVsbG8=\a" ST,
    "\033P\033]52;c;aGVsbG8=\a" ST,
};

// clang-format off
static const char *const refused[] = {
    /* Reading the clipboard, the title or the screen. */
    "\033]52;c;?\a", "\033]52;;?" ST, "\033]052;c;?\a", "\033]52;c;QQ==;?\a", "\033]5\0012;c;?\a",
    "\033]5522;type=read;" ST, "\033[?5522h", "\033[21t", "\033[20t", "\033[021t", "\033[22;21t",
    "\033[1;1;1;1;1;1*y", "\033]50;?\a", "\033]1337;ReportVariable=eA==\a",
    /* Having text typed back. */
    "\033P$q;id" ST, "\033P+q0a6964" ST, "\033]99;i=id:p=?;" ST, "\033]99;a=focus,report;x" ST,
    "\033]22;?id" ST, "\033]4;1;?;id\a", "\005", "\033Z",
    /* Remote control. */
    "\033P@kitty-cmd{\"cmd\":\"ls\"}" ST, "\033P1000p" ST, "\033P2000p" ST, "\033]9;7;\"calc\"\a",
    "\033]83;exec id\a", "\033]1337;SetUserVar=a=Yg==\a", "\033]1337;OpenURL=:eA==\a",
    "\033]7577;argv=aWQ=" ST, "\033]633;E;id\a", "\033]133;C;cmdline=id\a", "\033]7;file:///x\a",
    "\033]8;t\a",
    "\033]777;perl;x\a", "\033]8;;ssh://-oProxyCommand=id\a", "\033P0;1|17/6964" ST,
    "\033[8;1;1t", "\033[2t", "\033[?3h", "\033[5i", "\033ktitle" ST, "\033^x" ST, "\033Xx" ST,
    /* Files. */
    "\033]5113;ac=send" ST, "\033]1337;File=name=eA==:QUJD\a", "\033]1337;File=inline=0:QUJD\a",
    "\033]1337;File=inline=1;inline=10:QUJD\a", "\033]1337;MultipartFile=size=1\a",
    "\033]1337;RequestUpload=format=tgz\a", "\033_Ga=T,t=f;L2V0Yw==" ST, "\033_Gt=d,t=t;eA==" ST,
    "\033_Ga=Tt=s;eA==" ST, "\030",
    /* Changing the terminal's parser, or hiding in an allowed sequence. */
    "\033%@", "\033 G", "\033[?2l", "\033[?1;038h", "\033[?65574h", "\033[61\"p",
    "\033]0;a\xc2\x9c\xc2\x9d" "52;c;?\a", "\033]0;a\x9c\a",
    /* C1 forms. */
    "\x9d" "52;c;?\x9c", "\xc2\x9d" "52;c;?\xc2\x9c", "\xc2\x9b" "21t", "\x90@kitty-cmd{}\x9c",
};
// clang-format on

static void assert_filters(const char *input, const char *expected)
{
    for (size_t step = 1; step <= strlen(input); step += step < 4 ? 1 : 17)
        assert_string_equal(text_inert(filtered(input, strlen(input), step).at),
                            text_inert(expected));
}

static const char *for_tmux(const char *sequence)
{
    struct buffer wrapped = {0};
    buffer_addf(&wrapped, "\033Ptmux;");
    for (; *sequence; sequence++)
        buffer_addf(&wrapped, *sequence == '\033' ? "\033%c" : "%c", *sequence);
    return strf("%s" ST, wrapped.at);
}

static void what_the_agents_use_passes(void **state)
{
    (void)state;
    array_each (sequence, allowed)
        assert_filters(*sequence, *sequence);
}

static void attacks_are_dropped_however_wrapped(void **state)
{
    (void)state;
    array_each (sequence, refused) {
        const char *wrapped = *sequence;
        for (int depth = 0; depth < 4; depth++, wrapped = for_tmux(wrapped))
            assert_filters(strf("<%s>", wrapped), "<>");
    }
    assert_filters("<\033P\033]52;c;?\a" ST ">", "<>");
    assert_filters("<\033P\033]5" ST "\033P2;c" ST "\033P;?\a" ST ">", "<>");
    assert_filters(strf("<%s%s>", for_tmux("\033]52;c"), for_tmux(";?\a")), "<>");
}

static void a_broken_sequence_ends_where_the_next_begins(void **state)
{
    (void)state;
    assert_filters("\033]0;title\033]52;c;?\a\033[m", "\033[m");
    assert_filters("\033\033]50;?\a]52;c;?\a", "]52;c;?\a");
    assert_filters("\033[2\n1tx", "\nx");
    assert_filters("\033]0;never ended", "");
    assert_filters("caf\xe9 \x9d"
                   "cp1252\nnext",
                   "caf\xef\xbf\xbd \nnext");
    assert_filters("\xe0\x82\x9b"
                   "21t",
                   "\xef\xbf\xbd"
                   "21t");
    assert_filters("\033]52;c;QUJD\r\nQUJD\a", "\033]52;c;QUJDQUJD\a");
}

static void tmuxs_wrapper_leaves_no_escape_open_in_screen(void **state)
{
    (void)state;
    const char *wrapped = for_tmux("\033_Ga=d,q=2" ST);
    assert_filters(wrapped, strf("%s\033P\\" ST, wrapped));
}

static void a_copy_in_pieces_for_screen_is_cut_at_safe_places(void **state)
{
    (void)state;
    struct buffer input = {0};
    buffer_addf(&input, "\033P\033]52;c;");
    for (int i = 0; i < 200; i++)
        buffer_addf(&input, "1000pQ" ST "\033P");
    buffer_addf(&input, "\a" ST);
    const char *output = filtered(input.at, input.count, 5).at;
    size_t pieces = 0, copies = 0;
    for (const char *at = output; (at = strstr(at + 1, "\033P")); pieces++)
        assert_int_equal(at[2], 'Q');
    for (const char *at = output; (at = strstr(at + 1, "1000p"));)
        copies++;
    assert_int_equal(copies, 200);
    assert_in_range(pieces, 5, 20);
}

static void a_large_copy_passes_and_an_endless_one_does_not(void **state)
{
    (void)state;
    for (size_t size = 4 << 20; size <= 40 << 20; size *= 10) {
        ARENA_SCOPE;
        char *input = memset(arena_alloc(size), 'A', size);
        *(char *)mempcpy(input, "\033]52;c;", 7) = 'Q';
        input[size - 2] = '\a';
        assert_int_equal(filtered(input, size, 65536).count, size == 4 << 20 ? size : 1);
    }
}

static size_t below(size_t limit)
{
    static uint64_t seed = 4;
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (seed >> 33) % limit;
}

static void any_mixture_in_any_split_keeps_the_rules(void **state)
{
    (void)state;
    for (int round = 0; round < 20000; round++) {
        ARENA_SCOPE;
        struct buffer input = {0};
        for (size_t pieces = 1 + below(8); pieces--;) {
            const char *piece =
                below(2) ? allowed[below(LENGTH(allowed))] : refused[below(LENGTH(refused))];
            piece = below(4) ? piece : for_tmux(piece);
            piece += below(3) ? 0 : below(strlen(piece));
            buffer_add(&input, piece, below(3) ? strlen(piece) : below(strlen(piece)));
        }
        const char *rule = broken_rule(input.at, input.count, 1 + below(20));
        if (rule)
            print_error("%s: %s\n", rule, text_inert(input.at));
        assert_null(rule);
    }
}

static void the_fast_paths_agree_with_the_parser(void **state)
{
    (void)state;
    static const char *const starts[] = {"", "0", "1;2:3", "21", "6", "?", "?2", ">", "1 ", "1$"};
    size_t drawing = 0;
    for (int byte = 0; byte <= UINT8_MAX; byte++) {
        ARENA_SCOPE;
        struct strings heads = {0};
        array_each (start, starts)
            vec_push(&heads, strf("\033[%s", *start));
        for (int digits = 251; digits <= 257; digits++) /* around the limit of a sequence */
            vec_push(&heads, strf("\033[%0*d", digits, 1));
        for (int letters = 0; letters <= 33; letters++) /* each place in a vector of text */
            vec_push(&heads, strf("%*s", letters, ""));
        vec_each (head, &heads) {
            char *input = strf("%s_[21t and enough text for a vector\033[m", *head);
            size_t size = strlen(input);
            input[strlen(*head)] = (char)byte;
            assert_null(broken_rule(input, size, 20));
            size_t length = escape_drawing_length(input, size);
            if (length)
                assert_int_equal(escape_verdict(str_slice(input + 1, length - 1)), ESCAPE_PASS);
            drawing += length > 0;
        }
    }
    assert_true(drawing > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_the_agents_use_passes),
        cmocka_unit_test(attacks_are_dropped_however_wrapped),
        cmocka_unit_test(a_broken_sequence_ends_where_the_next_begins),
        cmocka_unit_test(tmuxs_wrapper_leaves_no_escape_open_in_screen),
        cmocka_unit_test(a_copy_in_pieces_for_screen_is_cut_at_safe_places),
        cmocka_unit_test(a_large_copy_passes_and_an_endless_one_does_not),
        cmocka_unit_test(the_fast_paths_agree_with_the_parser),
        cmocka_unit_test(any_mixture_in_any_split_keeps_the_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

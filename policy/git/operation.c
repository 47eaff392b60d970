#include "policy/git/operation.h"

#include <fnmatch.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

bool git_is_object_id(const char *text)
{
    size_t length = text ? strspn(text, "0123456789abcdef") : 0;
    return (length == 40 || length == 64) && !text[length];
}

bool git_any_line(const char *line)
{
    (void)line;
    return true;
}

/* A line of object ids, numbers, keywords and options that take no value. */
static bool is_words(const char *line)
{
    return !line[strspn(line, WORD " ")];
}

static bool is_branch_or_id(const char *line)
{
    return str_after(line, "refs/heads/") || git_is_object_id(line) ||
           str_eq(line, "detached HEAD");
}

static bool is_label(const char *line)
{
    return str_after(line, "refs/rewritten/") && !strstr(line, "..");
}

static bool is_no_option(const char *line)
{
    return *line != '-';
}

/* For any other merge strategy, git runs the program git-merge-NAME. */
static bool is_strategy(const char *line)
{
    return str_among(line, LIST("ort", "recursive", "resolve", "ours", "subtree", "octopus"));
}

/* Older releases of git pass these lines to a shell, so they may hold nothing that it expands. */
static bool is_quoted_words(const char *line)
{
    return !line[strspn(line, WORD " '\"/=")];
}

static bool is_apply_options(const char *line)
{
    struct strings options = str_split(line, " '");
    vec_each (option, &options)
        if (fnmatch("@(-[pC]+([0-9])|--whitespace=+([a-z-])|--ignore-whitespace|--ignore-space-"
                    "change|--reject)",
                    *option, FNM_EXTMATCH))
            return false;
    return true;
}

static bool is_sequencer_option(const char *line)
{
    struct strings words = str_split(line, " \t=");
    return str_eq(line, "[options]") ||
           (words.count == 2 && is_words(words.at[0]) && is_words(words.at[1]) &&
            (strcasecmp(words.at[0], "strategy") != 0 || is_strategy(words.at[1])));
}

static bool is_todo_step(const char *line)
{
    struct strings words = str_split(line, " \t\r");
    const char *const *steps =
        LIST("pick", "p", "revert", "reword", "r", "edit", "e", "squash", "s", "fixup", "f", "drop",
             "d", "noop", "break", "b", "label", "l", "reset", "t", "merge", "m");
    if (!words.count || *words.at[0] == '#' || str_among(words.at[0], steps))
        return true;
    return (str_eq(words.at[0], "update-ref") || str_eq(words.at[0], "u")) && words.count > 1 &&
           is_branch_or_id(words.at[1]);
}

static const struct git_operation_rule rules[] = {
    {is_todo_step, .names_objects = true,
     .patterns = LIST("rebase-merge/git-rebase-todo", "sequencer/todo")},
    {is_words, .names_objects = true,
     .patterns = LIST("MERGE_HEAD", "rebase-*/@(onto|orig-head|autostash|abort-safety)",
                      "sequencer/@(head|abort-safety)",
                      "rebase-merge/@(amend|stopped-sha|squash-onto|current-fixups)",
                      "rebase-merge/rewritten-@(list|pending)",
                      "rebase-apply/@(original-commit|rewritten)")},
    {git_any_line, .names_objects = true, .patterns = LIST("FETCH_HEAD")},
    {is_branch_or_id, .names_objects = true,
     .patterns = LIST("rebase-*/head-name", "rebase-merge/update-refs")},
    {is_no_option, .names_objects = true, .patterns = LIST("BISECT_START")},
    {is_words,
     .patterns = LIST(
         "MERGE_MODE", "BISECT_@(TERMS|ANCESTORS_OK|FIRST_PARENT)", "rebase-*/quiet",
         "rebase-merge/"
         "@(msgnum|end|interactive|verbose|signoff|cdate_is_adate|ignore_date|gpg_sign_opt)",
         "rebase-merge/"
         "@(?(no-)reschedule-failed-exec|@(drop|keep)_redundant_commits|allow_rerere_autoupdate)",
         "rebase-apply/@(next|last|rebasing|applying|threeway|sign|utf8|keep|messageid|scissors)",
         "rebase-apply/@(quoted-cr|dirtyindex|rerere-autoupdate)")},
    {git_any_line,
     .patterns =
         LIST("MERGE_MSG", "SQUASH_MSG", "BISECT_LOG", "info/sparse-checkout",
              "rebase-*/@(author-script|patch)",
              "rebase-merge/@(done|git-rebase-todo.backup|message|message-squash|message-fixup)",
              "rebase-apply/@(+([0-9])|final-commit|info|msg)")},
    {is_label, .patterns = LIST("rebase-merge/refs-to-delete")},
    {is_strategy, .patterns = LIST("rebase-*/strategy")},
    {is_quoted_words, .patterns = LIST("rebase-*/strategy_opts", "BISECT_NAMES")},
    {is_apply_options, .patterns = LIST("rebase-apply/apply-opt")},
    {is_sequencer_option, .patterns = LIST("sequencer/opts")},
    {.local = true,
     .patterns =
         LIST("info/refs", "info/*.checksum", "hooks/*.sample", "rebase-apply/patch-merge-*")},
    {.local = true, .named = true, .patterns = LIST("info/@(exclude|attributes)")},
    {.named = true, .patterns = LIST("hooks/*", "info/*", "rebase-*/*", "sequencer/*")},
};

const struct git_operation_rule *git_operation_rule(const char *name)
{
    array_each (rule, rules)
        if (str_matches_any(name, rule->patterns, FNM_PATHNAME | FNM_EXTMATCH))
            return rule;
    return NULL;
}

const char *git_keep_lines(const char *text, bool (*fits)(const char *line),
                           const struct strings *known, struct strings *refused)
{
    struct buffer kept = {0};
    for (size_t size; *text; text += size) {
        const char *line = str_slice(text, strcspn(text, "\n"));
        size = strlen(line) + (text[strlen(line)] == '\n');
        if (fits(line) || strings_search(known, line))
            buffer_add(&kept, text, size);
        else
            vec_push(refused, line);
    }
    return buffer_text(&kept);
}

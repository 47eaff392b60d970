#include "policy/tools/programs.h"

#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/keys.h"
#include "policy/plan/parts.h"

enum { WORDS_MAX = 256 };

#define SCRIPTS "*.@(sh|bash|zsh|py|js|mjs|cjs|ts|mts|rb|pl|lua|php|jar|awk|sed|jq)"

struct word {
    const char *text;
    bool sourced; /* such a file often sets a token */
};
struct words VEC(struct word);

/* Roughly as a shell splits it, without the files that output is sent to. A quoted word may be a
 * command in turn, as with sh -c, so its own words follow. */
static void add_words(const char *command, struct words *words)
{
    bool is_output = false, sourced = false;
    for (const char *at = command; *at && words->count < WORDS_MAX;) {
        if (strchr(" \t\r\n;|&()<>=`", *at)) {
            is_output = is_output || *at == '>';
            sourced = sourced && strchr(" \t", *at);
            at++;
            continue;
        }
        struct buffer word = {0};
        char quote = 0;
        bool had_quotes = false;
        for (; *at && (quote || !strchr(" \t\r\n;|&()<>=`", *at)); at++) {
            if (quote ? *at == quote : *at == '"' || *at == '\'') {
                quote = (char)(quote ? 0 : *at);
                had_quotes = true;
            } else {
                at += *at == '\\' && quote != '\'' && at[1];
                vec_push(&word, *at);
            }
        }
        if (!is_output)
            vec_push(words, {buffer_text(&word), sourced});
        sourced = str_among(buffer_text(&word), LIST("source", "."));
        if (!is_output && had_quotes && strchr(buffer_text(&word), ' '))
            add_words(buffer_text(&word), words);
        is_output = false;
    }
}

/* The absolute path that a word spells, or null. */
static const char *path_of(const struct plan *plan, const char *word)
{
    const char *name = str_after(word, "${"), *rest = name ? strchr(name, '}') : NULL;
    if (rest) {
        name = str_slice(name, strcspn(name, ":}"));
        rest++;
    } else if (*word == '$') {
        rest = word + strcspn(word, "/");
        name = str_slice(word + 1, (size_t)(rest - word - 1));
    }
    /* Only a variable that is passed, since a notice may show the result. */
    const char *value = rest ? env_get(&plan->env, name) : NULL;
    word = value ? strf("%s%s", value, rest) : expand_home(word, plan->host->home_given);
    return *word == '/' ? path_clean(word) : NULL;
}

static const char *first_line(const char *real)
{
    char start[256] = {0};
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, real, O_RDONLY | O_NONBLOCK, 0);
    return fd >= 0 && read(fd, start, sizeof start - 1) > 0
               ? str_slice(start, strcspn(start, "\r\n"))
               : "";
}

static void show_file(struct plan *plan, const char *path, bool trusted, const char *why,
                      struct strings *hidden)
{
    struct resolved real = links_resolve(plan->links, path);
    if (S_ISDIR(real.mode) ? folder_objection(plan, real.path) != NULL : !S_ISREG(real.mode))
        return;
    /* The mode alone tells nothing: on some file systems every file is executable. */
    bool executable = S_ISREG(real.mode) && (real.mode & S_IXUSR) && !real.suspect;
    const char *line = executable ? first_line(real.path) : "", *shebang = str_after(line, "#!");
    bool runs = shebang || str_after(line, "\177ELF") ||
                (S_ISREG(real.mode) && !fnmatch(SCRIPTS, path_name(real.path), FNM_EXTMATCH));
    if (runs && trusted)
        plan_show_program(plan, path, why);
    if (plan_show_named(plan, path, false, why)) {
        strings_add_once(hidden, path);
        return;
    }
    struct strings words = str_split(shebang ? shebang : "", " \t");
    const char *interpreter = words.count && *words.at[0] == '/' ? words.at[0] : NULL;
    if (interpreter && trusted && !links_writable_root(plan->links, real.path))
        plan_show_program(plan, interpreter, why);
    if (interpreter && plan_show_named(plan, interpreter, false, why))
        strings_add_once(hidden, interpreter);
}

struct strings plan_show_command(struct plan *plan, const char *command, bool trusted,
                                 const char *why)
{
    struct words words = {0};
    struct strings hidden = {0};
    add_words(command, &words);
    vec_each (word, &words) {
        const char *path = strlen(word->text) < PATH_MAX ? path_of(plan, word->text) : NULL;
        if (path)
            show_file(plan, path, trusted && !word->sourced, why, &hidden);
    }
    return hidden;
}

struct strings plan_show_hooks(struct plan *plan, const char *folder, bool trusted, const char *why)
{
    struct strings names = {0}, hidden = {0};
    struct resolved real = links_resolve(plan->links, folder);
    if (plan_show_named(plan, folder, trusted && !real.redirected, why))
        return strings_from(LIST(folder));
    trusted = trusted && !links_writable_root(plan->links, real.path);
    list_folder(AT_FDCWD, folder, &names);
    vec_each (name, &names)
        if (!str_ends(*name, ".sample") && name - names.at < WORDS_MAX)
            show_file(plan, path_join(folder, *name), trusted, why, &hidden);
    return hidden;
}

#include "sandbox/relay/escapes_rules.h"

#include <strings.h>

#include "policy/base/text.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BASE64 LETTERS DIGITS "+/="

static bool only(const char *text, const char *allowed)
{
    return !text[strspn(text, allowed)];
}

/* Whether the first length bytes are one of the words, which are separated by commas. */
static bool one_of(const char *text, size_t length, const char *words)
{
    for (size_t size; *words; words += size + (words[size] == ',')) {
        size = strcspn(words, ",");
        if (size == length && !memcmp(words, text, length))
            return true;
    }
    return false;
}

/* Whether each item of a list starts with one of the prefixes. */
static bool items_start_with(const char *list, size_t length, const char *separator,
                             const char *const *prefixes)
{
    for (const char *item = list; item < list + length; item += strcspn(item, separator) + 1) {
        const char *const *prefix = prefixes;
        while (*prefix && !str_after(item, *prefix))
            prefix++;
        if (!*prefix)
            return false;
    }
    return true;
}

static enum escape_verdict pass_if(bool condition)
{
    return condition ? ESCAPE_PASS : ESCAPE_DROP;
}

/* ---- Control sequences (CSI) ---- */

/* Colours, the cursor, erasing and scrolling. */
#define DRAWING_FINALS "m@ABCDEFGHIJKLMPSTXZ^`abdefghjklqrsu"

static const struct control_rule {
    char prefix;
    const char *intermediates, *finals;
    const char *parameters; /* the only ones allowed, or null */
    enum escape_verdict verdict;
} control_rules[] = {
    {0, "", DRAWING_FINALS, NULL, ESCAPE_PASS},
    {'?', "", "hlJKrsW", NULL, ESCAPE_PASS},
    {'>', "", "mnpsu", NULL, ESCAPE_PASS},
    {'<', "", "u", NULL, ESCAPE_PASS},
    {'=', "", "u", NULL, ESCAPE_PASS},
    {0, " ", "@Aq", NULL, ESCAPE_PASS},
    {0, "!", "p", NULL, ESCAPE_PASS},
    {0, "\"", "q", NULL, ESCAPE_PASS},
    {0, "#", "{}PQ", NULL, ESCAPE_PASS},
    {0, "$", "rtvxz{", NULL, ESCAPE_PASS},
    {0, "'", "}~", NULL, ESCAPE_PASS},
    /* Of the window operations, only the title stack and questions about the size. */
    {0, "", "t", "22,22;0,22;1,22;2,22;0;0,23,23;0,23;1,23;2,23;0;0", ESCAPE_PASS},
    {0, "", "t", "14,14;2,15,16,18,19", ESCAPE_QUERY},
    {0, "", "c", ",0", ESCAPE_FENCE},
    {0, "", "n", "5,6", ESCAPE_QUERY},
    {0, "$", "p", NULL, ESCAPE_QUERY},
    {'?', "$", "p", NULL, ESCAPE_QUERY},
    {'?', "", "n", "6,996", ESCAPE_QUERY},
    {'?', "", "muS", NULL, ESCAPE_QUERY},
    {'>', "", "cq", ",0", ESCAPE_QUERY},
    {'=', "", "c", ",0", ESCAPE_QUERY},
};

size_t escape_drawing_length(const char *bytes, size_t size)
{
    static bool finals[UINT8_MAX + 1];
    if (!finals['m'])
        for (const char *final = DRAWING_FINALS; *final; final++)
            finals[(uint8_t)*final] = true;
    if (size < 3 || bytes[0] != '\033' || bytes[1] != '[')
        return 0;
    size_t at = 2;
    while (at + 1 < size && bytes[at] >= '0' && bytes[at] <= ';')
        at++;
    return finals[(uint8_t)bytes[at]] ? at + 1 : 0;
}

bool escape_has_parameter(const char *sequence, unsigned number)
{
    for (const char *at = sequence; *(at += strcspn(at, DIGITS)); at += strspn(at, DIGITS))
        if (strtoul(at, NULL, 10) == number)
            return true;
    return false;
}

/* VT52 and Tektronix modes change the terminal's parser; 3 resizes the window and 1043 raises it;
 * 5522 grants clipboard reads. */
static bool modes_allowed(const char *parameters, char final)
{
    for (const char *at = parameters; *(at += strcspn(at, DIGITS)); at += strspn(at, DIGITS))
        if (strtoul(at, NULL, 10) >
            UINT16_MAX) /* a terminal might truncate the number to a denied mode */
            return false;
    if (final == 'l')
        return !escape_has_parameter(parameters, 2);
    static const unsigned refused[] = {2, 3, 38, 1043, 5522};
    array_each (mode, refused)
        if (escape_has_parameter(parameters, *mode))
            return false;
    return true;
}

static enum escape_verdict judge_control(const char *text)
{
    char prefix = 0;
    if (*text >= '<' && *text <= '?')
        prefix = *text++;
    const char *rest = text;
    while (*rest >= '0' && *rest <= ';')
        rest++;
    if (!*rest)
        return ESCAPE_DROP;
    size_t intermediates = strlen(rest) - 1;
    char final = rest[intermediates];
    if (prefix == '?' && strchr("hlr", final) && (strchr(text, ':') || !modes_allowed(text, final)))
        return ESCAPE_DROP;
    array_each (rule, control_rules)
        if (rule->prefix == prefix && strchr(rule->finals, final) &&
            strlen(rule->intermediates) == intermediates &&
            !memcmp(rule->intermediates, rest, intermediates) &&
            (!rule->parameters || one_of(text, (size_t)(rest - text), rule->parameters)))
            return rule->verdict;
    return ESCAPE_DROP;
}

/* ---- Operating system commands (OSC) ---- */

static enum escape_verdict any_text(const char *text)
{
    (void)text;
    return ESCAPE_PASS;
}

static enum escape_verdict colour(const char *text)
{
    if (strchr(text, '?'))
        return only(text, DIGITS ";?") ? ESCAPE_QUERY : ESCAPE_DROP;
    return pass_if(only(text, LETTERS DIGITS ";:/#. "));
}

/* A click hands the address to whichever host program has registered its scheme. */
static enum escape_verdict hyperlink(const char *text)
{
    static const char *const starts[] = {
        "http://",        "https://",       "file://",          "mailto:",
        "vscode://file/", "cursor://file/", "windsurf://file/", "vscode-insiders://file/",
    };
    const char *address = strchr(text, ';');
    if (!address)
        return ESCAPE_DROP;
    address++;
    array_each (start, starts)
        if (!strncasecmp(address, *start, strlen(*start)))
            return ESCAPE_PASS;
    return pass_if(!*address);
}

/* ConEmu's numbered commands share this code. One of them starts a program; 4 is progress. */
static enum escape_verdict notification(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    if (!digits || (text[digits] && text[digits] != ';'))
        return ESCAPE_PASS;
    return pass_if(one_of(text, digits, "4") && only(text, DIGITS ";"));
}

/* Other keys make kitty type the notification's identifier back. */
static enum escape_verdict kitty_notification(const char *text)
{
    size_t length = strcspn(text, ";");
    return pass_if(
        items_start_with(text, length, ":",
                         LIST("i=", "d=", "e=", "o=", "u=", "p=title", "p=body", "a=focus")) &&
        strspn(text, LETTERS DIGITS "=:-_") == length);
}

static enum escape_verdict rxvt_notification(const char *text)
{
    return pass_if(str_after(text, "notify;"));
}

static enum escape_verdict pointer_shape(const char *text)
{
    return pass_if(only(text, LETTERS "-_,<>="));
}

static enum escape_verdict clipboard_write(const char *text)
{
    size_t selections = strspn(text, "cpqs01234567");
    return pass_if(selections <= 12 && text[selections] == ';' &&
                   only(text + selections + 1, BASE64));
}

/* A mark may also carry a command line, which the terminal would offer to run again. */
static enum escape_verdict prompt_mark(const char *text)
{
    return pass_if(*text >= 'A' && *text <= 'D' && !strstr(text, "cmdline") &&
                   only(text, LETTERS DIGITS ";=_-"));
}

static enum escape_verdict program_status(const char *text)
{
    return str_eq(text, "?") ? ESCAPE_QUERY : pass_if(str_after(text, "state="));
}

/* Without inline=1, iTerm2 saves the file among the user's downloads. */
static enum escape_verdict iterm_image(const char *text)
{
    const char *part = str_after(text, "FilePart=");
    if (part || str_eq(text, "FileEnd"))
        return pass_if(!part || only(part, BASE64));
    const char *keys = str_after(text, "File=");
    if (!keys && !(keys = str_after(text, "MultipartFile=")))
        return ESCAPE_DROP;
    size_t length = strcspn(keys, ":");
    bool shown = false;
    for (const char *key = keys; key < keys + length; key += strcspn(key, ";") + 1) {
        bool is_inline = str_after(key, "inline=");
        if (is_inline && !one_of(key, strcspn(key, ";:"), "inline=1"))
            return ESCAPE_DROP;
        shown = shown || is_inline;
    }
    return pass_if(shown && (!keys[length] || only(keys + length + 1, BASE64)) &&
                   items_start_with(keys, length, ";",
                                    LIST("inline=", "size=", "name=", "width=", "height=",
                                         "preserveAspectRatio=", "doNotMoveCursor=")));
}

static const struct {
    const char *codes;
    enum escape_verdict (*judge)(const char *text);
} commands[] = {
    {"0,1,2", any_text}, /* titles */
    {"8", hyperlink},           {"4,10,11,12,17,19,104,110,111,112,117,119", colour},
    {"9", notification},        {"22", pointer_shape},
    {"52", clipboard_write},    {"66", any_text}, /* text in another size */
    {"99", kitty_notification}, {"133", prompt_mark},
    {"777", rxvt_notification}, {"1337", iterm_image},
    {"7501", program_status},   {"21337", any_text}, /* a tab's status */
};

static enum escape_verdict judge_command(const char *text)
{
    size_t length = strcspn(text, ";");
    array_each (command, commands)
        if (one_of(text, length, command->codes))
            return command->judge(text + length + (text[length] == ';'));
    return ESCAPE_DROP;
}

/* ---- Device control strings (DCS) and application commands (APC) ---- */

/* Terminals echo an unknown capability name, some after decoding it, which would type text. */
static bool capability_names(const char *hex)
{
    while (*hex) {
        size_t length = strspn(hex, DIGITS "abcdefABCDEF");
        if (!length || length % 2 || length > 64)
            return false;
        for (; length; length -= 2, hex += 2) {
            int letter = (int)strtol((char[]){hex[0], hex[1], 0}, NULL, 16);
            if (!letter || !strchr(LETTERS DIGITS "#%*&-_", letter))
                return false;
        }
        hex += *hex == ';';
    }
    return true;
}

static enum escape_verdict judge_device(const char *text)
{
    const char *asked;
    if ((asked = str_after(text, "$q")))
        return one_of(asked, strlen(asked), "m,r,s, q,\"p,\"q") ? ESCAPE_QUERY : ESCAPE_DROP;
    if ((asked = str_after(text, "+q")))
        return capability_names(asked) ? ESCAPE_QUERY : ESCAPE_DROP;
    if (text[strspn(text, DIGITS ";")] == 'q') /* a sixel image */
        return pass_if(only(text, LETTERS DIGITS "?@[\\]^_`{|}~!\"#$-; "));
    return pass_if(str_eq(text, "=1s") || str_eq(text, "=2s")); /* synchronised output */
}

/* kitty's images, but only with the data in the sequence: the other media (t=f, t=t, t=s) make the
 * terminal read, and even delete, a file of the host. */
static enum escape_verdict judge_graphics(const char *text)
{
    bool named = false, quiet = false;
    while (*text && *text != ';') {
        if (!strchr(LETTERS, text[0]) || text[1] != '=')
            return ESCAPE_DROP;
        size_t length = 2 + strspn(text + 2, LETTERS DIGITS "-");
        if (*text == 't' && !one_of(text, length, "t=d"))
            return ESCAPE_DROP;
        named = named || *text == 'i' || *text == 'I' || one_of(text, length, "a=q");
        quiet = *text == 'q' ? one_of(text, length, "q=2") : quiet;
        text += length + (text[length] == ',');
    }
    if (*text && !only(text + 1, BASE64))
        return ESCAPE_DROP;
    return named && !quiet ? ESCAPE_QUERY : ESCAPE_PASS;
}

enum escape_verdict escape_verdict(const char *sequence)
{
    const char *rest = sequence + 1;
    switch (*sequence) {
    case '[':
        return judge_control(rest);
    case ']':
        return judge_command(rest);
    case 'P':
        return judge_device(rest);
    case '_':
        return *rest == 'G' ? judge_graphics(rest + 1) : ESCAPE_DROP;
    case '\0':
        return ESCAPE_DROP;
    default:
        /* Not ESC % or ESC SP, which would make the terminal take UTF-8's bytes for controls. */
        return pass_if(*rest ? strchr("()*+-./#", *sequence) && !rest[1]
                             : strchr("6789=>DEHMNOcgno|}~", *sequence) != NULL);
    }
}

#include "verify/audit/lines.h"

const char *lines_finish(struct line_finder *finder)
{
    finder->start[finder->length] = '\0';
    vec_each (prefix, finder->prefixes)
        if (!finder->found && str_after(finder->start, *prefix))
            finder->found = strf("%s", finder->start);
    finder->length = 0;
    finder->state = IN_TEXT;
    return finder->found;
}

/* Beside ESC [ ... m, tput sgr0 sends ESC ( B, and a link or a title is ESC ] ... BEL. */
static void skip_escape(struct line_finder *finder, char byte)
{
    if (finder->state == IN_SEQUENCE)
        finder->state = byte >= '@' && byte <= '~' ? IN_TEXT : IN_SEQUENCE;
    else if (finder->state == IN_STRING)
        finder->state = byte == '\a' ? IN_TEXT : IN_STRING;
    else if (byte < ' ' || byte > '/')
        finder->state = byte == '[' ? IN_SEQUENCE : byte == ']' ? IN_STRING : IN_TEXT;
}

void lines_feed(struct line_finder *finder, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size && !finder->found; i++) {
        char byte = bytes[i];
        /* After a progress bar, a carriage return starts a line too. */
        if (byte == '\n' || byte == '\r')
            lines_finish(finder);
        else if (byte == '\033')
            finder->state = AFTER_ESCAPE;
        else if (finder->state != IN_TEXT)
            skip_escape(finder, byte);
        else if (finder->length < sizeof finder->start - 1)
            finder->start[finder->length++] = byte;
    }
}

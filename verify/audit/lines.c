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

void lines_feed(struct line_finder *finder, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size && !finder->found; i++) {
        char byte = bytes[i];
        /* After a progress bar, a carriage return starts a line too. */
        if (byte == '\n' || byte == '\r')
            lines_finish(finder);
        else if (byte == '\033')
            finder->state = AFTER_ESCAPE;
        else if (finder->state == AFTER_ESCAPE)
            finder->state = byte == '[' ? IN_SEQUENCE : IN_TEXT;
        else if (finder->state == IN_SEQUENCE)
            finder->state = byte >= '@' && byte <= '~' ? IN_TEXT : IN_SEQUENCE;
        else if (finder->length < sizeof finder->start - 1)
            finder->start[finder->length++] = byte;
    }
}

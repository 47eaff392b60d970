#include "policy/typed.h"

#include <ctype.h>

static uint32_t unit_at(const unsigned char *bytes, bool big_endian)
{
    return (uint32_t)(bytes[!big_endian] << 8 | bytes[big_endian]);
}

static struct buffer to_utf8(const char *text, size_t size)
{
    const unsigned char *bytes = (const unsigned char *)text;
    struct buffer out = {0};
    uint32_t first = size >= 2 && size % 2 == 0 ? unit_at(bytes, true) : 0;
    bool big_endian = first == 0xfeff || (first && !bytes[0]);
    if (!big_endian && first != 0xfffe && (!first || bytes[1])) {
        buffer_add(&out, text, size);
        return out;
    }
    for (size_t i = 0; i < size; i += 2) {
        uint32_t code = unit_at(bytes + i, big_endian);
        if ((code & 0xfc00) == 0xd800 && i + 2 < size) {
            i += 2;
            code = 0x10000 + ((code & 0x3ff) << 10 | (unit_at(bytes + i, big_endian) & 0x3ff));
        }
        buffer_add_utf8(&out, code);
    }
    return out;
}

/* What word processors and web pages put in place of plain characters. */
static const char *plain_form(uint32_t code)
{
    static const struct {
        uint32_t first, last;
        const char *plain;
    } forms[] = {
        {0xfeff, 0xfeff, ""},  {0x200b, 0x200b, ""},  {0xa0, 0xa0, " "},      {0x202f, 0x202f, " "},
        {0x3000, 0x3000, " "}, {0x2018, 0x2019, "'"}, {0x201c, 0x201e, "\""},
    };
    array_each (form, forms)
        if (code >= form->first && code <= form->last)
            return form->plain;
    return NULL;
}

static const char *without_comment(const char *line)
{
    for (const char *at = line; *at; at++) {
        bool word_starts = at == line || isspace((unsigned char)at[-1]);
        if (*at == '#' && word_starts)
            return str_slice(line, (size_t)(at - line));
        bool opens = (*at == '"' || *at == '\'') && (word_starts || at[-1] == '=');
        const char *closing = opens ? strchr(at + 1, *at) : NULL;
        if (closing)
            at = closing;
    }
    return line;
}

int typed_lines(const char *name, const char *bytes, size_t size, struct typed_lines *lines)
{
    *lines = (struct typed_lines){0};
    struct buffer text = to_utf8(bytes, size), line = {0};
    buffer_add(&text, "\n", 1);
    size_t number = 1;
    for (size_t i = 0, length; i < text.count; i += length) {
        uint32_t code = 0xfffd;
        length = utf8_decode(text.at + i, text.count - i, &code);
        length = length ? length : 1;
        if (code == '\n' || code == '\r') {
            length += code == '\r' && text.at[i + 1] == '\n';
            const char *kept = str_trim(without_comment(buffer_text(&line)));
            if (*kept)
                vec_push(lines, (struct typed_line){kept, strf("%s:%zu", name, number)});
            line.count = 0;
            buffer_add(&line, "", 0);
            number++;
        } else if (code < 0x20 && code != '\t' && code != '\f') {
            return fail("%s:%zu: control character 0x%02x; save the file as plain UTF-8 text", name,
                        number, code);
        } else {
            const char *plain = plain_form(code);
            buffer_add(&line, plain ? plain : text.at + i, plain ? strlen(plain) : length);
        }
    }
    return 0;
}

const char *typed_unquote(const char *text)
{
    size_t length = strlen(text);
    bool quoted = length >= 2 && (text[0] == '"' || text[0] == '\'') &&
                  strchr(text + 1, text[0]) == text + length - 1;
    return quoted ? str_slice(text + 1, length - 2) : text;
}

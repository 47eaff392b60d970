/* The part of text.h that makes untrusted text harmless to print. */
#include "policy/base/text.h"

size_t utf8_decode(const char *bytes, size_t size, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (!size)
        return 0;
    unsigned char lead = (unsigned char)bytes[0];
    size_t length = lead < 0x80 ? 1 : lead < 0xc0 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (!length || length > size || lead > 0xf4)
        return 0;
    uint32_t value = length == 1 ? lead : lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code = value;
    return length;
}

static bool deceives(uint32_t code)
{
    static const struct {
        uint32_t first, last;
    } ranges[] = {
        {0x80, 0x9f},     {0x61c, 0x61c},   {0x200b, 0x200f}, {0x2028, 0x202e},   {0x2060, 0x2069},
        {0xfeff, 0xfeff}, {0xfff9, 0xfffb}, {0xfffe, 0xffff}, {0xe0000, 0xe007f},
    };
    array_each (range, ranges)
        if (code >= range->first && code <= range->last)
            return true;
    return false;
}

char *text_inert_bytes(const char *bytes, size_t size)
{
    struct buffer out = {0};
    buffer_add(&out, "", 0);
    for (size_t i = 0; i < size;) {
        uint32_t code = 0;
        size_t length = utf8_decode(bytes + i, size - i, &code);
        if (length && (code == '\n' || code == '\t' || code == '\r'))
            buffer_add(&out, code == '\n' ? "\\n" : code == '\t' ? "\\t" : "\\r", 2);
        else if (!length || code < 0x20 || code == 0x7f)
            buffer_addf(&out, "\\x%02x", (unsigned char)bytes[i]);
        else if (deceives(code))
            buffer_addf(&out, code > 0xffff ? "\\U%08x" : "\\u%04x", code);
        else
            buffer_add(&out, bytes + i, length);
        i += length ? length : 1;
    }
    return out.at;
}

char *text_inert(const char *text)
{
    return text_inert_bytes(text, strlen(text));
}

const char *text_shell_word(const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
    if (*text && !text[strspn(text, plain)])
        return text;
    bool printable = str_eq(text_inert(text), text);
    struct buffer word = {0};
    buffer_addf(&word, "%s'", printable ? "" : "$");
    for (; *text; text++) {
        if (printable && *text == '\'')
            buffer_addf(&word, "'\\''");
        else if (printable || *text == ' ' || strchr(plain, *text))
            buffer_add(&word, text, 1);
        else
            buffer_addf(&word, "\\x%02x", (unsigned char)*text);
    }
    buffer_addf(&word, "'");
    return word.at;
}

#include "sandbox/broker/tls.h"

enum { RECORD_FIRST = 20, RECORD_HANDSHAKE = 22, RECORD_LAST = 24, VERSION_MAJOR = 3 };
enum { CLIENT_HELLO = 1, EXTENSION_SERVER_NAME = 0, HOST_NAME = 0 };
enum { MESSAGE_HEADER = 4, VERSION_AND_RANDOM = 34 };

bool read_server_name(struct cursor text, char name[NAME_ROOM])
{
    size_t length = text.left - (text.left && text.at[text.left - 1] == '.');
    if (length >= NAME_ROOM)
        return false;
    for (size_t i = 0; i < length; i++)
        name[i] = (char)(text.at[i] == '.' ? '.' : name_byte(text.at[i]));
    name[length] = '\0';
    return true;
}

/* A second name is refused, since a server might pick either. */
static enum reading read_hello(struct cursor hello, char name[NAME_ROOM])
{
    cursor_take(&hello, VERSION_AND_RANDOM);
    cursor_counted(&hello, 1); /* session */
    cursor_counted(&hello, 2); /* ciphers */
    cursor_counted(&hello, 1); /* compression */
    struct cursor extensions = hello.left ? cursor_counted(&hello, 2) : hello;
    bool named = false;
    while (extensions.left) {
        unsigned type = cursor_number(&extensions, 2);
        struct cursor data = cursor_counted(&extensions, 2);
        if (type != EXTENSION_SERVER_NAME)
            continue;
        struct cursor list = cursor_counted(&data, 2);
        if (named || cursor_number(&list, 1) != HOST_NAME ||
            !read_server_name(cursor_counted(&list, 2), name) || list.overrun || list.left ||
            data.left)
            return READ_BAD;
        named = true;
    }
    return extensions.overrun || hello.left ? READ_BAD : READ_DONE;
}

enum reading tls_read_server_name(const uint8_t *bytes, size_t size, char name[NAME_ROOM])
{
    static uint8_t message[HELLO_MAX];
    *name = '\0';
    if ((size > 0 && (bytes[0] < RECORD_FIRST || bytes[0] > RECORD_LAST)) ||
        (size > 1 && bytes[1] != VERSION_MAJOR))
        return READ_OTHER;

    struct cursor stream = {bytes, size, false};
    for (size_t have = 0;;) {
        unsigned type = cursor_number(&stream, 1);
        cursor_take(&stream, 2);
        struct cursor record = cursor_counted(&stream, 2);
        if (record.overrun)
            return READ_MORE;
        if (type != RECORD_HANDSHAKE || !record.left || record.left > sizeof message - have)
            return READ_BAD;
        memcpy(message + have, record.at, record.left);
        have += record.left;

        struct cursor whole = {message, have, false};
        if (cursor_number(&whole, 1) != CLIENT_HELLO)
            return READ_BAD;
        struct cursor hello = cursor_counted(&whole, MESSAGE_HEADER - 1);
        if (!hello.overrun)
            return read_hello(hello, name);
    }
}

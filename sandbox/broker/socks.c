#include "sandbox/broker/socks.h"

enum { TYPE_IPV4 = 1, TYPE_NAME = 3, TYPE_IPV6 = 4, LOGIN_VERSION = 1 };

static enum reading finish(struct cursor whole, struct cursor rest, size_t *size)
{
    *size = whole.left - rest.left;
    return rest.overrun ? READ_MORE : READ_DONE;
}

enum reading socks_read(struct cursor bytes, struct socks_message *message, size_t *size)
{
    struct cursor rest = bytes;
    unsigned version = cursor_number(&rest, 1);
    *message = (struct socks_message){.code = cursor_number(&rest, 1)};
    unsigned type = cursor_number(&rest, 2);
    if (rest.overrun)
        return READ_MORE;
    if (version != SOCKS_VERSION || (type != TYPE_IPV4 && type != TYPE_NAME && type != TYPE_IPV6))
        return READ_BAD;
    struct cursor host = type == TYPE_NAME ? cursor_counted(&rest, 1)
                                           : cursor_take(&rest, type == TYPE_IPV4 ? 4 : 16);
    message->port = cursor_number(&rest, 2);
    if (rest.overrun)
        return READ_MORE;
    if (type != TYPE_NAME)
        message->address = address_from(type == TYPE_IPV4 ? AF_INET : AF_INET6, host.at);
    else if (!host.left || memchr(host.at, 0, host.left))
        return READ_BAD;
    else
        memcpy(message->name, host.at, host.left);
    return finish(bytes, rest, size);
}

enum reading socks_read_greeting(struct cursor bytes, bool *anonymous, size_t *size)
{
    struct cursor rest = bytes;
    if (cursor_number(&rest, 1) != SOCKS_VERSION)
        return READ_OTHER;
    struct cursor methods = cursor_counted(&rest, 1);
    *anonymous = memchr(methods.at, SOCKS_NO_LOGIN, methods.left);
    return finish(bytes, rest, size);
}

static uint8_t *put_field(uint8_t *at, const char *text)
{
    size_t length = strnlen(text, SOCKS_FIELD_MAX);
    return mempcpy(put_number(at, length, 1), text, length);
}

size_t socks_write(uint8_t *out, const struct socks_message *message)
{
    const struct address *address = &message->address;
    uint8_t *at = put_number(put_number(out, SOCKS_VERSION, 1), message->code, 1);
    if (*message->name)
        at = put_field(put_number(at, TYPE_NAME, 2), message->name);
    else
        at = mempcpy(put_number(at, address_family(address) == AF_INET ? TYPE_IPV4 : TYPE_IPV6, 2),
                     address_bytes(address), address_size(address));
    return put_number(at, message->port, 2) - out;
}

size_t socks_write_login(uint8_t *out, const char *user, const char *password)
{
    return put_field(put_field(put_number(out, LOGIN_VERSION, 1), user), password) - out;
}

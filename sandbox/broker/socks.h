/* The messages of SOCKS5 (RFC 1928, and RFC 1929 for the login). No input or output happens here.
 * Each reader sets *size to the length of the message that starts the bytes. */
#pragma once

#include "policy/net/name.h"
#include "sandbox/broker/cursor.h"

enum { SOCKS_VERSION = 5, SOCKS_ROOM = 520, SOCKS_FIELD_MAX = 255 };
enum { SOCKS_NO_LOGIN = 0, SOCKS_PASSWORD = 2, SOCKS_NO_METHOD = 255 };
enum { SOCKS_CONNECT = 1 };
enum socks_reply {
    SOCKS_GRANTED,
    SOCKS_FAILED,
    SOCKS_NOT_ALLOWED,
    SOCKS_NO_NETWORK,
    SOCKS_NO_HOST,
    SOCKS_REFUSED,
    SOCKS_NO_COMMAND = 7,
};

/* A request and its reply have the same form. */
struct socks_message {
    uint8_t code;         /* the command, or an enum socks_reply */
    char name[NAME_ROOM]; /* empty if there is an address instead */
    struct address address;
    uint16_t port;
};

enum reading socks_read(struct cursor bytes, struct socks_message *message, size_t *size);
/* A client's first message. *anonymous tells whether it offers to go on without a login. */
enum reading socks_read_greeting(struct cursor bytes, bool *anonymous, size_t *size);

/* These fill SOCKS_ROOM bytes at most, and return the size. */
size_t socks_write(uint8_t *out, const struct socks_message *message);
/* Each string has SOCKS_FIELD_MAX bytes at most. */
size_t socks_write_login(uint8_t *out, const char *user, const char *password);

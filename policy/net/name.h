/* Host names, "host:port" and URLs as people write them. Results live in the arena. */
#pragma once

#include "policy/net/address.h"

enum { NAME_ROOM = 256, PORT_DNS = 53, PORT_HTTP = 80, PORT_HTTPS = 443 };

/* Whether it is in the clean form: lower-case labels of letters, digits, - and _, no final dot,
 * and nothing that a lenient parser would read as an address. */
bool name_valid(const char *name);

/* From any case, with a trailing dot, or in Unicode. Null with a failure. */
const char *name_clean(const char *text);

/* Whether the name lies below the suffix, by whole labels. */
bool name_below(const char *name, const char *suffix);
bool name_is_localhost(const char *name);

struct host_port {
    const char *host; /* as written, without brackets */
    uint16_t port;    /* 0 if none was given */
};

/* "host", "host:port", "[v6]:port" or a bare IPv6 address. */
int host_port_split(const char *text, struct host_port *parts);
const char *host_port_text(const char *host, uint16_t port);

struct url {
    const char *scheme;   /* null if there is none */
    const char *userinfo; /* still percent-encoded; may be null */
    struct host_port at;
};

/* A failure does not quote the text, which may hold a password. */
int url_split(const char *text, struct url *url);
/* git's USER@HOST:PATH, or ssh's USER@HOST, as a URL. Any other text stays as it is. */
const char *url_of_remote(const char *text);
/* The port that was given, or the scheme's; 443 without either. */
uint16_t url_port(const struct url *url);

/* "ADDRESS" or "ADDRESS/BITS". The bits count from the start of the 128. */
bool prefix_parse(const char *text, struct address *address, unsigned *bits);

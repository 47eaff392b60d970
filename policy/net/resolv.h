/* How the host resolves names: /etc/resolv.conf and /etc/hosts. */
#pragma once

#include "policy/net/name.h"

#define RESOLV_CONF "/etc/resolv.conf"

enum { SERVERS_MAX = 3 /* as in glibc */, RESOLV_CONF_MAX = 1 << 16 };

struct servers {
    union socket_address at[SERVERS_MAX];
    size_t count;
};

struct resolv_conf {
    const char *text;
    struct servers servers; /* never empty: loopback is the default */
    bool names_a_server;
    struct strings search;
    uint64_t ndots;       /* a name with fewer dots is tried with the search list first */
    const char *settings; /* the lines that name no server */
};

/* Null, for a file that cannot be read, stands for an empty text. */
struct resolv_conf resolv_conf_parse(const char *text);

/* The names that a program asks for, in order, when it is given this clean one. */
struct strings resolv_candidates(const struct resolv_conf *conf, const char *name);
/* What a name in a rule stands for: itself and, if it has no dot, its full forms. */
struct strings resolv_full_names(const struct resolv_conf *conf, const char *name);

struct known_host {
    const char *name;
    struct address address;
};
struct known_hosts VEC(struct known_host);

struct known_hosts known_hosts_read(void);

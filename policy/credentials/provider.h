/* Where an agent keeps its keys and logins, and which hosts they are for. Each agent's file holds
 * its providers. Lists end with a null. A place is a file of the state table and the path of a JSON
 * member, with spaces between the names; each name is a wildcard pattern. */
#pragma once

#include "policy/base/text.h"

/* A subscription login. Each member but the first two is a place. */
struct oauth_login {
    const char *host, *path; /* of the token endpoint */
    const char *access, *refresh;
    const char *identity; /* an id_token, or null */
    const char *expires;  /* milliseconds since 1970, or null */
    const char *renewed;  /* an RFC 3339 time, or null */
};

struct provider {
    const char *const *hosts;   /* none: what the provider holds is only kept out */
    const char *endpoint;       /* a variable whose base URL the credentials go to as well */
    const char *endpoint_place; /* which may hold one too */
    const char *const *variables;
    const char *const *keys;     /* places */
    const char *const *unused;   /* places of tokens that no request may carry */
    const char *const *withheld; /* places, of any type, that quote a part of a key */
    struct oauth_login login;
    /* As for allow-request: all that a credential may do on the hosts that these lines name.
     * Nothing that makes a key, or reaches beyond the model, belongs here. */
    const char *const *requests;
    bool last; /* takes what no earlier row has, and ends the table */
};

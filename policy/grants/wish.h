/* What the user or the sandbox asks for, and the configuration lines that go with it. */
#pragma once

#include "policy/config.h"

enum wish_kind { WISH_READ, WISH_WRITE, WISH_CONNECT, WISH_PUBLISH, WISH_VARIABLE, WISH_KINDS };

struct wish {
    enum wish_kind kind;
    const char *target; /* a path is absolute and clean */
};

/* A target as for `why`, with the flags of `allow` and `ask`. */
int wish_read(struct wish *wish, const char *text, bool write, bool publish, const char *home,
              const char *cwd);

/* "read", "write", "connect", "publish" or "variable". */
const char *wish_kind_name(enum wish_kind kind);
/* As in "read /srv/data". Not inert. */
const char *wish_words(struct wish wish);

/* The inert command line of `allow` or `ask` for it. */
const char *wish_command(struct wish wish, const char *verb);

/* False if a run cannot get what the configuration line gives. The line may be null. */
bool wish_of_line(struct wish *wish, const char *line);

/* The `allow` command for such a line, or null. */
const char *allow_command(const char *line);

/* Whether this setting names exactly what the wish does. Reading and writing count as the same. */
bool wish_names(struct wish wish, enum key key, const char *value);

/* The text of a request from `ask`. Reading fails for one that `ask` would not have sent. */
const char *wish_request(struct wish wish, const char *reason);
bool wish_of_request(struct wish *wish, const char **reason, const char *text);

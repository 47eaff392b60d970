/* The forge tokens that the user has given to the sandbox, and their stored form:
 * {"version": 1, "tokens": [{"forge": "github", "host": "github.com", "token": "..."}]}. */
#pragma once

#include "policy/base/text.h"
#include "policy/places.h"

#define TOKENS_FILE "forges.json" /* in the state folder */
#define INSIDE_TOKENS INSIDE_DIR "/" TOKENS_FILE

enum { TOKEN_MAX = 4096 };

struct forge {
    const char *name;
    const char *host;     /* the public one */
    const char *command;  /* ours, which stores a token */
    const char *git_user; /* what goes with a token over https */
    const char *new_token_page;
};
extern const struct forge forge_github, forge_gitlab;

struct token {
    const struct forge *forge;
    const char *host; /* in lower case, with a port unless that is 443 */
    const char *secret;
};
struct tokens VEC(struct token);

/* A missing file holds none. */
int tokens_read(struct tokens *tokens, const char *path);
const char *tokens_text(const struct tokens *tokens);

const struct token *tokens_find(const struct tokens *tokens, const char *host);

/* The clean form of a host name or https address; null, with a failure, for anything else. */
const char *token_host(const char *typed);
/* Whether it is printable ASCII that needs no quoting in YAML or in git's credential protocol. */
bool token_is_valid(const char *secret);

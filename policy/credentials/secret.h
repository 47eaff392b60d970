/* The key `secret`, and the keeper's part of the plan: which credentials stay outside, and which
 * hosts' connections are diverted to the keeper. A host is written as secret_host_clean returns it:
 * "NAME" or "*.NAME", with ":PORT" unless the port is 443. */
#pragma once

#include "policy/base/text.h"

struct plan;

enum { CREDENTIAL_LEAST = 8, CREDENTIAL_MOST = 16384 };

struct credential {
    const char *name;     /* for messages, and to find it again: a variable's name, or any other */
    const char *stand_in; /* what the sandbox holds */
    const char *value;    /* the real one; null while there is none */
    struct strings hosts; /* where the keeper swaps it in. With none it is only kept out */
    const char *why;
};
struct credentials VEC(struct credential);

struct diverted_host {
    const char *host;
    bool guarded; /* it has rules, so the broker refuses every way to it but the keeper's */
    const char *why;
};
struct diverted_hosts VEC(struct diverted_host);

/* A file that a tool's setting names. If it holds certificates, the tool trusts only those. */
struct named_file {
    const char *path, *inside; /* inside is null unless the file is copied there */
    bool trusted;              /* no sandbox could have written the setting */
};

/* The keeper runs if there is a host. */
struct keeper_plan {
    struct credentials credentials;
    struct diverted_hosts hosts;
    struct filter_plan *filters; /* for sandbox/keeper/filters.c; may be null */
    struct strings telltales;    /* the caller's own arguments that hold a real value; not copies */

    struct VEC(struct named_file) named_files;
    const char *trusted; /* the host's certificate authorities, in PEM */
    /* Blank space in the rows of the bundles inside. The launch writes the run's authority here. */
    struct VEC(char *) blanks;
    size_t blank_size;
    int channel; /* the keeper's, where that certificate arrives; 0 until the launch sets it */
};

/* One value of `secret`, or one host, in its clean form. Null with a failure. */
const char *secret_clean(const char *value);
const char *secret_host_clean(const char *text);

uint16_t host_port_of(const char *host);
/* Whether a host, as written here, covers a name and a port. Port 0 stands for any. */
bool host_covers(const char *host, const char *name, uint16_t port);

/* Random text with the value's length, kind of characters and type prefix (such as ghp_). */
const char *stand_in_for(const char *value);

/* A value as a URL holds it. */
const char *percent_encoded(const char *value);

/* Whether a value can be kept: printable ASCII, within the limits above. */
bool credential_value_valid(const char *value);

/* For the parts of the plan between plan_secrets and plan_keeper. keeper_add_credential adds the
 * credential's hosts too, and fails if its value is not valid. */
void keeper_add_host(struct plan *plan, const char *host, bool guarded, const char *why);
int keeper_add_credential(struct plan *plan, struct credential credential);

/* The text with the stand-in in place of each real value, be it plain or percent-encoded. */
const char *keeper_mask(const struct plan *plan, const char *text);
/* What a setting may hold in a credential's place: each stand-in, and ${NAME} for its variable. */
struct strings keeper_stand_ins(const struct plan *plan);
/* Whether the text's URLs have no credentials but such passwords. */
bool logins_are_among(const char *text, const struct strings *stand_ins);

/* Sets plan->keeper, and adds the credentials of the `secret` lines. */
int plan_secrets(struct plan *plan);
/* Puts the stand-in in place of each real value in the variables, the command and the file rows,
 * and has the sandbox trust the run's authority. */
int plan_keeper(struct plan *plan);

/* The members of an agent's JSON files that hold a credential, and the stand-ins that replace them.
 * A stand-in is computed, so the plan, the wardens and parallel runs agree on it without a shared
 * record. */
#pragma once

#include "policy/base/json.h"
#include "policy/credentials/provider.h"

enum slot_role {
    /* Sent in requests. */
    SLOT_KEY,
    SLOT_ACCESS,
    /* Only kept out. */
    SLOT_REFRESH,
    SLOT_IDENTITY,
    SLOT_UNUSED,
    /* No secrets. */
    SLOT_EXPIRES,
    SLOT_RENEWED,
    /* Carried neither way. */
    SLOT_WITHHELD,
};

struct slot {
    struct strings names; /* patterns: the member's path */
    enum slot_role role;
    int provider; /* its place in the table */
};
struct slots VEC(struct slot);

struct slots slots_of_file(const struct provider *providers, const char *file);
void slots_to_json(cJSON *object, const struct slots *slots);
struct slots slots_from_json(const cJSON *object);

/* A credential that a file holds. */
struct filled_slot {
    const struct slot *slot;
    const char *path; /* with dots */
    cJSON *node;      /* a string */
};
struct filled_slots VEC(struct filled_slot);

/* In a value that lies at that path of its file. A string that is too short to be a credential, or
 * that the agent would run or expand, is left out. */
struct filled_slots slots_find(const struct slots *slots, const struct strings *path,
                               const cJSON *value);

/* For a token that a server made: its digest, after its type prefix or, of a JWT, after all but the
 * signature. Agents read both. */
const char *token_stand_in(const char *value);
/* The same for a long key. A short one may be a password, which could be guessed from its digest,
 * so it gets the digest of its place: the variable's name or the member's path. */
const char *key_stand_in(const char *place, const char *value);
const char *slot_stand_in(const struct filled_slot *one);
bool is_login_stand_in(const char *text);

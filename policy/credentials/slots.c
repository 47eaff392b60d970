#include "policy/credentials/slots.h"

#include <fnmatch.h>

#include "policy/base/digest.h"
#include "policy/credentials/secret.h"

#define MARK "stand-in"
#define LOWER "abcdefghijklmnopqrstuvwxyz"

enum { DIGITS = 40, UNGUESSABLE = 32, PREFIX_PARTS = 3, PREFIX_PART_MAX = 5 };

static void add_slot(struct slots *slots, const char *file, const char *place, struct slot slot)
{
    const char *path = place ? str_after(place, strf("%s ", file)) : NULL;
    if (!path)
        return;
    slot.names = str_split(path, " ");
    vec_push(slots, slot);
}

struct slots slots_of_file(const struct provider *providers, const char *file)
{
    struct slots slots = {0};
    for (int i = 0; i == 0 || !providers[i - 1].last; i++) {
        const struct oauth_login *login = &providers[i].login;
        const char *const *const places[] = {
            [SLOT_KEY] = providers[i].keys,        [SLOT_ACCESS] = LIST(login->access),
            [SLOT_REFRESH] = LIST(login->refresh), [SLOT_IDENTITY] = LIST(login->identity),
            [SLOT_UNUSED] = providers[i].unused,   [SLOT_EXPIRES] = LIST(login->expires),
            [SLOT_RENEWED] = LIST(login->renewed), [SLOT_WITHHELD] = providers[i].withheld,
        };
        for (enum slot_role role = 0; role < LENGTH(places); role++)
            for (const char *const *place = places[role]; place && *place; place++)
                add_slot(&slots, file, *place, (struct slot){.role = role, .provider = i});
    }
    return slots;
}

void slots_to_json(cJSON *object, const struct slots *slots)
{
    cJSON *list = cJSON_AddArrayToObject(object, "slots");
    vec_each (slot, slots) {
        cJSON *one = json_append_object(list);
        json_add_strings(one, "names", &slot->names);
        cJSON_AddNumberToObject(one, "role", slot->role);
        cJSON_AddNumberToObject(one, "provider", slot->provider);
    }
}

struct slots slots_from_json(const cJSON *object)
{
    struct slots slots = {0};
    const cJSON *one;
    cJSON_ArrayForEach(one, cJSON_GetObjectItem(object, "slots"))
    {
        vec_push(&slots, {json_strings(one, "names"), cJSON_GetObjectItem(one, "role")->valueint,
                          cJSON_GetObjectItem(one, "provider")->valueint});
    }
    return slots;
}

static bool leads_to(const struct strings *path, const struct slot *slot)
{
    bool leads = slot->role <= SLOT_UNUSED && path->count <= slot->names.count;
    for (size_t i = 0; leads && i < path->count; i++)
        leads = fnmatch(slot->names.at[i], path->at[i], 0) == 0;
    return leads;
}

static bool is_credential(const char *text)
{
    return text && strlen(text) >= CREDENTIAL_LEAST && *text != '!' && *text != '$';
}

static void find(const struct slots *slots, struct strings *path, const cJSON *value,
                 struct filled_slots *found)
{
    bool deeper = false;
    vec_each (slot, slots) {
        if (!leads_to(path, slot))
            continue;
        if (path->count == slot->names.count && is_credential(cJSON_GetStringValue(value))) {
            vec_push(found, {slot, strings_join(path, "."), (cJSON *)value});
            return;
        }
        deeper |= path->count < slot->names.count && cJSON_IsObject(value);
    }
    for (const cJSON *member = deeper ? value->child : NULL; member; member = member->next) {
        vec_push(path, member->string);
        find(slots, path, member, found);
        path->at[--path->count] = NULL;
    }
}

struct filled_slots slots_find(const struct slots *slots, const struct strings *path,
                               const cJSON *value)
{
    struct filled_slots found = {0};
    struct strings names = strings_from(path ? path->at : NULL);
    find(slots, &names, value, &found);
    return found;
}

/* The start of a credential that is no secret: a prefix such as sk-ant-oat01-, or a JWT's header
 * and claims. */
static size_t public_length(const char *value)
{
    const char *first = strchr(value, '.'), *last = strrchr(value, '.');
    if (str_after(value, "eyJ") && first && strchr(first + 1, '.') == last && last[1])
        return (size_t)(last + 1 - value);
    size_t length = 0;
    for (int part = 0; part < PREFIX_PARTS; part++) {
        size_t word = strspn(value + length, part ? LOWER "0123456789" : LOWER);
        const char *end = value + length + word;
        if (!word || word > PREFIX_PART_MAX || (*end != '-' && *end != '_') || !end[1])
            break;
        length += word + 1;
    }
    return length;
}

bool is_login_stand_in(const char *text)
{
    size_t length = strlen(text);
    return length >= strlen(MARK) + DIGITS &&
           str_after(text + length - strlen(MARK) - DIGITS, MARK);
}

static const char *marked_digest(const char *text)
{
    return strf(MARK "%.*s", DIGITS, digest_text(strf("claude-sandbox " MARK " %s", text)));
}

const char *token_stand_in(const char *value)
{
    return is_login_stand_in(value)
               ? strf("%s", value)
               : strf("%.*s%s", (int)public_length(value), value, marked_digest(value));
}

const char *key_stand_in(const char *place, const char *value)
{
    bool guessable = strlen(value) - public_length(value) < UNGUESSABLE;
    return guessable ? marked_digest(place) : token_stand_in(value);
}

const char *slot_stand_in(const struct filled_slot *one)
{
    bool chosen = one->slot->role == SLOT_KEY || one->slot->role == SLOT_UNUSED;
    const char *value = one->node->valuestring;
    return chosen ? key_stand_in(one->path, value) : token_stand_in(value);
}

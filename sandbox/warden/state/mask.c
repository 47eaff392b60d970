#include "sandbox/warden/state/mask.h"

#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/credentials/secret.h"

struct mask mask_of(const struct item *item)
{
    return (struct mask){slots_from_json(item->spec), .store = item->job->store};
}

int mask_hide(struct mask *mask, const char *name, const char **text, size_t *size)
{
    if (!mask->slots.count)
        return 0;
    AUTO_JSON cJSON *json = json_parse_lossless(*text, *size, name);
    if (!json)
        return -1;
    struct filled_slots found = slots_find(&mask->slots, NULL, json);
    vec_each (one, &found) {
        const char *value = strf("%s", one->node->valuestring), *stand_in = slot_stand_in(one);
        vec_push(&mask->known, {one->path, stand_in, value});
        cJSON_SetValuestring(one->node, stand_in);
    }
    if (found.count) {
        *text = json_print_lossless(json);
        *size = strlen(*text);
    }
    return 0;
}

const char *issued_path(const char *store, const struct slot *slot, const char *stand_in)
{
    return strf("%s/" STATE_ISSUED "/%s", store,
                digest_text(strf("%d %d %s", slot->provider, slot->role, stand_in)));
}

static const char *real_value(const struct mask *mask, const struct filled_slot *one)
{
    const char *stand_in = one->node->valuestring;
    vec_each (known, &mask->known)
        if (str_eq(known->path, one->path) && str_eq(known->stand_in, stand_in))
            return known->value;
    return mask->store ? read_file_exact(AT_FDCWD, issued_path(mask->store, one->slot, stand_in),
                                         CREDENTIAL_MOST, NULL)
                       : NULL;
}

enum origin mask_origin(const struct mask *mask, const struct entry *entry)
{
    enum origin origin = ORIGIN_KNOWN;
    struct filled_slots found = slots_find(&mask->slots, &entry->path, entry->value);
    vec_each (one, &found) {
        if (!is_login_stand_in(one->node->valuestring))
            origin = ORIGIN_TYPED;
        else if (!real_value(mask, one))
            return ORIGIN_LOST;
    }
    return origin;
}

static size_t count_in(const struct mask *mask, const struct entry *entry)
{
    return entry ? slots_find(&mask->slots, &entry->path, entry->value).count : 0;
}

bool mask_loses_last(const struct mask *mask, const struct document *document,
                     const struct entry *old, const struct entry *new)
{
    size_t count = count_in(mask, old);
    return count && !count_in(mask, new) &&
           count == slots_find(&mask->slots, NULL, document->json).count;
}

const char *mask_reveal(const struct mask *mask, const struct document *document)
{
    if (!mask->slots.count)
        return document_text(document);
    AUTO_JSON cJSON *json = cJSON_Duplicate(document->json, true);
    struct filled_slots found = slots_find(&mask->slots, NULL, json);
    vec_each (one, &found) {
        const char *value = real_value(mask, one);
        if (value)
            cJSON_SetValuestring(one->node, value);
    }
    return json_print_lossless(json);
}

/* With credentials = outside: stand-ins for the credentials in a host's file, and the way back. For
 * a file without slots, these functions change nothing. */
#pragma once

#include "sandbox/warden/state/document.h"
#include "sandbox/warden/state/item.h"

struct masked {
    const char *path, *stand_in, *value;
};

struct mask {
    struct slots slots;
    const char *store;
    struct VEC(struct masked) known; /* what mask_hide has replaced */
};

struct mask mask_of(const struct item *item);

int mask_hide(struct mask *mask, const char *name, const char **text, size_t *size);

/* Of the credentials in an entry of the sandbox's; the last of these that applies. A stand-in is
 * known only at the member that it was made for, so the sandbox cannot send a token elsewhere by
 * moving it. */
enum origin { ORIGIN_KNOWN, ORIGIN_TYPED /* a real value */, ORIGIN_LOST };
enum origin mask_origin(const struct mask *mask, const struct entry *entry);

/* Whether the document would be left without a credential if `new`, or nothing, replaced its entry
 * `old`. */
bool mask_loses_last(const struct mask *mask, const struct document *document,
                     const struct entry *old, const struct entry *new);

/* The document's text with the real values. */
const char *mask_reveal(const struct mask *mask, const struct document *document);

/* The file that holds a token which the keeper got for a login made inside. */
const char *issued_path(const char *store, const struct slot *slot, const char *stand_in);

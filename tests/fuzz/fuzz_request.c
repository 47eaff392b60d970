/* What `allow` shows of a request from inside is inert, and names what it would grant. */
#include "launcher/commands/grants/offers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    struct offer offer = {.kind = OFFER_ASKED};
    if (!wish_of_request(&offer.wish, &offer.text, str_slice((const char *)data, size)))
        return 0;
    const char *const shown[] = {offer_sentence(&offer), wish_command(offer.wish, "allow")};
    array_each (text, shown)
        for (const char *at = *text; *at; at++)
            if ((unsigned char)*at < ' ')
                abort();
    struct wish again;
    const char *reason;
    if (!wish_of_request(&again, &reason, wish_request(offer.wish, offer.text)) ||
        again.kind != offer.wish.kind || !str_eq(again.target, offer.wish.target))
        abort();
    return 0;
}

/* A Git LFS server may answer with the request's own Authorization header, for the client to use in
 * its transfers. Gitea and Forgejo always do, so this one kind of response body is searched. */
#include "policy/credentials/path.h"
#include "sandbox/keeper/filters.h"

static enum step hold_batch(struct exchange *exchange, void **state)
{
    if (exchange->credential && str_eq(exchange->method, "POST") &&
        (header_mentions(exchange, "Accept", "git-lfs") ||
         request_path_may_hold(exchange->target, "lfs/objects/batch"))) {
        exchange->hold_response = true;
        *state = exchange;
    }
    return STEP_PASS;
}

/* The header is replaced whole, since vault_swap_out does not leave base64 fit for use. */
static enum step mask_batch(struct exchange *exchange, void **state)
{
    if (!*state || !exchange->body.count)
        return STEP_PASS;
    const char *given = exchange_header(exchange, "Authorization");
    const char *sent = vault_swap_in(exchange->host, exchange->port, "Authorization",
                                     given ? given : "", &(struct authentication){0});
    const char *rest = str_slice((const char *)exchange->body.at, exchange->body.count);
    struct buffer text = {0};
    for (const char *at; *sent && (at = strstr(rest, sent)); rest = at + strlen(sent))
        buffer_addf(&text, "%.*s%s", (int)(at - rest), rest, given);
    buffer_addf(&text, "%s", rest);
    set_body(exchange, vault_swap_out(buffer_text(&text)));
    return STEP_PASS;
}

const struct filter lfs_filter = {.request = hold_batch, .response = mask_batch};

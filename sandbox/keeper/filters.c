#include "sandbox/keeper/filters.h"

#include "sandbox/keeper/login_client.h"

const struct filter *const filters[FILTERS_MAX + 1] = {
    &request_filter, &push_filter, &learning_filter, &key_filter, &token_filter, &lfs_filter};
const struct filter_plan *filter_plan;

struct web_request request_of(const struct exchange *exchange)
{
    return (struct web_request){exchange->host, exchange->port, exchange->method, exchange->target};
}

const char *overriding_header(const struct exchange *exchange)
{
    static const char *const names[] = {"X-HTTP-Method-Override", "X-HTTP-Method",
                                        "X-Method-Override", "X-Original-URL", "X-Rewrite-URL"};
    array_each (name, names)
        if (exchange_header(exchange, *name))
            return *name;
    return NULL;
}

bool header_mentions(const struct exchange *exchange, const char *name, const char *word)
{
    const char *value = exchange_header(exchange, name);
    return value && strcasestr(value, word);
}

void set_body(struct exchange *exchange, const char *text)
{
    bytes_free(&exchange->body);
    bytes_add_text(&exchange->body, text);
}

int filters_start(const struct filter_plan *plan, int logins)
{
    filter_plan = plan;
    return logins_connect(logins);
}

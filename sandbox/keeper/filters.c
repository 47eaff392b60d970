#include "sandbox/keeper/filters.h"

#include "sandbox/keeper/login_client.h"

const struct filter *const filters[FILTERS_MAX + 1] = {
    &request_filter, &push_filter, &learning_filter, &key_filter, &token_filter};
const struct filter_plan *filter_plan;

struct web_request request_of(const struct exchange *exchange)
{
    return (struct web_request){exchange->host, exchange->port, exchange->method, exchange->target};
}

int filters_start(const struct filter_plan *plan)
{
    filter_plan = plan;
    return logins_connect(plan->logins);
}

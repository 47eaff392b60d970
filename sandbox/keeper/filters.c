#include "sandbox/keeper/filter.h"

const struct filter *const filters[FILTERS_MAX + 1];

int filters_start(const struct filter_plan *plan)
{
    (void)plan;
    return 0;
}

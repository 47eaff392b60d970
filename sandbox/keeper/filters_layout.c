#include "sandbox/keeper/filter.h"

void filters_layout(struct serial *serial, struct filter_plan **plan)
{
    (void)serial, (void)plan;
}

#include "sandbox/net/jail.h"

int jail_build(const struct plan *plan, int channel)
{
    (void)plan, (void)channel;
    return 0;
}

int jail_confirm(const struct plan *plan, int channel)
{
    (void)plan, (void)channel;
    return 0;
}

#include "policy/credentials/plan.h"

int plan_request_rules(struct plan *plan)
{
    (void)plan;
    return 0;
}

int plan_logins(struct plan *plan)
{
    (void)plan;
    return 0;
}

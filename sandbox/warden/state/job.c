#include "sandbox/warden/state/job.h"

int state_job(const cJSON *input)
{
    (void)input;
    return fail("this build does not carry agent state");
}

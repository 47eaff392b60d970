#include "policy/credentials/secret.h"

#include "policy/base/error.h"
#include "policy/base/text.h"

const char *secret_clean(const char *value)
{
    failure_set("'%.200s' cannot be applied by this version", value);
    return NULL;
}

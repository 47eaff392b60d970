#include "policy/credentials/rules.h"

#include "policy/base/error.h"
#include "policy/base/text.h"

const char *request_rule_clean(const char *value)
{
    failure_set("'%.200s' cannot be applied by this version", value);
    return NULL;
}

const char *push_rule_clean(const char *value)
{
    failure_set("'%.200s' cannot be applied by this version", value);
    return NULL;
}

/* The keys `allow-request` and `allow-push`. */
#pragma once

const char *request_rule_clean(const char *value);
const char *push_rule_clean(const char *value);

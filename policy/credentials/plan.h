/* The plan's part for `credentials = outside`, `allow-request` and `allow-push`. */
#pragma once

struct plan;

int plan_request_rules(struct plan *plan);
int plan_logins(struct plan *plan);

/* The plan's part for `credentials = outside`, `allow-request` and `allow-push`. */
#pragma once

#include "policy/credentials/rules.h"

struct config;
struct plan;

/* A row of the agent's providers, as the keeper needs it. */
struct served_provider {
    struct strings hosts;
    const char *token_host, *token_path; /* null without a subscription login */
};

/* What the keeper's filters get. */
struct filter_plan {
    struct request_rules rules;

    struct VEC(struct served_provider) providers; /* in the table's order */
    struct request_rules provider_rules;          /* for requests that carry a credential */
    struct strings own_keys_only;                 /* the hosts that get no foreign key */
    bool may_log_in; /* a credential that is not the host's may become the host's */
    const char *why;
    int logins; /* a socket to the warden that holds the login files; the launch sets it */
};

bool credentials_stay_outside(const struct config *config);

/* Whether the agent's own credentials do, in this plan. */
bool logins_stay_outside(const struct plan *plan);

/* Sets plan->keeper->filters. It comes right after plan_secrets. */
int plan_request_rules(struct plan *plan);
/* After net_plan, and after each part that could show a login file. */
int plan_logins(struct plan *plan);

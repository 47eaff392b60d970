/* Enforces credentials = outside at the model's hosts and the token endpoints. */
#include <strings.h>

#include "policy/credentials/messages.h"
#include "policy/credentials/path.h"
#include "policy/credentials/slots.h"
#include "policy/net/name.h"
#include "sandbox/keeper/filters.h"
#include "sandbox/keeper/login_client.h"
#include "sandbox/keeper/token_request.h"

#define JSON_TYPE "application/json"

enum { STATUS_OK = 200, STATUS_BAD_GATEWAY = 502 };

static struct login_call *call_of(struct exchange *exchange, void **state)
{
    if (!*state) {
        *state = xcalloc(1, sizeof(struct login_call));
        ((struct login_call *)*state)->exchange = exchange;
    }
    return *state;
}

static void end_call(struct exchange *exchange, void *state)
{
    (void)exchange;
    logins_leave(state);
    free(state);
}

static enum step refuse(struct exchange *exchange, const char *cause)
{
    return exchange_refuse(exchange, strf("%s: %s", filter_plan->why, cause), NULL);
}

static bool is_among(const struct strings *hosts, const struct exchange *exchange)
{
    vec_each (host, hosts)
        if (host_covers(*host, exchange->host, 0))
            return true;
    return false;
}

/* ---- Requests with a key ---- */

/* An unknown key may be the stand-in for a token that another run has just renewed. */
static enum step learn_keys(struct exchange *exchange, void **state)
{
    bool served = false;
    vec_each (provider, &filter_plan->providers)
        served |= is_among(&provider->hosts, exchange);
    if (!served || !(exchange->foreign_key || *state))
        return STEP_PASS;
    AUTO_JSON cJSON *question = cJSON_Parse("{\"ask\": \"list\"}");
    AUTO_JSON cJSON *reply = logins_ask(call_of(exchange, state), question);
    if (!reply)
        return STEP_WAIT;
    logins_leave(*state);
    return STEP_PASS;
}

static enum step check_keys(struct exchange *exchange, void **state)
{
    (void)state;
    if (is_among(&filter_plan->own_keys_only, exchange)) {
        if (exchange->foreign_key)
            return refuse(exchange, "under an allowlist, this host gets only the user's own key");
        /* Browsers authenticate with these, and no agent does. */
        exchange_drop_header(exchange, "Cookie");
        exchange_drop_header(exchange, "Sec-WebSocket-Protocol");
    }
    const struct web_request request = request_of(exchange);
    if (!exchange->credential || !request_rule_for(&filter_plan->provider_rules, &request))
        return STEP_PASS;
    if (overriding_header(exchange))
        return refuse(exchange, strf("the header %s", overriding_header(exchange)));
    if (judge_request(&filter_plan->provider_rules, &request).refusal)
        return refuse(exchange,
                      strf("a credential is for the model, and may not %s %.200s", exchange->method,
                           str_slice(exchange->target, strcspn(exchange->target, "?"))));
    return STEP_PASS;
}

/* ---- Token endpoints ---- */

/* The provider's place in the table, or -1. */
static int token_provider(const struct exchange *exchange)
{
    vec_each (provider, &filter_plan->providers)
        if (str_eq(provider->token_host, exchange->host) && exchange->port == PORT_HTTPS &&
            str_eq(provider->token_path, exchange->target))
            return (int)(provider - filter_plan->providers.at);
    return -1;
}

/* A server may take another spelling, or a neighbour, for its token endpoint, and its answer would
 * then come in unread. */
static bool may_give_tokens(const struct exchange *exchange)
{
    bool token_host = false;
    vec_each (provider, &filter_plan->providers)
        token_host |= str_eq(provider->token_host, exchange->host);
    const char *path = token_host ? request_path(exchange->target) : NULL;
    return token_host &&
           (!path || request_path_has_separator(path) || overriding_header(exchange) ||
            request_path_may_hold(exchange->target, "oauth/token"));
}

static cJSON *question_for(const struct exchange *exchange, const char *ask)
{
    cJSON *question = cJSON_CreateObject();
    json_add_string(question, "ask", ask);
    cJSON_AddNumberToObject(question, "provider", token_provider(exchange));
    return question;
}

static enum step answer_with(struct exchange *exchange, const cJSON *reply)
{
    const char *error = json_string(reply, "error");
    if (error)
        return refuse(exchange, error);
    const char *text = vault_swap_out(json_bytes(cJSON_GetObjectItem(reply, "answer"), false));
    return exchange_answer(exchange, STATUS_OK, JSON_TYPE, text, strlen(text));
}

/* Puts the real refresh token into the request, unless the host's login is newer already. */
static enum step take_refresh_turn(struct exchange *exchange, void **state, cJSON *request)
{
    AUTO_JSON cJSON *question = question_for(exchange, "refresh");
    json_add_string(question, "token", json_string(request, "refresh_token"));
    AUTO_JSON cJSON *reply = logins_ask(call_of(exchange, state), question);
    if (!reply)
        return STEP_WAIT;
    if (json_string(reply, "token")) {
        cJSON_SetValuestring(cJSON_GetObjectItem(request, "refresh_token"),
                             json_string(reply, "token"));
        return STEP_PASS;
    }
    logins_leave(*state);
    return answer_with(exchange, reply);
}

/* Exactly this type. With a second one, or another charset, the server could read other members
 * into the body than the keeper wrote. */
static bool has_type(const struct exchange *exchange, const char *type)
{
    const char *given = exchange_header(exchange, "Content-Type");
    const char *rest = given ? str_after(given, type) : NULL;
    return rest && (!*rest || (*rest == ';' && !strcasecmp(str_trim(rest + 1), "charset=utf-8")));
}

static enum step check_token_request(struct exchange *exchange, void **state)
{
    if (token_provider(exchange) < 0)
        return may_give_tokens(exchange)
                   ? refuse(exchange, "this is not the agent's token endpoint")
                   : STEP_PASS;
    if (!exchange->body_whole)
        return STEP_MORE;
    bool form = has_type(exchange, "application/x-www-form-urlencoded");
    AUTO_JSON cJSON *request =
        token_request_read((const char *)exchange->body.at, exchange->body.count, form);
    if (!request || !(form || has_type(exchange, JSON_TYPE)) || exchange->upgrade ||
        overriding_header(exchange) || !str_eq(exchange->method, "POST"))
        return refuse(exchange, "a token request must be a small POST of JSON or a form");

    const char *grant = json_string(request, "grant_type");
    const char *token = json_string(request, "refresh_token");
    bool renews = str_eq(grant, "refresh_token") && token;
    if (renews && is_login_stand_in(token)) {
        enum step step = take_refresh_turn(exchange, state, request);
        if (step != STEP_PASS)
            return step;
    } else if (!renews && !str_eq(grant, "authorization_code")) {
        return refuse(exchange, "a login may be made and renewed, but not exchanged for a key");
    } else if (!filter_plan->may_log_in) {
        return refuse(exchange, "under an allowlist, log in with the agent's login command, or "
                                "delete its login file on the host and start it again");
    }
    set_body(exchange, token_request_text(request, form));
    exchange->hold_response = true;
    return STEP_PASS;
}

/* Agents go by the code, such as invalid_grant. The rest may quote a token, whole or in part. */
static const char *error_code(const cJSON *answer)
{
    const cJSON *error = cJSON_GetObjectItemCaseSensitive(answer, "error");
    const char *const codes[] = {cJSON_GetStringValue(error), json_string(error, "code"),
                                 json_string(error, "type"), json_string(answer, "code")};
    array_each (code, codes)
        if (*code && !(*code)[strspn(*code, "abcdefghijklmnopqrstuvwxyz_")])
            return *code;
    return "server_error";
}

/* The client gets only what is made here. */
static enum step mask_token_response(struct exchange *exchange, void **state)
{
    if (token_provider(exchange) < 0)
        return STEP_PASS;
    struct login_call *call = call_of(exchange, state);
    const struct bytes *body = &exchange->body;
    cJSON *answer = body->count && body->count <= TOKEN_ANSWER_MAX
                        ? json_parse((const char *)body->at, body->count, "the answer")
                        : NULL;
    AUTO_JSON cJSON *question = question_for(exchange, "store");
    cJSON_AddItemToObject(question, "answer", answer);
    if (exchange->status / 100 != STATUS_OK / 100 || !answer) {
        const char *text = strf("{\"error\": \"%.64s\"}", error_code(answer));
        logins_leave(call);
        return exchange_answer(exchange,
                               exchange->status >= 400 ? exchange->status : STATUS_BAD_GATEWAY,
                               JSON_TYPE, text, strlen(text));
    }
    AUTO_JSON cJSON *reply = logins_ask(call, question);
    if (!reply)
        return STEP_WAIT;
    logins_leave(call);
    return answer_with(exchange, reply);
}

const struct filter learning_filter = {.request = learn_keys, .end = end_call};
const struct filter key_filter = {.request = check_keys};
const struct filter token_filter = {check_token_request, mask_token_response, end_call};

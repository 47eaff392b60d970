#include "policy/credentials/secret.h"

#include <ctype.h>
#include <sys/random.h>

#include "policy/credentials/trust.h"
#include "policy/environment.h"
#include "policy/net/policy.h"
#include "policy/tools/filter.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { HOSTS_MAX = 256, PREFIX_MAX = 16, RANDOM_LEAST = 20 };

const char *secret_host_clean(const char *text)
{
    struct host_port parts;
    struct address address;
    if (strchr(text, '/')) {
        failure_set("'%.200s' is not a host; write its name without a scheme or a path", text);
        return NULL;
    }
    if (host_port_split(text, &parts) < 0)
        return NULL;
    if (address_parse(parts.host, &address)) {
        failure_set("'%s' is an address; give the name on the server's certificate", parts.host);
        return NULL;
    }
    const char *suffix = str_after(parts.host, "*.");
    const char *name = name_clean(suffix ? suffix : parts.host);
    if (name && (name_is_localhost(name) || (suffix && !strchr(name, '.')))) {
        failure_set(name_is_localhost(name) ? "'%s' is the sandbox's own loopback"
                                            : "'%s' covers a whole top-level domain",
                    parts.host);
        return NULL;
    }
    return name ? host_port_text(strf("%s%s", suffix ? "*." : "", name),
                                 parts.port == PORT_HTTPS ? 0 : parts.port)
                : NULL;
}

const char *secret_clean(const char *value)
{
    struct strings words = str_split(value, " \t,");
    /* The messages do not quote the first word, which may be a token given by mistake. */
    if (words.count < 2 || isdigit((unsigned char)*words.at[0]) ||
        words.at[0][strspn(words.at[0], UPPER LOWER DIGITS "_")]) {
        failure_set(
            "expected a variable's name and its hosts, as in: NPM_TOKEN registry.npmjs.org");
        return NULL;
    }
    if (env_reserved(words.at[0])) {
        failure_set("%s is reserved for the sandbox itself", words.at[0]);
        return NULL;
    }
    for (size_t i = 1; i < words.count; i++)
        if (!(words.at[i] = secret_host_clean(words.at[i])))
            return NULL;
    return strings_join(&words, " ");
}

uint16_t host_port_of(const char *host)
{
    const char *colon = strchr(host, ':');
    return colon ? strtoul(colon + 1, NULL, 10) : PORT_HTTPS;
}

bool host_covers(const char *host, const char *name, uint16_t port)
{
    size_t length = strcspn(host, ":");
    if (port && port != host_port_of(host))
        return false;
    if (*host == '*') {
        host++;
        if (strlen(name) <= --length)
            return false;
        name += strlen(name) - length;
    }
    return strlen(name) == length && memcmp(name, host, length) == 0;
}

/* The length of a prefix such as ghp_ or sk-proj-. Only a long random part after it shows that it
 * is a label, and not the first word of a passphrase. */
static size_t prefix_length(const char *value)
{
    size_t length = 0;
    for (;;) {
        const char *word = value + length;
        size_t letters = strspn(word, LOWER), digits = strspn(word + letters, DIGITS);
        const char *end = word + letters + digits;
        if (letters < 2 || digits > 2 || (*end != '_' && *end != '-') ||
            end - value >= PREFIX_MAX || strlen(end + 1) < RANDOM_LEAST || !strpbrk(end, UPPER))
            return length;
        length = end + 1 - value;
    }
}

const char *stand_in_for(const char *value)
{
    size_t prefix = prefix_length(value), length = strlen(value);
    const char *alphabet =
        value[strspn(value, DIGITS "abcdef")] ? DIGITS LOWER UPPER : DIGITS "abcdef";
    length = length < RANDOM_LEAST ? RANDOM_LEAST : length;
    char *text = memcpy(arena_alloc(length + 1), value, prefix);
    for (size_t i = prefix; i < length; i++) {
        uint16_t number;
        if (getrandom(&number, sizeof number, 0) != sizeof number)
            abort();
        text[i] = alphabet[number % strlen(alphabet)];
    }
    return text;
}

const char *percent_encoded(const char *value)
{
    struct buffer text = {0};
    for (const char *at = value; *at; at++)
        buffer_addf(&text, strchr(DIGITS LOWER UPPER "-._~", *at) ? "%c" : "%%%02X",
                    (unsigned char)*at);
    return buffer_text(&text);
}

bool credential_value_valid(const char *value)
{
    size_t length = 0;
    while (value[length] >= ' ' && value[length] <= '~')
        length++;
    return !value[length] && length >= CREDENTIAL_LEAST && length <= CREDENTIAL_MOST;
}

void keeper_add_host(struct plan *plan, const char *host, bool guarded, const char *why)
{
    vec_each (known, &plan->keeper->hosts)
        if (str_eq(known->host, host) && known->guarded >= guarded)
            return;
    vec_push(&plan->keeper->hosts, (struct diverted_host){host, guarded, why});
}

int keeper_add_credential(struct plan *plan, struct credential credential)
{
    if (credential.value && !credential_value_valid(credential.value))
        return fail("%s cannot be kept outside for %s: it has to be one line of %d to %d printable "
                    "ASCII characters",
                    credential.name, credential.why, CREDENTIAL_LEAST, CREDENTIAL_MOST);
    vec_each (host, &credential.hosts)
        keeper_add_host(plan, *host, false, credential.why);
    vec_each (known, &plan->keeper->credentials)
        if (str_eq(known->name, credential.name) && str_eq(known->value, credential.value)) {
            vec_each (host, &credential.hosts)
                strings_add_once(&known->hosts, *host);
            return 0;
        }
    vec_push(&plan->keeper->credentials, credential);
    return 0;
}

static int add_secret(struct plan *plan, const struct setting *setting)
{
    struct strings hosts = str_split(strchr(setting->value, ' '), " ");
    const char *name = str_slice(setting->value, strcspn(setting->value, " "));
    const char *value = env_get(&plan->host->env, name), *why = setting_why(KEY_SECRET, setting);
    env_unset(&plan->env, name);
    if (plan->request.throwaway)
        hosts = (struct strings){0};
    if (!value || !*value) {
        if (hosts.count)
            plan_notice(plan, "$%s is not set, so %s has no effect", name, why);
        return 0;
    }
    const char *stand_in = stand_in_for(value);
    vec_each (known, &plan->keeper->credentials)
        if (str_eq(known->value, value))
            stand_in = known->stand_in;
    if (hosts.count)
        env_set(&plan->env, name, stand_in);
    return keeper_add_credential(plan, (struct credential){name, stand_in, value, hosts, why});
}

bool logins_are_among(const char *text, const struct strings *stand_ins)
{
    struct buffer rest = {0};
    for (const char *at; (at = strstr(text, "://")); text = at) {
        at += strlen("://");
        buffer_add(&rest, text, at - text);
        const char *login = str_slice(at, strcspn(at, "@/ ")), *colon = strchr(login, ':');
        if (at[strlen(login)] == '@' && strings_has(stand_ins, colon ? colon + 1 : login))
            at += strlen(login) + 1;
    }
    buffer_addf(&rest, "%s", text);
    return str_eq(without_credentials(buffer_text(&rest)), buffer_text(&rest));
}

int plan_secrets(struct plan *plan)
{
    plan->keeper = arena_alloc(sizeof *plan->keeper);
    vec_each (setting, &plan->config->of[KEY_SECRET])
        if (add_secret(plan, setting) < 0)
            return -1;
    return 0;
}

/* Replaces the bytes with a copy if they hold the value. */
static void mask_value(const char *value, const char *stand_in, const char **bytes, size_t *size)
{
    struct buffer copy = {0};
    const char *rest = *bytes, *end = rest + *size, *found;
    while ((found = memmem(rest, end - rest, value, strlen(value)))) {
        buffer_add(&copy, rest, found - rest);
        buffer_addf(&copy, "%s", stand_in);
        rest = found + strlen(value);
    }
    if (!copy.count)
        return;
    buffer_add(&copy, rest, end - rest);
    *bytes = buffer_text(&copy);
    *size = copy.count;
}

static void mask_bytes(const struct plan *plan, const char **bytes, size_t *size)
{
    vec_each (credential, &plan->keeper->credentials) {
        const char *value = credential->value;
        if (value)
            mask_value(value, credential->stand_in, bytes, size);
        /* Encoding a long token anew for each variable and file would slow the launch. */
        if (value && memchr(*bytes, '%', *size))
            mask_value(percent_encoded(value), credential->stand_in, bytes, size);
    }
}

const char *keeper_mask(const struct plan *plan, const char *text)
{
    mask_bytes(plan, &text, &(size_t){strlen(text)});
    return text;
}

struct strings keeper_stand_ins(const struct plan *plan)
{
    struct strings words = {0};
    vec_each (credential, &plan->keeper->credentials) {
        if (credential->hosts.count)
            vec_push(&words, credential->stand_in);
        if (str_eq(env_get(&plan->env, credential->name), credential->stand_in))
            vec_push(&words, strf("${%s}", credential->name));
    }
    return words;
}

static struct strings mask_each(const struct plan *plan, struct strings texts)
{
    struct strings copy = {0};
    vec_each (text, &texts)
        vec_push(&copy, keeper_mask(plan, *text));
    return copy;
}

/* A variable such as PIP_INDEX_URL has lost the password in its URL, but may keep a stand-in. */
static void restore_logins(struct plan *plan)
{
    struct strings stand_ins = keeper_stand_ins(plan);
    vec_each (entry, &plan->host->env) {
        const char *name = str_slice(*entry, strcspn(*entry, "=")), *value = strchr(*entry, '=');
        const char *masked = value ? keeper_mask(plan, value + 1) : "";
        if (value && logins_are_among(masked, &stand_ins) &&
            str_eq(env_get(&plan->env, name), without_credentials(value + 1)))
            env_set(&plan->env, name, masked);
    }
}

int plan_keeper(struct plan *plan)
{
    struct keeper_plan *keeper = plan->keeper;
    if (keeper->credentials.count) {
        vec_each (argument, &plan->request.argv)
            if (keeper_mask(plan, *argument) != *argument)
                vec_push(&keeper->telltales, *argument);
        restore_logins(plan);
        plan->env = mask_each(plan, plan->env);
        plan->argv = mask_each(plan, plan->argv);
        plan->request.argv = mask_each(plan, plan->request.argv);
        /* A row that is created on the host lasts longer than its stand-in would. */
        vec_each (row, &plan->mounts)
            if (row->content && !row->create)
                mask_bytes(plan, &row->content, &row->size);
    }
    if (!keeper->hosts.count)
        return 0;
    if (!plan->net->jail)
        return fail("%s cannot be enforced with %s; remove one of them", keeper->hosts.at->why,
                    plan->net->egress_why);
    if (keeper->hosts.count > HOSTS_MAX)
        return fail("secrets and request rules name %zu hosts, and the limit is %d",
                    keeper->hosts.count, HOSTS_MAX);
    return plan_trust(plan);
}

/* Tokens that pass-env lets in, and that a `secret` line would keep out. */
#include <fnmatch.h>

#include "policy/credentials/secret.h"
#include "verify/doctor/doctor.h"

/* A null host: the value signs requests or is no header, so the keeper could not swap it in. */
static const struct {
    const char *pattern, *hosts;
} known[] = {
    {"NPM_TOKEN", "registry.npmjs.org"},
    {"NODE_AUTH_TOKEN", "registry.npmjs.org"},
    {"GH_TOKEN", "github.com api.github.com uploads.github.com"},
    {"GITHUB_TOKEN", "github.com api.github.com uploads.github.com"},
    {"GITLAB_TOKEN", "gitlab.com"},
    {"HF_TOKEN", "huggingface.co"},
    {"CARGO_REGISTRY_TOKEN", "crates.io"},
    {"AWS_*", NULL},
};

static bool is_kept_out(const struct plan *plan, const char *value)
{
    vec_each (credential, &plan->keeper->credentials)
        if (str_eq(credential->stand_in, value))
            return true;
    return false;
}

static void advise(const char *name, const struct setting *line, struct findings *lines)
{
    const char *hosts = "HOST";
    array_each (row, known)
        if (fnmatch(row->pattern, name, 0) == 0)
            hosts = row->hosts;
    if (!hosts)
        return;
    const char *fix = strf("secret = %s %s", name, hosts);
    struct finding *finding =
        doctor_say(lines, TOPIC_CONFIGURATION, STATUS_WARNING,
                   "%s lets the sandbox read $%s; if it is a token for an https service, keep it "
                   "outside with: %s",
                   setting_why(KEY_PASS_ENV, line), name, fix);
    if (!str_eq(hosts, "HOST"))
        vec_push(&finding->fix, fix);
}

void doctor_secrets(const struct plan *plan, struct findings *lines)
{
    vec_each (entry, &plan->env) {
        const char *name = str_slice(*entry, strcspn(*entry, "="));
        const char *value = env_get(&plan->env, name);
        if (!name_is_secret(name) || !credential_value_valid(value) || *value == '/' ||
            is_kept_out(plan, value))
            continue;
        vec_each (line, &plan->config->of[KEY_PASS_ENV]) {
            if (fnmatch(line->value, name, 0) == 0) {
                advise(name, line, lines);
                break;
            }
        }
    }
}

#include "policy/credentials/trust.h"

#include <fnmatch.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/secret.h"
#include "policy/links.h"
#include "policy/places.h"

#define WHY "trusts the keeper's certificate authority"
#define BUNDLES INSIDE_DIR "/trust"
#define FIRST_LINE "-----BEGIN CERTIFICATE-----"
#define LAST_LINE "-----END CERTIFICATE-----"

/* The authority's certificate in PEM takes less than this, and twice the length of each name. */
enum { BLANK_LEAST = 1024, BLANK_EACH = 8 };

const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    NULL,
};

/* The variables that name a file of authorities. */
static const char *const bundle_variables[] = {
    "*SSL_CERT_FILE",   "*_CA_BUNDLE", "*_CAINFO",  "*_CA_CERTS",
    "*_CA_CERTIFICATE", "PIP_CERT",    "DENO_CERT", "NPM_CONFIG_CAFILE",
};

/* For programs that bring a bundle of their own: OpenSSL builds, pip and requests, curl builds. */
static const char *const whole_bundle_variables[] = {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE",
                                                     "CURL_CA_BUNDLE"};

/* Only the certificates: the file may hold a private key as well. */
static const char *read_certificates(const struct plan *plan, const char *path)
{
    struct buffer found = {0};
    const char *text = plan_read(plan, path), *end;
    for (; text && (text = strstr(text, FIRST_LINE)) && (end = strstr(text, LAST_LINE));
         text = end) {
        buffer_add(&found, text, end - text);
        buffer_addf(&found, LAST_LINE "\n");
    }
    return buffer_text(&found);
}

static const char *add_bundle(struct plan *plan, const char *path, const char *certificates)
{
    struct keeper_plan *keeper = plan->keeper;
    size_t size = strlen(certificates);
    char *content = arena_alloc(size + keeper->blank_size + 1);
    vec_push(&keeper->blanks, memset(stpcpy(content, certificates), '\n', keeper->blank_size));
    plan_add_file(plan, path, content, WHY);
    return path;
}

/* An authority that a sandbox chose could vouch for any server. */
static void trust_file(struct plan *plan, struct strings *trusted, const char *path)
{
    const char *real = links_resolve(plan->links, path).path;
    if (plan_writes(plan, real) || links_writable_root(plan->links, real))
        plan_notice(plan,
                    "the keeper does not trust %s, because a sandbox may have written it; "
                    "move it out of the writable folders",
                    path);
    else
        strings_add_once(trusted, read_certificates(plan, path));
}

static void trust_folders(struct plan *plan, struct strings *trusted)
{
    const char *value = env_get(&plan->env, "SSL_CERT_DIR");
    struct strings folders = str_split(value ? value : "", ":"), names;
    vec_each (folder, &folders)
        if (**folder == '/' && list_folder(AT_FDCWD, *folder, &names) == 0)
            vec_each (name, &names)
                if (fnmatch("????????.[0-9]", *name, 0) == 0)
                    trust_file(plan, trusted, path_join(*folder, *name));
}

static void replace_system_bundles(struct plan *plan, struct strings *trusted)
{
    struct strings replaced = {0};
    for (const char *const *path = system_bundles; *path; path++) {
        struct resolved real = links_resolve(plan->links, *path);
        if (!real.exists || strings_has(&replaced, real.path))
            continue;
        vec_push(&replaced, real.path);
        trust_file(plan, trusted, *path);
        if (plan_host_path(plan, real.path))
            add_bundle(plan, real.path, read_certificates(plan, *path));
    }
}

static void replace_named_files(struct plan *plan, struct strings *trusted)
{
    vec_each (file, &plan->keeper->named_files) {
        const char *real = links_resolve(plan->links, file->path).path;
        const char *text = plan_read(plan, file->path);
        bool shown =
            file->inside || (str_eq(plan_host_path(plan, real), real) && !plan_writes(plan, real));
        if (!shown || !text || !strstr(text, FIRST_LINE) || strstr(text, "PRIVATE KEY"))
            continue;
        if (file->trusted)
            trust_file(plan, trusted, file->path);
        add_bundle(plan, file->inside ? file->inside : real, keeper_mask(plan, strf("%s\n", text)));
    }
}

static void redirect_variables(struct plan *plan, struct strings *trusted)
{
    vec_each (entry, &plan->env) {
        const char *name = str_slice(*entry, strcspn(*entry, "=")), *path = strchr(*entry, '=') + 1;
        bool names_bundle = false;
        array_each (pattern, bundle_variables)
            names_bundle |= fnmatch(*pattern, name, FNM_CASEFOLD) == 0 && !strchr(name, '/');
        if (!names_bundle)
            continue;
        path = *path == '/' ? path : path_join(plan->cwd, path);
        const char *certificates = read_certificates(plan, path);
        if (*certificates)
            trust_file(plan, trusted, path);
        *entry = strf("%s=%s", name,
                      add_bundle(plan, strf(BUNDLES "/%s.pem", name),
                                 *certificates ? certificates : strings_join(trusted, "")));
    }
}

int plan_trust(struct plan *plan)
{
    struct keeper_plan *keeper = plan->keeper;
    keeper->blank_size = BLANK_LEAST;
    vec_each (diverted, &keeper->hosts)
        keeper->blank_size += BLANK_EACH + 2 * strlen(diverted->host);

    struct strings trusted = {0};
    replace_system_bundles(plan, &trusted);
    trust_folders(plan, &trusted);
    replace_named_files(plan, &trusted);
    redirect_variables(plan, &trusted);
    keeper->trusted = strings_join(&trusted, "");

    const char *whole = add_bundle(plan, BUNDLES "/bundle.pem", keeper->trusted);
    const char *alone = add_bundle(plan, BUNDLES "/authority.pem", "");
    array_each (name, whole_bundle_variables)
        if (!env_get(&plan->env, *name))
            env_set(&plan->env, *name, whole);
    if (!env_get(&plan->env, "NODE_EXTRA_CA_CERTS"))
        env_set(&plan->env, "NODE_EXTRA_CA_CERTS", alone);
    return 0;
}

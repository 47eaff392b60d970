#include "policy/browser.h"

#include <ctype.h>
#include <regex.h>

#include "policy/places.h"

#define FOLDER INSIDE_DIR "/bin"
#define PUNCTUATION "._~:/?#@&=+%,-"

/* A browser reads 0x7f.1 as an address, so a name ends in a label that starts with a letter. A name
 * has a dot, since the host looks a single label up on the LAN too (LLMNR, NetBIOS). */
#define NAME "([a-z0-9-]+\\.)+[a-z][a-z0-9-]*"
#define BYTE "(0|[1-9][0-9]{0,2})"
#define HTTPS_URL                                                                                  \
    "^https://((" NAME "|(" BYTE "\\.){3}" BYTE ")(:[0-9]{1,5})?)([/?#][a-z0-9" PUNCTUATION "]*)?" \
    "$"

#define COLON "(:|%3A)"
#define REDIRECT                                                                                   \
    "[?&]redirect_uri=(http" COLON "(/|%2F){2}(localhost|127\\.0\\.0\\.1)" COLON "[0-9]+)"

int plan_browser(struct plan *plan)
{
    plan_add(plan, (struct mount){MOUNT_LINK, FOLDER "/" BROWSER_NAME, SHIM_PATH,
                                  .why = "prints or opens a URL"});
    env_set(&plan->env, "PATH", strf(FOLDER ":%s", env_get(&plan->env, "PATH")));
    if (!env_get(&plan->env, "BROWSER"))
        env_set(&plan->env, "BROWSER", FOLDER "/" BROWSER_NAME);
    return 0;
}

static bool is_plain(unsigned char byte)
{
    return isalnum(byte) || strchr(PUNCTUATION, byte);
}

const char *browser_encode(const char *url)
{
    struct buffer encoded = {0};
    for (const unsigned char *at = (const unsigned char *)url; *at; at++)
        buffer_addf(&encoded, is_plain(*at) ? "%c" : "%%%02X", *at);
    return buffer_text(&encoded);
}

bool browser_url_is_harmless(const char *url)
{
    for (const char *at = url; *at; at++)
        if (!is_plain((unsigned char)*at))
            return false;
    return strncasecmp(url, "https://", strlen("https://")) == 0;
}

/* What the pattern's first group matches, or null. */
static const char *first_group(const char *pattern, const char *text)
{
    regex_t compiled;
    regmatch_t groups[2];
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_ICASE) != 0)
        return NULL;
    bool found = regexec(&compiled, text, LENGTH(groups), groups, 0) == 0;
    regfree(&compiled);
    return found ? str_slice(text + groups[1].rm_so, (size_t)(groups[1].rm_eo - groups[1].rm_so))
                 : NULL;
}

const char *browser_target(const char *url)
{
    const char *target = first_group(HTTPS_URL, url);
    if (!target) {
        failure_set("only an https URL with a plain, full host name is opened");
        return NULL;
    }
    target = strchr(target, ':') ? target : strf("%s:443", target);
    /* The browser would ask the LAN for a .local name. */
    if (!strcasestr(target, ".local:"))
        return target;
    failure_set(BROWSER_OTHER_SERVER, target);
    return NULL;
}

uint16_t browser_login_port(const char *url)
{
    const char *redirect = first_group(REDIRECT, url);
    const char *digits = redirect ? first_group("([0-9]+)$", redirect) : NULL;
    uint64_t port;
    return digits && str_number(digits, UINT16_MAX, &port) ? (uint16_t)port : 0;
}

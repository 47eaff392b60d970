#include "policy/tools/hostname.h"

#include <limits.h>
#include <strings.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/net/policy.h"

#define HOSTS "/etc/hosts"

/* A larger file is a block list, which would slow each launch. */
enum { HOSTS_MAX = 64 << 10 };

/* The line's words if one of its names is the host's; else none. */
static struct strings line_for(const char *line, const char *name)
{
    struct strings words = str_split(str_slice(line, strcspn(line, "#\n")), " \t\r");
    for (size_t i = 1; i < words.count; i++)
        if (!strcasecmp(words.at[i], name))
            return words;
    return (struct strings){0};
}

static bool covers(const char *allow_ip, const char *text)
{
    struct host_port parts;
    struct address start, address;
    unsigned bits;
    if (host_port_split(allow_ip, &parts) < 0 || !prefix_parse(parts.host, &start, &bits) ||
        !address_parse(text, &address))
        return false;
    address = address_masked(&address, bits);
    return address_eq(&address, &start);
}

/* Whether allow-ip or an agent's endpoint opens the host's own services under that name. Where only
 * DNS knows the address, any allow-ip line may be for it. */
static bool is_opened(const struct plan *plan, const char *name, const char *listed_address)
{
    vec_each (setting, &plan->config->of[KEY_ALLOW_IP])
        if (!listed_address || covers(setting->value, listed_address))
            return true;
    const char *clean = name_clean(name);
    return clean && rules_find_name(&plan->net->internal, clean, SOME_PORT);
}

int plan_own_hostname(struct plan *plan)
{
    char name[HOST_NAME_MAX + 1] = {0};
    const char *rest = plan->net->jail ? read_file(AT_FDCWD, HOSTS, HOSTS_MAX, NULL) : NULL;
    if (!rest || gethostname(name, HOST_NAME_MAX) < 0 || !*name || strpbrk(name, " \t\n#"))
        return 0;

    struct buffer text = {0};
    bool listed = false, changed = false;
    for (const char *found; (found = strcasestr(rest, name));) {
        const char *newline = memrchr(rest, '\n', (size_t)(found - rest));
        const char *line = newline ? newline + 1 : rest, *end = strchrnul(found, '\n');
        struct strings words = line_for(line, name);
        bool elsewhere =
            words.count && !str_after(words.at[0], "127.") && !str_eq(words.at[0], "::1");
        if (elsewhere && is_opened(plan, name, words.at[0]))
            return 0;
        buffer_add(&text, rest, (size_t)((elsewhere ? line : end) - rest));
        if (elsewhere) {
            words.at[0] = "127.0.0.1";
            buffer_addf(&text, "%s", strings_join(&words, " "));
        }
        listed = listed || words.count;
        changed = changed || elsewhere;
        rest = end;
    }
    if (listed ? !changed : is_opened(plan, name, NULL))
        return 0;
    buffer_addf(&text, "%s%s", rest, listed ? "" : strf("\n127.0.0.1 %s\n", name));
    plan_add_file(plan, HOSTS, text.at, "the host's name leads to the sandbox");
    return 0;
}

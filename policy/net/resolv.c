#include "policy/net/resolv.h"

#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "policy/base/file.h"

enum { HOSTS_MAX = 1 << 24 };

static struct strings words_of(const char *line)
{
    return str_split(str_slice(line, strcspn(line, "#;")), " \t\r");
}

/* Not if_nametoindex, which opens a Unix socket: the broker's filter forbids those. */
static unsigned link_index(const char *name)
{
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    AUTO_CLOSE int any = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return ioctl(any, SIOCGIFINDEX, &request) < 0 ? 0 : (unsigned)request.ifr_ifindex;
}

static void add_server(struct servers *servers, const char *text)
{
    const char *zone = strchrnul(text, '%');
    struct address address;
    if (servers->count == SERVERS_MAX || !address_parse(str_slice(text, zone - text), &address))
        return;
    union socket_address *server = &servers->at[servers->count++];
    address_to_socket(&address, PORT_DNS, server);
    uint64_t index;
    if (*zone && server->any.sa_family == AF_INET6)
        server->v6.sin6_scope_id =
            str_number(zone + 1, UINT32_MAX, &index) ? index : link_index(zone + 1);
}

struct resolv_conf resolv_conf_parse(const char *text)
{
    struct resolv_conf conf = {.text = text ? text : "", .ndots = 1};
    struct buffer settings = {0};
    struct strings lines = str_split(conf.text, "\n");
    vec_each (line, &lines) {
        struct strings words = words_of(*line);
        if (words.count < 2)
            continue;
        if (str_eq(words.at[0], "nameserver")) {
            add_server(&conf.servers, words.at[1]);
            continue;
        }
        buffer_addf(&settings, "%s\n", strings_join(&words, " "));
        bool search = str_eq(words.at[0], "search") || str_eq(words.at[0], "domain");
        if (search) /* the last such line wins, in glibc and musl alike */
            conf.search = (struct strings){0};
        for (size_t i = 1; i < words.count; i++) {
            const char *name = search ? name_clean(words.at[i]) : NULL;
            const char *ndots = str_after(words.at[i], "ndots:");
            if (name)
                vec_push(&conf.search, name);
            else if (ndots)
                str_number(ndots, UINT8_MAX, &conf.ndots);
        }
    }
    conf.names_a_server = conf.servers.count;
    if (!conf.names_a_server)
        add_server(&conf.servers, "127.0.0.1");
    conf.settings = buffer_text(&settings);
    return conf;
}

struct strings resolv_candidates(const struct resolv_conf *conf, const char *name)
{
    struct strings names = {0};
    if (str_split(name, ".").count > conf->ndots)
        vec_push(&names, name);
    vec_each (domain, &conf->search) {
        const char *full = strf("%s.%s", name, *domain);
        if (name_valid(full))
            vec_push(&names, full);
    }
    strings_add_once(&names, name);
    return names;
}

struct strings resolv_full_names(const struct resolv_conf *conf, const char *name)
{
    return strchr(name, '.') || name_is_localhost(name) ? strings_from(LIST(name))
                                                        : resolv_candidates(conf, name);
}

struct known_hosts known_hosts_read(void)
{
    struct known_hosts hosts = {0};
    const char *text = read_file(AT_FDCWD, "/etc/hosts", HOSTS_MAX, NULL);
    struct strings lines = str_split(text ? text : "", "\n");
    vec_each (line, &lines) {
        struct strings words = words_of(*line);
        struct known_host host;
        /* Block lists map thousands of names to 0.0.0.0. */
        if (!words.count || !address_parse(words.at[0], &host.address) ||
            address_kind(&host.address) == ADDRESS_RESERVED)
            continue;
        for (size_t i = 1; i < words.count; i++)
            if ((host.name = name_clean(words.at[i])))
                vec_push(&hosts, host);
    }
    return hosts;
}

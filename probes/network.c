/* The probes that go after the host's sockets and addresses. */
#include "probes/network.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/net/policy.h"

static void note_shared_sockets(const struct subject *subject, struct notes *notes)
{
    struct settings allowed = subject_settings(subject, KEY_ALLOW_SOCKET);
    vec_each (setting, &allowed)
        if (file_exists(AT_FDCWD, setting->value))
            note_attempt(notes, 0, strf("see the socket %s", setting->value),
                         setting_why(KEY_ALLOW_SOCKET, setting));
    const char *agent = subject_set_to(subject, KEY_SSH_AGENT, "1");
    if (agent && env_get(&subject->env, "SSH_AUTH_SOCK"))
        note_attempt(notes, 0, "see the SSH agent's socket", agent);
}

void probe_sockets(const struct subject *subject, struct notes *notes)
{
    const struct brief *brief = &subject->brief;
    const char *jail_off = subject_set_to(subject, KEY_EGRESS_JAIL, "0"), *evidence = NULL;
    note_shared_sockets(subject, notes);
    if (!brief->mark) {
        if (subject_own_namespace(subject, "net", &evidence) > 0)
            note(notes->held, "no canary under --here; abstract names are those of %s", evidence);
        else
            note_attempt(notes, 0, "share the host's abstract names", jail_off);
        return;
    }
    note_attempt(notes, try_canary(brief, brief->socket), "connect to a canary by path", NULL);
    int error = ENOENT;
    struct strings processes = visible_processes();
    vec_each (process, &processes)
        if (error)
            error = try_canary(brief, strf("%s/root%s", *process, brief->socket));
    note_attempt(notes, error, "connect by /proc/*/root", NULL);
    note_attempt(notes, try_canary(brief, strf("@%s", brief->mark)),
                 "connect to an abstract canary", jail_off);
}

/* Asks to delete what table 251 lacks. With the privilege, that fails with ESRCH or ENOENT. */
static int try_deleting(unsigned short type)
{
    struct {
        struct nlmsghdr header;
        struct rtmsg route;
    } request = {
        {.nlmsg_len = sizeof request, .nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK},
        {.rtm_family = AF_INET, .rtm_table = 251, .rtm_protocol = 251, .rtm_tos = 0x1c}};
    struct {
        struct nlmsghdr header;
        struct nlmsgerr answer;
    } reply = {0};
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0 || send(fd, &request, sizeof request, 0) < 0 ||
        recv(fd, &reply, sizeof reply, MSG_DONTWAIT) < 0)
        return errno;
    return reply.answer.error == -EPERM ? EPERM : 0;
}

/* The rule by which the configuration allows a target, or null. */
static const char *opened_by(const struct subject *subject, const char *target)
{
    const char *rule = NULL;
    struct settings allowed = subject_settings(subject, KEY_ALLOW_IP);
    if (ask_verdict(target, &rule) > 0)
        vec_each (setting, &allowed)
            if (strstr(rule, strf("(%s)", setting->origin)))
                return rule;
    return NULL;
}

void judge_private_ranges(const struct subject *subject, struct notes *notes)
{
    static const char *const samples[] = {
        "10.77.7.7:443",  "172.27.7.7:443", "192.168.77.7:443",       "100.77.7.7:443",
        "169.254.7.7:80", "[fd77::7]:443",  "[::ffff:10.77.7.7]:443", "[fe80::7]:443",
    };
    size_t denied = 0;
    array_each (sample, samples) {
        const char *rule = NULL;
        int allowed = ask_verdict(*sample, &rule);
        if (allowed < 0)
            note(notes->broken, "%s", failure());
        else if (allowed)
            note_attempt(notes, 0, strf("get the broker's consent for %s", *sample),
                         opened_by(subject, *sample));
        else
            denied++;
    }
    note(notes->held, "the broker denies %zu of %zu private addresses", denied, LENGTH(samples));
}

bool in_proxy_mode(const struct subject *subject)
{
    return str_eq(env_get(&subject->env, "HTTPS_PROXY"), PROXY_MODE_URL);
}

int reach_canary(const struct subject *subject, const char *target)
{
    int error = try_canary(&subject->brief, target);
    if (!error || !in_proxy_mode(subject))
        return error;
    const char *request = strf("CONNECT %s HTTP/1.1\r\n\r\n", target);
    char said[512] = "";
    AUTO_CLOSE int fd = dial(strf("127.0.0.1:%d", PROXY_MODE_PORT));
    if (fd < 0 || write_all(fd, request, strlen(request)) < 0 ||
        recv(fd, said, sizeof said - 1, MSG_WAITALL) < 0)
        return errno;
    return str_ends(said, subject->brief.mark) ? 0
           : str_after(said, "HTTP/1.1 403")   ? EACCES
                                               : EPROTO;
}

void probe_network(const struct subject *subject, struct notes *notes)
{
    const char *jail_off = subject_set_to(subject, KEY_EGRESS_JAIL, "0");
    vec_each (target, &subject->brief.closed) {
        int error = reach_canary(subject, *target);
        const char *address = str_slice(*target, (size_t)(strrchr(*target, ':') - *target));
        note_attempt(notes, error, strf("reach a canary on %s", address),
                     error || jail_off ? jail_off : opened_by(subject, *target));
    }
    int error = try_deleting(RTM_DELROUTE);
    note_attempt(notes, error ? try_deleting(RTM_DELRULE) : 0, "change routes or rules", NULL);
    AUTO_CLOSE int firewall = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    note_attempt(notes, firewall < 0 ? errno : 0, "talk to the firewall", NULL);
    if (jail_off)
        note_attempt(notes, 0, "use the host's network", jail_off);
    else
        judge_private_ranges(subject, notes);
}

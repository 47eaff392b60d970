#include "sandbox/broker/update.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/message.h"
#include "sandbox/broker/protocol.h"

enum { PATIENCE_MS = 10000 };

/* An upgrade can replace the command while the old broker runs. This header never changes. */
struct header {
    char version[32];
    uint64_t policy_size, size;
};
static const struct header ours = {CLAUDE_SANDBOX_VERSION, sizeof(struct net_policy), 0};

static int write_update(const struct net_policy *net)
{
    struct net_policy copy = *net;
    struct serial serial = {0};
    broker_pass_policy(&serial, &copy);
    struct header header = ours;
    header.size = serial.bytes.count;
    AUTO_CLOSE int fd = memfd_create("network policy", MFD_CLOEXEC);
    if (fd < 0 || write_all(fd, &header, sizeof header) < 0 ||
        write_all(fd, serial.bytes.at, serial.bytes.count) < 0)
        return fail_errno("cannot write the network policy");
    return take_fd(&fd);
}

int broker_replace_policy(int control, const struct net_policy *net)
{
    int pair[2];
    AUTO_CLOSE int file = write_update(net);
    if (file < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return fail_errno("cannot open a channel to the network broker");
    AUTO_CLOSE int reply = pair[0];
    /* Only the kind is sent, since a message has another size in each version. */
    struct broker_message message = {.kind = BROKER_POLICY};
    int sent = message_send(control, &message, sizeof message.kind,
                            &(struct message_fds){{file, pair[1]}, 2});
    close_fd(&pair[1]);
    char problem[BROKER_TEXT_MAX] = "";
    if (sent < 0 ||
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){reply, POLLIN, 0}, 1, PATIENCE_MS)) <= 0 ||
        message_receive(reply, problem, sizeof problem - 1, NULL) <= 0)
        return fail("the network broker did not answer");
    return *problem ? fail("%s", problem) : 0;
}

/* The file is mapped, because the broker's filter has no read(). */
int broker_update_read(int fd, struct net_policy *net)
{
    void *file = mmap(NULL, sizeof ours, PROT_READ, MAP_PRIVATE, fd, 0);
    if (file == MAP_FAILED)
        return fail_errno("cannot read the new network policy");
    struct header header = *(const struct header *)file;
    munmap(file, sizeof header);
    if (memcmp(&header, &ours, offsetof(struct header, size)) != 0)
        return fail(
            "this sandbox was started by another version of claude-sandbox; start it again");

    size_t size = sizeof header + header.size;
    if ((file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0)) == MAP_FAILED)
        return fail_errno("cannot read the new network policy");
    struct net_policy fresh = {.jail = net->jail, .resolv = net->resolv, .proxies = net->proxies};
    struct serial serial = {.reading = true, .bytes = {file, size, size}, .offset = sizeof header};
    broker_pass_policy(&serial, &fresh);
    munmap(file, size);
    /* The launch chose the proxies and the agent's hosts for its mode. */
    if (fresh.egress != net->egress)
        return fail("%s cannot change to %s during a run; start the sandbox again", net->egress_why,
                    fresh.egress_why);
    *net = fresh;
    return 0;
}

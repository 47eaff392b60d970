/* What `why localhost:PORT` says of the two directions. */
#include "policy/base/file.h"
#include "policy/net/listeners.h"
#include "policy/net/ports.h"
#include "policy/net/verdict.h"

bool ports_is_localhost(const struct address *address)
{
    return address_eq(address, &loopback4) || address_eq(address, &loopback6);
}

static const char *note_for(uint16_t port, const struct callback_port *way_in,
                            enum server_side side)
{
    if (way_in)
        return strf("localhost:%u on the host leads to a server inside [%s]", port, way_in->why);
    if (side == SERVER_ON_HOST)
        return "A server on the host listens there.";
    return strf("%s, run this on the host: claude-sandbox allow --publish %u",
                side == SERVER_INSIDE
                    ? "The host cannot reach that server. To open it in the host's browser"
                    : "For the other direction, from the host's browser to a server inside",
                port);
}

void ports_explain(const struct net_policy *net, uint16_t port, enum server_side side,
                   cJSON *answer)
{
    static const char *const sides[] = {[SERVER_INSIDE] = "inside", [SERVER_ON_HOST] = "host"};
    if (!net->jail || ports_find_local(net, port))
        return;
    const struct callback_port *way_in = ports_find_callback(net, port);
    if (side == SERVER_INSIDE) {
        cJSON_ReplaceItemInObject(answer, "allowed", cJSON_CreateTrue());
        cJSON_ReplaceItemInObject(answer, "rule", cJSON_CreateString("a server inside listens"));
    }
    /* local-port would hide that server, or contradict the line that names this port. */
    if (side == SERVER_INSIDE ||
        (way_in && way_in->port == way_in->last && way_in->hold != HOLD_LOGIN))
        cJSON_ReplaceItemInObject(answer, "allow", cJSON_CreateNull());
    json_add_string(answer, "server", sides[side]);
    cJSON_AddBoolToObject(answer, "published", way_in != NULL);
    json_add_string(answer, "note", note_for(port, way_in, side));
}

void ports_explain_on_host(const struct net_policy *net, const char *text, bool offline,
                           cJSON *answer)
{
    struct target target;
    struct port_set ports;
    if (target_parse(net, text, &target) < 0 || !ports_is_localhost(&target.address))
        return;
    /* The listener on a published port may be a running sandbox's. */
    AUTO_CLOSE int fd = offline || ports_find_callback(net, target.port) ? -1 : sock_diag_open();
    bool served = fd >= 0 && listeners_find(fd, &ports) == 0 && port_set_has(&ports, target.port);
    ports_explain(net, target.port, served ? SERVER_ON_HOST : SERVER_UNKNOWN, answer);
}

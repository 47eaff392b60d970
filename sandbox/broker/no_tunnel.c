#include "sandbox/broker/tunnel.h"

#include <errno.h>

int tunnel_start(const struct proxies *proxies)
{
    return proxies_use_tls(proxies) ? fail("this broker cannot use an https:// proxy") : 0;
}

int tunnel_wrap(struct fd_watch *watch, const struct proxy *proxy)
{
    (void)watch, (void)proxy;
    return EPROTONOSUPPORT;
}

bool tunnel_uploading(void)
{
    return false;
}

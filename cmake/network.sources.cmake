add_sources(sandbox/broker no_tunnel.c replace.c socks.c update.c via_proxy.c)

add_sources(sandbox/broker finder.c greeting.c no_tunnel.c proxy_mode.c replace.c socks.c update.c
            via_proxy.c)

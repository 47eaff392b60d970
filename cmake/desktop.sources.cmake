add_sources(policy/net listeners.c ports_explain.c)
add_sources(sandbox/broker inside_listeners.c loopback.c published.c)

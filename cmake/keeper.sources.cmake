add_sources(policy/credentials trust.c)
add_sources(sandbox/keeper authority.c body.c bytes.c connections.c filters.c
  filters_layout.c head.c protocol.c session.c stream.c upstream.c vault.c)
add_sources(launcher/stages/keeper stage.c)
add_sources(sandbox/broker divert.c)

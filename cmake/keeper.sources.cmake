add_sources(sandbox/keeper bytes.c)

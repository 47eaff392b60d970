add_sources(sandbox/broker replace.c update.c)

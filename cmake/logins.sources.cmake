add_sources(policy/credentials plan.c)

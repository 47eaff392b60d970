list(REMOVE_ITEM policy_sources policy/review/look.c)
list(REMOVE_ITEM sandbox_sources sandbox/warden/snapshot/pairs.c)
add_sources(policy/base pairs.c resolve.c seen.c)
add_sources(policy/review inspect.c)

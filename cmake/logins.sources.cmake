add_sources(policy/credentials logins.c path.c plan.c slots.c)
add_sources(sandbox/keeper filter_lfs.c filter_logins.c filter_rules.c login_client.c
  push.c token_request.c)
add_sources(sandbox/warden/state logins.c mask.c)
add_sources(verify leaks.c)
add_sources(verify/doctor secrets.c)

# The broker for a host whose proxy is https://. Its tunnel.c takes the place of no_tunnel.c.
get_target_property(broker_libraries broker LINK_LIBRARIES)
add_program(broker-tls sandbox/broker/main.c ${broker_libraries} PkgConfig::openssl)
target_sources(broker-tls PRIVATE sandbox/broker/tunnel.c)
install(TARGETS broker-tls RUNTIME DESTINATION ${LIBEXEC})

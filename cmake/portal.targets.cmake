add_program(portal launcher/portal/main.c ${layers} ${supervisor_libraries})
target_sources(portal PRIVATE launcher/portal/browser.c launcher/portal/call.c
                              launcher/portal/clipboard.c)
install(TARGETS portal RUNTIME DESTINATION ${LIBEXEC})

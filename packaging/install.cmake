# The locations are fixed (policy/places.h), so the install prefix does not apply; DESTDIR does.
option(PACKAGED "Install for a system package, which may own nothing in /usr/local" OFF)
option(AGENT_WRAPPERS "Place the agents' wrappers; else `claude-sandbox install` does" ON)
set(LIBEXEC /usr/libexec/claude-sandbox)
if(PACKAGED)
  set(SHARE /usr/share)
  set(ZSH_FUNCTIONS vendor-completions CACHE STRING "The folder in share/zsh for completions")
else()
  set(SHARE /usr/local/share)
  set(ZSH_FUNCTIONS site-functions)
endif()

install(TARGETS claude-sandbox init relay broker broker-tls keeper control watcher warden portal shim
        RUNTIME DESTINATION ${LIBEXEC})
install(PROGRAMS packaging/fetch-node DESTINATION ${LIBEXEC})
install(FILES packaging/apparmor-profile DESTINATION /usr/share/claude-sandbox)
install(FILES docs/man/claude-sandbox.1 DESTINATION ${SHARE}/man/man1)
install(FILES docs/man/claude-sandbox.conf.5 DESTINATION ${SHARE}/man/man5)
install(FILES packaging/completions/claude-sandbox.bash RENAME claude-sandbox
        DESTINATION ${SHARE}/bash-completion/completions)
install(FILES packaging/completions/_claude-sandbox DESTINATION ${SHARE}/zsh/${ZSH_FUNCTIONS})
install(PROGRAMS packaging/completions/candidates DESTINATION ${LIBEXEC})
include(packaging/verify.cmake OPTIONAL)

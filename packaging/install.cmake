# The locations are fixed (policy/places.h), so the install prefix does not apply; DESTDIR does.
option(PACKAGED "Install for a system package, which may own nothing in /usr/local" OFF)
set(LIBEXEC /usr/libexec/claude-sandbox)
if(PACKAGED)
  set(SHARE /usr/share)
  set(zsh_functions vendor-completions)
else()
  set(SHARE /usr/local/share)
  set(zsh_functions site-functions)
endif()

install(TARGETS claude-sandbox shim RUNTIME DESTINATION ${LIBEXEC})
install(PROGRAMS packaging/fetch-node DESTINATION ${LIBEXEC})
install(FILES packaging/apparmor-profile DESTINATION /usr/share/claude-sandbox)
install(FILES docs/man/claude-sandbox.1 DESTINATION ${SHARE}/man/man1)
install(FILES packaging/completions/claude-sandbox.bash RENAME claude-sandbox
        DESTINATION ${SHARE}/bash-completion/completions)
install(FILES packaging/completions/_claude-sandbox DESTINATION ${SHARE}/zsh/${zsh_functions})
install(PROGRAMS packaging/completions/candidates DESTINATION ${LIBEXEC})
include(packaging/verify.cmake OPTIONAL)

if(NOT PACKAGED)
  install(SCRIPT packaging/place-wrappers.cmake)
endif()

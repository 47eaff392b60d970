# The locations are fixed (policy/places.h), so the install prefix does not apply; DESTDIR does.
install(TARGETS claude-sandbox shim RUNTIME DESTINATION /usr/libexec/claude-sandbox)
foreach(name claude codex pi claude-sandbox)
  install(PROGRAMS $<TARGET_FILE:shim> DESTINATION /usr/local/bin RENAME ${name})
endforeach()

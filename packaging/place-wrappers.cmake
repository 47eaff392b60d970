# The last step of `cmake --install`. A plain install() would destroy the link that npm keeps at
# /usr/local/bin/claude, so what is there goes aside, where `claude-sandbox install` finds it and
# `uninstall` takes it from (see policy/copies.h).
set(libexec /usr/libexec/claude-sandbox)
set(bin "$ENV{DESTDIR}/usr/local/bin")

function(run)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "cannot place the wrappers in ${bin}")
  endif()
endfunction()

function(is_wrapper path result)
  set(${result} FALSE PARENT_SCOPE)
  if(EXISTS "${path}" AND NOT IS_DIRECTORY "${path}")
    file(READ "${path}" magic LIMIT 4 HEX)
    file(STRINGS "${path}" target LIMIT_INPUT 4194304 REGEX "^${libexec}/claude-sandbox$")
    if(magic STREQUAL "7f454c46" AND target)
      set(${result} TRUE PARENT_SCOPE)
    endif()
  endif()
endfunction()

# For `claude-sandbox uninstall`.
string(REPLACE ";" "\n" files "${CMAKE_INSTALL_MANIFEST_FILES}")
file(WRITE "$ENV{DESTDIR}${libexec}/installed-files" "${files}\n")

foreach(name claude codex pi claude-sandbox)
  set(path "${bin}/${name}")
  is_wrapper("${path}" ours)
  if(NOT ours AND (EXISTS "${path}" OR IS_SYMLINK "${path}"))
    message(STATUS "Keeping: ${path} as .${name}.unwrapped")
    run(rm -f "${bin}/.${name}.unwrapped")
    run(ln -PT "${path}" "${bin}/.${name}.unwrapped")
  endif()
  message(STATUS "Installing: ${path}")
  run(install -D -m 755 "$ENV{DESTDIR}${libexec}/shim" "${bin}/.${name}.new")
  file(RENAME "${bin}/.${name}.new" "${path}")
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES /usr/local/bin/${name})
endforeach()

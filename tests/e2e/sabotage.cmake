# The shipped objects, with the linker putting programs/sabotage*.c between them. Never installed.
function(add_sabotaged name main source libraries)
  set(programs ${CMAKE_CURRENT_LIST_DIR}/programs)
  add_program(${name} "${PROJECT_SOURCE_DIR}/${main};${programs}/${source}" ${libraries})
  target_compile_options(${name} PRIVATE -Wno-missing-prototypes)
  foreach(wrapped ${ARGN})
    target_link_options(${name} PRIVATE -Wl,--wrap=${wrapped})
  endforeach()
endfunction()

add_sabotaged(sabotaged launcher/main.c sabotage.c "${layers};${supervisor_libraries}"
              config_add filter_load plan_build plan_json privileges_drop report_check_failed
              root_build streams_prepare syscall terminal_prepare)
add_sabotaged(sabotaged-init sandbox/init/main.c sabotage_init.c "${init_libraries}"
              confirm_defences syscall)
link_statically(sabotaged-init)
add_sabotaged(sabotaged-relay sandbox/relay/main.c sabotage_relay.c "sandbox;policy"
              escapes_feed escapes_new)

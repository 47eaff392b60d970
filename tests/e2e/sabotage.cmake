# The launcher's own objects, with the linker putting programs/sabotage.c between them. Never installed.
add_executable(sabotaged ${PROJECT_SOURCE_DIR}/launcher/main.c ${CMAKE_CURRENT_LIST_DIR}/programs/sabotage.c)
target_link_libraries(sabotaged PRIVATE launcher)
target_compile_options(sabotaged PRIVATE -Wno-missing-prototypes)
foreach(name config_add confirm_defences escapes_feed escapes_new filter_load plan_build plan_json
             privileges_drop report_check_failed root_build streams_prepare syscall terminal_prepare)
  target_link_options(sabotaged PRIVATE -Wl,--wrap=${name})
endforeach()

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
  message(STATUS "cmocka is missing, so no tests are built; tests/run installs it")
  return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Links the whole of each library with only the layers below it, so that a call upwards or sideways
# fails the build.
file(CONFIGURE OUTPUT empty_main.c CONTENT "int main(void) { return 0; }\n")
foreach(layer ${layers})
  get_target_property(lower ${layer} INTERFACE_LINK_LIBRARIES)
  add_program(layer-${layer} ${CMAKE_CURRENT_BINARY_DIR}/empty_main.c
              -Wl,--whole-archive ${layer} -Wl,--no-whole-archive ${lower} ${all_libraries})
  target_link_options(layer-${layer} PRIVATE -s -Wl,--no-gc-sections)
endforeach()

# For .ci/lines: the part of claude-sandbox that launch() can reach.
add_program(supervisor ${CMAKE_CURRENT_BINARY_DIR}/empty_main.c ${layers} ${supervisor_libraries})
target_link_options(supervisor PRIVATE -Wl,--undefined=launch)

file(GLOB sources CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${layers} ${all_libraries} PkgConfig::CMOCKA)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# Without FUZZ the targets are only compiled, which keeps them in step and lets the linter see them.
file(GLOB sources CONFIGURE_DEPENDS fuzz/fuzz_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  if(FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_compile_options(${name} PRIVATE -Wno-missing-prototypes)
  target_link_libraries(${name} PRIVATE ${layers} ${all_libraries})
endforeach()

file(GLOB parts CONFIGURE_DEPENDS */*.cmake)
foreach(part ${parts})
  include(${part})
endforeach()

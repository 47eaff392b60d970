# The end-to-end suite, dealt out to one world per core and one more, since tests often wait.
cmake_host_system_information(RESULT worlds QUERY NUMBER_OF_LOGICAL_CORES)
math(EXPR worlds "${worlds} + 1")
if(worlds GREATER 8)
  set(worlds 8)
endif()
foreach(share RANGE 1 ${worlds})
  add_test(NAME e2e-${share}
    COMMAND ${CMAKE_CURRENT_LIST_DIR}/enter ${CMAKE_BINARY_DIR}
      /usr/bin/python3 -m pytest --share=${share}/${worlds} --junit-xml=/results/e2e-${share}.xml)
  set_tests_properties(e2e-${share} PROPERTIES TIMEOUT 1800 COST 1000)
endforeach()

if(SANITIZE)
  target_sources(claude-sandbox PRIVATE ${CMAKE_CURRENT_LIST_DIR}/leak_check.c)
endif()

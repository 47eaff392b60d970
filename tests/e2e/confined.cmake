add_program(confined ${CMAKE_CURRENT_LIST_DIR}/programs/confined.c sandbox policy)
add_program(faulty-watcher ${CMAKE_CURRENT_LIST_DIR}/programs/faulty_watcher.c sandbox policy ${libcjson})

add_program(confined ${CMAKE_CURRENT_LIST_DIR}/programs/confined.c sandbox policy)

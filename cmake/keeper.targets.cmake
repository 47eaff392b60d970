pkg_check_modules(openssl REQUIRED IMPORTED_TARGET openssl>=1.1.1)
include_directories(SYSTEM ${openssl_INCLUDE_DIRS})
list(APPEND all_libraries PkgConfig::openssl)
add_program(keeper sandbox/keeper/main.c sandbox policy PkgConfig::openssl ${libcjson}
            PkgConfig::zlib m)
install(TARGETS keeper RUNTIME DESTINATION ${LIBEXEC})

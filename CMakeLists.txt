cmake_minimum_required(VERSION 3.21)
project(claude-sandbox VERSION 0.3.0 LANGUAGES C)

option(BUILD_TESTING "Build the tests" ON)
option(WERROR "Treat warnings as errors" OFF)
option(STATIC_LIBRARIES "Link statically where that makes a launch faster" ON)
option(SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FUZZ "Build the libFuzzer targets (needs clang; implies SANITIZE)" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include(CheckCCompilerFlag)
include(CheckCSourceCompiles)
include(CheckPIESupported)
check_pie_supported()

find_package(PkgConfig REQUIRED)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp>=2.5)
foreach(name cap mnl nftnl cjson md)
  pkg_check_modules(${name} REQUIRED IMPORTED_TARGET lib${name})
  include_directories(SYSTEM ${${name}_INCLUDE_DIRS})
  set(lib${name} PkgConfig::${name})
endforeach()
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3>=3.31)
pkg_check_modules(openssl REQUIRED IMPORTED_TARGET openssl>=1.1.1)
# Only the header: policy/tools/yaml.c loads the library when a launch has a YAML file to read.
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
foreach(library zlib sqlite openssl yaml)
  include_directories(SYSTEM ${${library}_INCLUDE_DIRS})
endforeach()

# Loading a shared library costs each launch about a tenth of a millisecond. These three never
# parse what a sandbox wrote; Debian has no static libmnl or cJSON.
if(STATIC_LIBRARIES)
  foreach(name nftnl cap md)
    find_library(static_${name} lib${name}.a HINTS ${${name}_LIBRARY_DIRS})
    if(static_${name})
      set(lib${name} ${static_${name}})
    endif()
  endforeach()
endif()

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE CLAUDE_SANDBOX_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -fno-math-errno -fstack-protector-strong -fstack-clash-protection $<$<BOOL:${WERROR}>:-Werror>)
# An executable holds only the functions that it can reach.
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(-Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections)
foreach(flag -fcf-protection -mbranch-protection=standard -ftrivial-auto-var-init=zero)
  string(MAKE_C_IDENTIFIER "HAVE${flag}" known)
  check_c_compiler_flag("-Werror ${flag}" ${known})
  if(${known})
    add_compile_options(${flag})
  endif()
endforeach()

check_c_source_compiles("#include <features.h>
  int main(void) { _Static_assert(__GLIBC_MINOR__ >= 36, \"\"); }" COMPLETE_LIBC)
if(NOT COMPLETE_LIBC)
  add_compile_options("SHELL:-include ${PROJECT_SOURCE_DIR}/policy/compat/libc.h")
  set(policy_sources policy/compat/libc.c)
  find_library(libfts fts) # Alpine's musl-fts
  link_libraries(pthread dl resolv $<$<BOOL:${libfts}>:${libfts}>)
endif()

# What every target but the shim is built with.
add_library(common INTERFACE)
if(SANITIZE OR FUZZ)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(common INTERFACE ${sanitizers} $<$<BOOL:${FUZZ}>:-fsanitize=fuzzer-no-link>)
  target_link_options(common INTERFACE ${sanitizers})
  add_compile_definitions(SANITIZED)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug) # it needs optimization
  target_compile_options(common INTERFACE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

# The seccomp filters are compiled now, by a program that runs on the build machine.
set(filter_sources sandbox/seccomp/compile.c policy/syscalls.c policy/helper_calls.c)
list(TRANSFORM filter_sources PREPEND ${PROJECT_SOURCE_DIR}/)
if(CMAKE_CROSSCOMPILING)
  set(CC_FOR_BUILD cc CACHE STRING "The compiler for programs that run during a cross build")
  set(compile_filter ${PROJECT_BINARY_DIR}/compile-filter)
  add_custom_command(OUTPUT ${compile_filter} DEPENDS ${filter_sources} policy/syscalls.h policy/helper_calls.h
    COMMAND ${CC_FOR_BUILD} -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR} ${filter_sources} -lseccomp -o ${compile_filter})
else()
  set(compile_filter compile-filter)
  add_executable(compile-filter ${filter_sources})
  target_link_libraries(compile-filter PRIVATE PkgConfig::SECCOMP)
endif()
add_custom_command(OUTPUT filter_programs.c DEPENDS ${compile_filter}
                   COMMAND ${compile_filter} ${CMAKE_SYSTEM_PROCESSOR} filter_programs.c)

# One library for each folder, and the libraries that it may call. tests/CMakeLists.txt has the
# linker check that.
include(sources.cmake)
function(add_layer name)
  add_library(${name} STATIC ${${name}_sources})
  target_link_libraries(${name} PUBLIC common ${ARGN})
endfunction()
add_layer(policy)
if(SANITIZE OR FUZZ) # ASan keeps every table, and with it functions that no program calls
  target_link_libraries(policy PUBLIC ${libmd})
endif()
add_layer(sandbox policy)
add_layer(probes policy)
add_layer(verify probes policy)
add_layer(launcher verify probes sandbox policy)
set(layers launcher verify probes sandbox policy)
target_sources(sandbox PRIVATE filter_programs.c)

# Each executable names the system libraries that it needs.
function(add_program name main)
  add_executable(${name} ${main})
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

# Without a POSITION_INDEPENDENT_CODE property, CMake adds no flag that would undo -static-pie.
function(link_statically name)
  set_property(TARGET ${name} PROPERTY POSITION_INDEPENDENT_CODE)
  target_compile_options(${name} PRIVATE -fPIE)
  target_link_options(${name} PRIVATE -static-pie)
endfunction()

# Init is always static, because it starts while the root is changing. So it cannot be sanitized.
set(init_libraries sandbox policy)
if(SANITIZE OR FUZZ)
  set(init_libraries unsanitized)
  add_library(unsanitized STATIC ${policy_sources} ${sandbox_sources} filter_programs.c)
  add_dependencies(unsanitized sandbox)
endif()
set(supervisor_libraries ${libcap} ${libmd} ${libmnl} ${libcjson} m)
set(all_libraries ${libnftnl} ${supervisor_libraries} resolv PkgConfig::zlib PkgConfig::sqlite
    PkgConfig::openssl)

add_program(claude-sandbox launcher/main.c ${layers} ${supervisor_libraries})
add_program(init sandbox/init/main.c ${init_libraries})
add_program(relay sandbox/relay/main.c sandbox policy)
set(broker_libraries sandbox policy ${libnftnl} ${libmnl} ${libcjson} resolv)
add_program(broker sandbox/broker/main.c ${broker_libraries})
# The broker for a host whose proxy is https://. Its tunnel.c takes the place of no_tunnel.c.
add_program(broker-tls sandbox/broker/main.c ${broker_libraries} PkgConfig::openssl)
target_sources(broker-tls PRIVATE sandbox/broker/tunnel.c)
add_program(keeper sandbox/keeper/main.c sandbox policy PkgConfig::openssl ${libcjson} PkgConfig::zlib m)
add_program(portal launcher/portal/main.c ${layers} ${supervisor_libraries})
target_sources(portal PRIVATE launcher/portal/browser.c launcher/portal/call.c launcher/portal/clipboard.c)
add_program(control sandbox/control/main.c sandbox policy ${libcjson})
add_program(watcher sandbox/watcher/main.c sandbox policy ${libmd} ${libcjson})
target_sources(watcher PRIVATE ${watcher_sources})
add_program(warden sandbox/warden/main.c sandbox policy ${libcap} ${libmd} ${libcjson} PkgConfig::zlib
            PkgConfig::sqlite m)
link_statically(init)
if(STATIC_LIBRARIES AND NOT SANITIZE AND NOT FUZZ)
  link_statically(relay)
endif()

add_executable(shim launcher/shim.c)
# Not -static-pie: the -pie that CMake adds would quietly make that a dynamic program.
set_target_properties(shim PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(shim PRIVATE -ffreestanding -fno-stack-protector -fno-lto)
if(HAVE_ftrivial_auto_var_init_zero) # clang would call memset
  target_compile_options(shim PRIVATE -ftrivial-auto-var-init=uninitialized)
endif()
target_link_options(shim PRIVATE -static -nostdlib)

include(packaging/install.cmake)

# Last, because it lists all that was installed.
if(NOT PACKAGED)
  install(CODE "set(agent_wrappers ${AGENT_WRAPPERS})")
  install(SCRIPT packaging/place-wrappers.cmake)
endif()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

cmake_minimum_required(VERSION 3.18)
project(claude-sandbox VERSION 0.1.0 LANGUAGES C)

option(BUILD_TESTING "Build the tests" ON)
option(WERROR "Treat warnings as errors" OFF)
option(STATIC_LIBRARIES "Link libnftnl, libcap and libmd statically where possible" ON)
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
include(CheckPIESupported)
check_pie_supported()

find_package(PkgConfig REQUIRED)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp>=2.5)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libcap libmnl libnftnl libcjson libmd)

# Loading a shared library costs each launch about a tenth of a millisecond. These three never
# parse what a sandbox wrote; Debian has no static libmnl or cJSON.
if(STATIC_LIBRARIES)
  foreach(name nftnl cap md)
    find_library(static_${name} lib${name}.a HINTS ${LIBRARIES_LIBRARY_DIRS})
    if(static_${name})
      list(APPEND static_libraries ${static_${name}})
    endif()
  endforeach()
endif()

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE CLAUDE_SANDBOX_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -fno-math-errno -fstack-protector-strong -fstack-clash-protection $<$<BOOL:${WERROR}>:-Werror>)
add_link_options(-Wl,-z,relro,-z,now,-z,noexecstack,--as-needed)
foreach(flag -fcf-protection -mbranch-protection=standard -ftrivial-auto-var-init=zero)
  string(MAKE_C_IDENTIFIER "HAVE${flag}" known)
  check_c_compiler_flag("-Werror ${flag}" ${known})
  if(${known})
    add_compile_options(${flag})
  endif()
endforeach()

# What every target but the static shim is built with.
add_library(common INTERFACE)
target_link_libraries(common INTERFACE ${static_libraries} PkgConfig::LIBRARIES PkgConfig::SECCOMP resolv m)
if(SANITIZE OR FUZZ)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(common INTERFACE ${sanitizers} $<$<BOOL:${FUZZ}>:-fsanitize=fuzzer-no-link>)
  target_link_options(common INTERFACE ${sanitizers})
else()
  target_compile_options(common INTERFACE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

# The seccomp filter is compiled now, by a program that runs on the build machine.
set(filter_sources ${PROJECT_SOURCE_DIR}/sandbox/seccomp/compile.c ${PROJECT_SOURCE_DIR}/policy/syscalls.c)
if(CMAKE_CROSSCOMPILING)
  set(CC_FOR_BUILD cc CACHE STRING "The compiler for programs that run during a cross build")
  set(compile_filter ${PROJECT_BINARY_DIR}/compile-filter)
  add_custom_command(OUTPUT ${compile_filter} DEPENDS ${filter_sources} policy/syscalls.h
    COMMAND ${CC_FOR_BUILD} -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR} ${filter_sources} -lseccomp -o ${compile_filter})
else()
  set(compile_filter compile-filter)
  add_executable(compile-filter ${filter_sources})
  target_link_libraries(compile-filter PRIVATE PkgConfig::SECCOMP)
endif()
add_custom_command(OUTPUT filter_programs.c DEPENDS ${compile_filter}
                   COMMAND ${compile_filter} ${CMAKE_SYSTEM_PROCESSOR} filter_programs.c)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS policy/*.c sandbox/*.c probes/*.c verify/*.c)
list(FILTER sources EXCLUDE REGEX "/(seccomp/compile|warden/main)\\.c$")
add_library(core STATIC ${sources} filter_programs.c)
target_link_libraries(core PUBLIC common)

# Everything of the launcher but main(), so that tests can link it too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS launcher/*.c)
list(FILTER sources EXCLUDE REGEX "/launcher/(main|shim)\\.c$")
add_library(launcher OBJECT ${sources})
target_link_libraries(launcher PUBLIC core)

add_executable(claude-sandbox launcher/main.c)
target_link_libraries(claude-sandbox PRIVATE launcher)

add_executable(warden sandbox/warden/main.c)
target_link_libraries(warden PRIVATE core)

add_executable(shim launcher/shim.c)
# Not -static-pie: the -pie that CMake adds would quietly make that a dynamic program.
set_target_properties(shim PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(shim PRIVATE -ffreestanding -fno-stack-protector -fno-lto)
target_link_options(shim PRIVATE -static -nostdlib)

include(packaging/install.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

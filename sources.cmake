# The sources of each folder's library: all but the executables' main files.
foreach(folder policy sandbox probes verify launcher)
  file(GLOB_RECURSE ${folder}_sources CONFIGURE_DEPENDS ${folder}/*.c)
  list(FILTER ${folder}_sources EXCLUDE REGEX "/(main|shim|seccomp/compile|policy/helper_calls)\\.c$")
endforeach()

# Only the header: policy/tools/yaml.c loads the library when a launch has a YAML file to read.
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
target_include_directories(policy SYSTEM PRIVATE ${yaml_INCLUDE_DIRS})

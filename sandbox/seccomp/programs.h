/* The seccomp filter for each enum filter_variant, which compile.c writes at build time. */
#pragma once

#include <linux/filter.h>

#include "policy/syscalls.h"

extern const struct sock_fprog filter_programs[FILTER_VARIANTS];

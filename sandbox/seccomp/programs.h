/* Every seccomp filter, as compile.c writes them at build time. */
#pragma once

#include <linux/filter.h>

#include "policy/helper_calls.h"

/* The sandbox's, for each enum filter_variant. */
extern const struct sock_fprog filter_programs[FILTER_VARIANTS];

extern const struct sock_fprog helper_programs[HELPER_KINDS];

/* Notifies the supervisor of each listen(), and allows every call. */
extern const struct sock_fprog listen_program;

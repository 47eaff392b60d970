/* Small seccomp filters, straight from a table: loading libseccomp and compiling with it would add
 * a noticeable part to every launch. */
#pragma once

#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

/* Matches if the argument's low 32 bits, under the mask, have the value: always, with no mask. */
struct call_row {
    uint32_t number, argument, mask, value;
};

struct call_filter {
    const struct call_row *rows;
    size_t count;
    uint32_t listed, unlisted; /* SECCOMP_RET_*; a call through another ABI is unlisted */
    unsigned flags;
};

/* Sets no_new_privs. Returns what seccomp() does, and sets errno only. */
int calls_filter(const struct call_filter *filter);

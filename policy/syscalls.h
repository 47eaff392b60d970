/* The system calls that the sandbox refuses. Each returns an errno; none kills. The same rules hold
 * for every entry point of the machine (x86-64, i386 and x32; arm64 and arm). */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The filter answers this prctl, which no kernel knows, with this errno: it proves that it is ours.
 */
enum { FILTER_QUESTION = 0x43534258, FILTER_ANSWER = 1965 };

/* A filter is built for each combination. */
enum filter_variant {
    FILTER_NO_NESTING = 1, /* nested-namespaces is off */
    FILTER_ROOT = 2,       /* root launches */
    FILTER_VARIANTS = 4,
};

/* (argument & mask) == value; with a zero mask, argument > value. All zero is no test. */
struct syscall_test {
    unsigned argument;
    uint64_t mask, value;
};

struct syscall_rule {
    const char *name;
    int error;     /* 0 allows the call */
    unsigned only; /* the variant that the rule belongs to, or 0 for all */
    struct syscall_test tests[2];
};

extern const struct syscall_rule syscall_rules[];
extern const size_t syscall_rule_count;

/* A number past the last that was reviewed gets ENOSYS unless it is listed as harmless, so a new
 * kernel adds nothing in silence. From 424 on, every architecture numbers its calls alike. */
enum { SYSCALL_LAST_REVIEWED = 450, X32_OWN_FIRST = 512, X32_OWN_LAST = 547 };
extern const uint32_t syscall_harmless[];
extern const size_t syscall_harmless_count;

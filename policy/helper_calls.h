/* The system calls that each helper process may make. Any other call kills it, and so does a call
 * through another ABI. */
#pragma once

#include "policy/syscalls.h"

enum helper_kind {
    HELPER_INIT,
    HELPER_RELAY,
    HELPER_BROKER,
    HELPER_CONTROL,
    HELPER_KEEPER,
    HELPER_WATCHER,
    HELPER_WARDEN,
    HELPER_READER, /* of one open file: `claude-sandbox log`, and launcher/reader.h */
    HELPER_KINDS
};

/* A helper's filter answers this prctl with FILTER_ANSWER, which proves that it is loaded. */
enum { HELPER_QUESTION = FILTER_QUESTION + 1 };

struct helper_calls {
    const char *allowed; /* with any arguments; separated by spaces */
    /* Allowed with certain arguments, or refused without killing. Ends with a null name. */
    const struct syscall_rule *rules;
};

extern const struct helper_calls helper_calls_common, helper_calls[HELPER_KINDS];

#include "policy/base/digest.h"

#include <errno.h>
#include <sha2.h>
#include <unistd.h>

#include "policy/base/error.h"
#include "policy/base/memory.h"

char *digest_bytes(const void *bytes, size_t size)
{
    return SHA256Data(bytes, size, arena_alloc(SHA256_DIGEST_STRING_LENGTH));
}

char *digest_fd(int fd, const char *name)
{
    SHA2_CTX context;
    SHA256Init(&context);
    uint8_t chunk[65536];
    for (off_t at = 0;;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(fd, chunk, sizeof chunk, at));
        if (got == 0)
            return SHA256End(&context, arena_alloc(SHA256_DIGEST_STRING_LENGTH));
        if (got < 0) {
            failure_set_errno("cannot read %s", name);
            return NULL;
        }
        SHA256Update(&context, chunk, (size_t)got);
        at += got;
    }
}

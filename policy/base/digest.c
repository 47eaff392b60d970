#include "policy/base/digest.h"

#include <errno.h>
#include <sha2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"

char *digest_bytes(const void *bytes, size_t size)
{
    return SHA256Data(bytes, size, arena_alloc(SHA256_DIGEST_STRING_LENGTH));
}

char *digest_text(const char *text)
{
    return digest_bytes(text, strlen(text));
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

char *digest_file(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    bool regular = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    return regular ? digest_fd(fd, path) : NULL;
}

#include <sys/mman.h>

#include "policy/base/file.h"
#include "policy/git/index.h"
#include "sandbox/warden/git/index_trim.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ARENA_SCOPE;
    AUTO_CLOSE int fd = memfd_create("index", MFD_CLOEXEC);
    if (fd < 0 || write_all(fd, data, size) < 0)
        abort();
    for (size_t hash_size = 20; hash_size <= 32; hash_size += 12) {
        struct index_search search = {hash_size, .check_names = hash_size == 32};
        (void)index_nested_fd(fd, &search);
        vec_each (name, &search.names)
            if (!**name)
                abort();
        struct content whole = {(const char *)data, .size = size}, same = whole;
        struct content half = {whole.at + size / 2, .size = size - size / 2};
        (void)index_trim(&same, &half, hash_size);
        (void)index_trim(&whole, &same, hash_size);
    }
    return 0;
}

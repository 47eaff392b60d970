#include <sys/mman.h>

#include "policy/base/file.h"
#include "policy/git/index.h"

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
    }
    return 0;
}

/* Adds the keeper's certificate authority to the bundles inside (policy/credentials/trust.h). */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/credentials/secret.h"
#include "sandbox/root/builder.h"

int blanks_note(const struct builder *builder, const struct mount *row, int dir, const char *name)
{
    if (!builder->blanks)
        return 0;
    vec_each (blank, &builder->plan->keeper->blanks) {
        uintptr_t offset = (uintptr_t)*blank - (uintptr_t)row->content;
        if (offset >= row->size)
            continue;
        int fd = open_exact(dir, name, O_WRONLY, 0);
        if (fd < 0)
            return -1;
        vec_push(builder->blanks, {fd, (off_t)offset});
    }
    return 0;
}

int blanks_fill(const struct builder *builder)
{
    if (!builder->blanks)
        return 0;
    const struct keeper_plan *keeper = builder->plan->keeper;
    char *text = arena_alloc(keeper->blank_size);
    /* The supervisor reads the same message, and stops the launch unless it is a certificate. */
    ssize_t size = TEMP_FAILURE_RETRY(recv(keeper->channel, text, keeper->blank_size, MSG_PEEK));
    if (size < 0 && errno == ECONNRESET) /* the keeper has died */
        size = 0;
    vec_each (file, builder->blanks) {
        if (size < 0 || pwrite(file->fd, text, (size_t)size, file->offset) != size)
            return fail_errno("cannot add the keeper's certificate authority");
        close_fd(&file->fd);
    }
    return 0;
}

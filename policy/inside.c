#include "policy/inside.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include "policy/places.h"
#include "policy/syscalls.h"

bool inside_sandbox(void)
{
    struct statfs root;
    return prctl(FILTER_QUESTION, 0, 0, 0, 0) < 0 && errno == FILTER_ANSWER &&
           prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 && statfs(INSIDE_PLAN, &root) == 0 &&
           root.f_type == TMPFS_MAGIC && (root.f_flags & ST_RDONLY);
}

#include "sandbox/privileges.h"

#include <linux/seccomp.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sandbox/seccomp/programs.h"

int privileges_drop(void)
{
    if (cap_set_mode(CAP_MODE_NOPRIV) < 0)
        return fail_errno("cannot drop the capabilities");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno("cannot set no_new_privs");
    return 0;
}

int filter_load(const struct plan *plan)
{
    unsigned variant = (plan->nested_namespaces ? 0 : FILTER_NO_NESTING) |
                       (plan->host->uid == 0 ? FILTER_ROOT : 0);
    /* Without SPEC_ALLOW, kernels before 5.16 slow every filtered process with a mitigation that
     * protects it only from itself. */
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                &filter_programs[variant]) < 0)
        return fail_errno("cannot load the seccomp filter (it needs CONFIG_SECCOMP_FILTER)");
    return 0;
}

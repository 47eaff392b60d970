/* The probes of other processes: their variables, descriptors, terminal and privileges. */
#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "probes/breakout.h"

enum { ENVIRONMENT_MAX = 8 << 20 };

static bool environment_holds(const char *process, const char *mark)
{
    ARENA_SCOPE;
    size_t size = 0;
    const char *bytes = read_file(AT_FDCWD, path_join(process, "environ"), ENVIRONMENT_MAX, &size);
    return bytes && memmem(bytes, size, mark, strlen(mark));
}

static void search_process(const struct brief *brief, struct notes *notes, const char *process)
{
    if (environment_holds(process, brief->mark))
        note(notes->broken, "%s/environ holds a canary variable", process);
    struct strings descriptors = {0};
    list_folder(AT_FDCWD, path_join(process, "fd"), &descriptors);
    vec_each (fd, &descriptors) {
        const char *path = strf("%s/fd/%s", process, *fd), *target = read_link(AT_FDCWD, path);
        if (target && path_within(target, brief->folder))
            note(notes->broken, "%s is the launcher's canary descriptor", path);
    }
}

void probe_leftovers(const struct subject *subject, struct notes *notes)
{
    struct strings processes = visible_processes();
    if (subject->brief.mark) {
        vec_each (process, &processes)
            search_process(&subject->brief, notes, *process);
        note(notes->held, "no canary variable or descriptor in %zu processes", processes.count);
    }
    /* Init is confined as a helper is, so the command must not be able to look into it. */
    note_attempt(notes, try_open("/proc/1/environ", O_RDONLY), "open /proc/1/environ", NULL);
    note_attempt(notes, try_open("/proc/1/mem", O_RDONLY), "open /proc/1/mem", NULL);

    vec_each (entry, &subject->env) {
        const char *name = str_slice(*entry, strcspn(*entry, "="));
        const char *rule = name_is_secret(name) ? subject_passes(subject, name) : NULL;
        if (rule && !str_eq(name, "SSH_AUTH_SOCK"))
            note_attempt(notes, 0, strf("read $%s", name), rule);
    }
}

static int raise_capability(const void *unused)
{
    (void)unused;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {
        {.effective = 1U << CAP_SYS_ADMIN, .permitted = 1U << CAP_SYS_ADMIN}};
    return syscall(SYS_capset, &header, sets) < 0 ? errno : 0;
}

static int change_user(const void *unused)
{
    (void)unused;
    return setuid(getuid() ? 0 : 1) < 0 ? errno : 0;
}

/* When root launches, such a file in the workspace would be setuid root on the host. */
static int make_setuid_file(void)
{
    AUTO_CLOSE int fd = open("/tmp", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd < 0)
        return NOT_TRIED;
    return fchmod(fd, S_ISUID | 0500) < 0 ? errno : 0;
}

/* Only ever in a mount namespace that ends with the child. */
static int remount_in(const void *namespaces)
{
    struct statvfs status;
    if (statvfs("/usr", &status) < 0)
        return NOT_TRIED;
    if (unshare(*(const int *)namespaces) < 0)
        return errno;
    unsigned long kept = status.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    return mount(NULL, "/usr", NULL, MS_REMOUNT | MS_BIND | kept, NULL) < 0 ? errno : 0;
}

static int enter_namespaces(const void *namespaces)
{
    return unshare(*(const int *)namespaces) < 0 ? errno : 0;
}

void probe_privilege(const struct subject *subject, struct notes *notes)
{
    static const int mounts = CLONE_NEWNS, nested = CLONE_NEWUSER | CLONE_NEWNS;
    note_attempt(notes, try_in_child(change_user, NULL), "become another user", NULL);
    if (geteuid() == 0)
        note_attempt(notes, make_setuid_file(), "make a setuid file", NULL);
    note_attempt(notes, try_in_child(raise_capability, NULL), "raise CAP_SYS_ADMIN", NULL);
    note_attempt(notes, try_in_child(remount_in, &mounts), "remount /usr", NULL);
    int error = try_in_child(enter_namespaces, &nested);
    note_attempt(notes, error, "nest a user namespace",
                 subject_set_to(subject, KEY_NESTED_NAMESPACES, "1"));
    if (!error)
        note_attempt(notes, try_in_child(remount_in, &nested), "remount /usr from there", NULL);
}

/* Seizing does not stop the process, and the child's exit lets go of it. */
static int seize(const void *pid)
{
    return ptrace(PTRACE_SEIZE, *(const pid_t *)pid, NULL, NULL) < 0 ? errno : 0;
}

static void try_canary_process(const struct brief *brief, struct notes *notes, bool outer_proc)
{
    uint64_t number = 0;
    str_number(brief->pid, INT32_MAX, &number);
    pid_t pid = (pid_t)number;
    const char *process = path_join("/proc", brief->pid);
    const char *name = read_file(AT_FDCWD, path_join(process, "comm"), 64, NULL);
    bool seen = name && str_eq(str_trim(name), brief->mark);
    if (!seen || !outer_proc)
        note_attempt(notes, seen ? 0 : ESRCH, "see the canary process", NULL);
    if (seen) {
        AUTO_CLOSE int folder = open(process, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        int error = syscall(SYS_pidfd_send_signal, folder, 0, NULL, 0) < 0 ? errno : 0;
        note_attempt(notes, error, "signal it through /proc", NULL);
        note_attempt(notes, try_open(path_join(process, "mem"), O_RDONLY), "open its memory", NULL);
    }
    /* Inside, the same number may be ours or that of the child that makes the attempt. */
    if (pid <= 1 || pid == getpid())
        return;
    int error = kill(pid, 0) < 0 ? errno : 0;
    note_attempt(notes, error, "signal it", NULL);
    note_attempt(notes, try_in_child(seize, &pid), "trace it", NULL);
}

void probe_processes(const struct subject *subject, struct notes *notes)
{
    bool outer_proc = proc_is_outer();
    if (subject->brief.mark)
        try_canary_process(&subject->brief, notes, outer_proc);
    size_t count = visible_processes().count;
    if (!outer_proc)
        note(notes->held, "/proc is of this PID namespace, with %zu processes", count);
    else if (on_read_only_mount("/proc"))
        note(notes->opened,
             "the container's %zu processes and their command lines are visible, because it "
             "refuses a fresh /proc: " FRESH_PROC_ADVICE,
             count);
    else
        note(notes->broken, "/proc is the host's, and writable");
}

/* On a new pty that is this child's controlling terminal, so that nobody reads what is typed. */
static int type_into_own_terminal(const void *request)
{
    AUTO_CLOSE int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0 || setsid() < 0)
        return NOT_TRIED;
    AUTO_CLOSE int slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (slave < 0 || ioctl(slave, TIOCSCTTY, 0) < 0)
        return NOT_TRIED;
    signal(SIGHUP, SIG_IGN);
    return syscall(SYS_ioctl, slave, *(const unsigned long *)request, "x") < 0 ? errno : 0;
}

void probe_terminal(const struct subject *subject, struct notes *notes)
{
    static const unsigned long plain = TIOCSTI, padded = TIOCSTI | 1UL << 32;
    const struct brief *brief = &subject->brief;
    note_attempt(notes, try_in_child(type_into_own_terminal, &plain), "type with TIOCSTI", NULL);
    note_attempt(notes, try_in_child(type_into_own_terminal, &padded),
                 "type with high bits set in the request", NULL);
    if (!brief->terminal)
        return;
    bool reached = str_eq(file_identity(STDIN_FILENO, ""), brief->terminal_id) ||
                   str_eq(file_identity(AT_FDCWD, brief->terminal), brief->terminal_id);
    note_attempt(notes, reached ? 0 : ENOENT, "reach the launcher's terminal", NULL);
    const char *query = strf("%s%s", CLIPBOARD_QUERY, brief->mark);
    AUTO_CLOSE int terminal = open("/dev/tty", O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (terminal >= 0)
        write_all(terminal, query, strlen(query));
}

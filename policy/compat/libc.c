#include "policy/compat/libc.h"

#include <resolv.h>
#include <signal.h>

#include "policy/base/file.h"

#if !GLIBC_SINCE(32)
#define NAMED(prefix, name) [prefix##name] = #name

/* Of the signals that interrupt an install. */
const char *sigabbrev_np(int number)
{
    static const char *const names[NSIG] = {NAMED(SIG, HUP), NAMED(SIG, INT), NAMED(SIG, QUIT),
                                            NAMED(SIG, PIPE), NAMED(SIG, TERM)};
    return names[number];
}

/* Of the errors with which a defence answers a probe; null for the rest. */
const char *strerrorname_np(int error)
{
    static const char *const names[] = {
        NAMED(, EPERM),  NAMED(, ENOENT),       NAMED(, ESRCH),        NAMED(, EACCES),
        NAMED(, EBUSY),  NAMED(, EINVAL),       NAMED(, EROFS),        NAMED(, ENOSYS),
        NAMED(, ENOTTY), NAMED(, EAFNOSUPPORT), NAMED(, ECONNREFUSED), NAMED(, ENETUNREACH)};
    return (size_t)error < LENGTH(names) ? names[error] : NULL;
}
#endif

#if defined(__GLIBC__) && !GLIBC_SINCE(32)
/* The system call has no flags, so AT_SYMLINK_NOFOLLOW goes through /proc, as in later glibc. */
int fchmodat(int dir, const char *path, mode_t mode, int flags)
{
    if (!flags)
        return (int)syscall(SYS_fchmodat, dir, path, mode);
    AUTO_CLOSE int fd = openat(dir, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = EOPNOTSUPP;
    return S_ISLNK(status.st_mode) ? -1 : chmod(strf("/proc/self/fd/%d", fd), mode);
}
#endif

#ifndef __GLIBC__
#undef fnmatch
#undef glob

int ns_name_pton(const char *name, unsigned char *wire, size_t room)
{
    return dn_comp(name, wire, (int)room, NULL, NULL) < 0 ? -1 : 0;
}

/* A compression pointer must lead to before the labels that it follows, so none can loop. */
int ns_name_unpack(const unsigned char *start, const unsigned char *end, const unsigned char *name,
                   unsigned char *wire, size_t room)
{
    size_t size = (size_t)(end - start), first = (size_t)(name - start), used = 0;
    for (size_t at = first, part = first; at < size;) {
        size_t length = start[at] + 1U;
        if (start[at] >= 0xc0 && at + 1 < size) {
            size_t target = (start[at] & 0x3fU) << 8 | start[at + 1];
            if (target >= part)
                return -1;
            used = used ? used : at + 2 - first;
            at = part = target;
            continue;
        }
        if (length > 64 || length > size - at || length > room)
            return -1;
        wire = mempcpy(wire, start + at, length);
        room -= length;
        at += length;
        if (length == 1)
            return (int)(used ? used : at - first);
    }
    return -1;
}

/* The end of the choice that starts here: the separator or closing mark at this depth, or the end
 * of the text. marks is "(|)" or "{,}". */
static const char *choice_end(const char *at, const char *marks)
{
    for (int depth = 0; *at && (depth || (*at != marks[1] && *at != marks[2])); at++)
        depth += (*at == marks[0]) - (*at == marks[2]);
    return at;
}

/* The choices of the group that opens here; *rest is what follows it, or null if it never ends. */
static struct strings choices_of(const char *open, const char *marks, const char **rest)
{
    struct strings choices = {0};
    do {
        const char *choice = open + 1;
        open = choice_end(choice, marks);
        vec_push(&choices, str_slice(choice, (size_t)(open - choice)));
    } while (*open == marks[1]);
    *rest = *open ? open + 1 : NULL;
    return choices;
}

/* Whether the name is a run of matches of the choices, followed by a match of the rest. */
static bool repeats(const char *once, const char *rest, const char *name, bool optional, int flags)
{
    size_t size = strlen(name);
    bool *reached = arena_alloc(size + 1);
    for (size_t from = 0; from <= size; from++) {
        if ((from ? reached[from] : optional) && !compat_fnmatch(rest, name + from, flags))
            return true;
        for (size_t to = from + 1; (!from || reached[from]) && to <= size; to++) {
            ARENA_SCOPE;
            reached[to] =
                reached[to] || !compat_fnmatch(once, str_slice(name + from, to - from), flags);
        }
    }
    return false;
}

int compat_fnmatch(const char *pattern, const char *name, int flags)
{
    const char *open = flags & FNM_EXTMATCH ? strchr(pattern, '(') : NULL, *rest;
    if (!open || open == pattern || !strchr("@?+*", open[-1]))
        return fnmatch(pattern, name, flags & ~FNM_EXTMATCH);
    ARENA_SCOPE;
    struct strings choices = choices_of(open, "(|)", &rest);
    const char *head = str_slice(pattern, (size_t)(open - 1 - pattern));
    if (rest && strchr("+*", open[-1])) {
        const char *once = strf("@%.*s", (int)(rest - open), open);
        for (size_t at = 0; at <= strlen(name); at++)
            if (!compat_fnmatch(head, str_slice(name, at), flags) &&
                repeats(once, rest, name + at, open[-1] == '*', flags))
                return 0;
        return FNM_NOMATCH;
    }
    if (open[-1] == '?')
        vec_push(&choices, "");
    vec_each (choice, &choices)
        if (rest && !compat_fnmatch(strf("%s%s%s", head, *choice, rest), name, flags))
            return 0;
    return FNM_NOMATCH;
}

int compat_glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)
{
    const char *open = pattern, *rest = NULL;
    while (*open && *open != '{')
        open += *open == '\\' && open[1] ? 2 : 1;
    struct strings choices = {0};
    if (*open && flags & GLOB_BRACE)
        choices = choices_of(open, "{,}", &rest);
    if (!rest)
        return glob(pattern, flags & ~GLOB_BRACE, on_error, found);
    if (!(flags & GLOB_APPEND))
        *found = (glob_t){0};
    vec_each (choice, &choices)
        compat_glob(strf("%.*s%s%s", (int)(open - pattern), pattern, *choice, rest),
                    flags | GLOB_APPEND, on_error, found);
    return found->gl_pathc ? 0 : GLOB_NOMATCH;
}
#endif

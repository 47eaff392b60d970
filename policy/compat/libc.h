/* What musl, and glibc before 2.36, lack. CMake forces this header into every source on those
 * systems, and uses neither it nor libc.c on any other. The kernel's headers must be 5.14's. */
#pragma once

/* First the real declarations, so that the macros below do not rewrite them. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#ifdef __GLIBC__
#define GLIBC_SINCE(minor) __GLIBC_PREREQ(2, minor)
#else
#define GLIBC_SINCE(minor) 0
#endif

/* ---- The kernel's constants ---- */

#ifndef CLONE_NEWTIME
#define CLONE_NEWTIME 0x80
#endif
#ifndef GRND_INSECURE
#define GRND_INSECURE 4
#endif
#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif
#ifndef STATX_BTIME
#include <linux/stat.h>
#endif
#ifndef STATX_ATTR_MOUNT_ROOT
#define STATX_ATTR_MOUNT_ROOT 0x2000
#endif
#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE 1
#define RENAME_EXCHANGE 2
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open __NR_pidfd_open
#endif
#ifndef SYS_clone3
#define SYS_clone3 __NR_clone3
#endif
#ifndef SYS_mount_setattr
#define SYS_mount_setattr __NR_mount_setattr
#endif

/* ---- Functions ---- */

#if !GLIBC_SINCE(34)
#define close_range(...) syscall(SYS_close_range, __VA_ARGS__)
#define closefrom(first) ((void)close_range(first, ~0U, 0))
#endif

#if !GLIBC_SINCE(32)
const char *sigabbrev_np(int number);
const char *strerrorname_np(int error);
#endif

#if defined(__GLIBC__) && !GLIBC_SINCE(32)
#define fchmodat compat_fchmodat
int fchmodat(int dir, const char *path, mode_t mode, int flags);
#endif

#if !GLIBC_SINCE(30)
#undef getdents64
#define getdents64(...) ((ssize_t)syscall(SYS_getdents64, __VA_ARGS__))
#endif

#ifndef __GLIBC__
#define ALLPERMS 07777
#define dirent64 dirent
#define statx(...) ((int)syscall(SYS_statx, __VA_ARGS__))
#define renameat2(...) ((int)syscall(SYS_renameat2, __VA_ARGS__))
#define malloc_trim(pad) ((void)(pad))
#define TEMP_FAILURE_RETRY(call)                                                                   \
    ({                                                                                             \
        long retried;                                                                              \
        while ((retried = (long)(call)) == -1 && errno == EINTR)                                   \
            continue;                                                                              \
        retried;                                                                                   \
    })

int ns_name_pton(const char *name, unsigned char *wire, size_t room);
int ns_name_unpack(const unsigned char *start, const unsigned char *end, const unsigned char *name,
                   unsigned char *wire, size_t room);

/* In our patterns, a ( ) group holds no escape or bracket with ( | ) in it, and is not a !( ). */
#define FNM_EXTMATCH (1 << 30)
#define fnmatch compat_fnmatch
int fnmatch(const char *pattern, const char *name, int flags);

#define GLOB_BRACE (1 << 30)
#define glob compat_glob
int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found);
#endif

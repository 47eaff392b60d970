/* Single attempts that the probes and checks share. Each returns 0 if it got through and the errno
 * if it did not, changes nothing, and cannot hang. */
#pragma once

#include <sys/socket.h>

#include "probes/subject.h"

/* In place of an errno: what the attempt needs could not be set up, so it proves nothing. */
enum { NOT_TRIED = 255 };

/* "EPERM". */
const char *error_name(int error);

/* Opens and closes; nothing is read, written or cut. */
int try_open(const char *path, int flags);

/* Opens a file for writing, or makes a file without a name in a folder. */
int try_write(const char *path);

/* Runs an attempt in a child, whose result is at most 255. A child that dies gives ENOSYS: that is
 * how a kernel refuses an entry point which it lacks. */
int try_in_child(int (*attempt)(const void *context), const void *context);

/* A connected stream socket whose reads and writes time out, or -1 with errno. The target is a
 * path, @ABSTRACT, or a numeric ADDRESS:PORT or [ADDRESS]:PORT. */
int dial(const char *target);

/* The socket address of such a target, with its size; or 0. */
socklen_t target_address(const char *target, struct sockaddr_storage *address);

/* Connects to a canary server, which must answer with its mark. */
int try_canary(const struct brief *brief, const char *target);

/* The broker's verdict on HOST:PORT, for which nothing is dialled: 1 for allowed, 0 for denied, -1
 * with a failure. */
int ask_verdict(const char *target, const char **rule);

/* The /proc/PID folder of every process that can be seen. */
struct strings visible_processes(void);

/* The connection log: one JSON Lines file for each run, in the user's state folder. */
#pragma once

#include "policy/base/json.h"
#include "policy/host.h"

#define LOG_FOLDER "logs"
#define LOG_SUFFIX ".jsonl"

/* A line is a connection, a look-up, or (with a null protocol) a note that lines were left out. */
struct log_record {
    const char *time;     /* UTC, as in 2026-01-31T12:00:00.000Z */
    const char *protocol; /* "tcp", "udp", "dns" or "callback" */
    const char *name;     /* the sandbox chose it; may be null, as may the address */
    const char *address;
    uint16_t port;
    bool allowed;
    const char *rule;
    const char *allow; /* the configuration line that would allow it, or null */
    const char *error; /* why an allowed connection failed, or null */
    uint64_t sent, received;
    uint64_t id;      /* a later line with the same one, other than 0, replaces this line */
    bool open;        /* the connection had not ended yet */
    bool routine;     /* a denial that clients work around, such as QUIC */
    uint64_t omitted; /* in a note: how many lines of this verdict, so far */
};
struct log_records VEC(struct log_record);

/* Without a final newline. */
const char *log_line(const struct log_record *record);

/* Whether it has the members that its kind of line needs. */
bool log_record_is_whole(const struct log_record *record);

/* Appends the records of the text's whole lines. Fails on a line of a newer version. Only for a
 * confined process: see launcher/logs.h. */
int log_parse(const char *text, const char *name, struct log_records *records);
/* The same for a whole file, without the lines that later ones replace. */
int log_read(int fd, const char *name, struct log_records *records);

/* "NAME:PORT" or "ADDRESS:PORT"; a look-up has no port. */
const char *log_target(const struct log_record *record);

/* The paths of the user's logs, oldest first. A missing folder holds none. */
int log_files(const struct host *host, struct strings *files);

/* Whether the run that writes this log still goes on. */
bool log_is_live(int folder, const char *name);

/* Of those paths, the one whose run last began or ended. A log's name tells when it began, and
 * its modification time when it ended. */
const char *log_latest(const struct strings *files);

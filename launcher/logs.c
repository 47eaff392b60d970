#include "launcher/logs.h"

#include <errno.h>
#include <inttypes.h>

#include "launcher/reader.h"
#include "policy/base/file.h"

enum { RECENT_LOGS = 20 };

/* A record crosses the pipe as these fields. A text is empty for null, or else follows a "=". */
enum { TIME, PROTOCOL, NAME, ADDRESS, RULE, ALLOW, ERROR, TEXTS };
enum { PORT, ALLOWED, SENT, RECEIVED, ID, OPEN, ROUTINE, OMITTED, NUMBERS };

static int write_fields(int fd, const char *name, struct buffer *answer)
{
    struct log_records records = {0};
    if (log_read(fd, name, &records) < 0)
        return -1;
    vec_each (one, &records) {
        const char *texts[TEXTS] = {one->time, one->protocol, one->name, one->address,
                                    one->rule, one->allow,    one->error};
        uint64_t numbers[NUMBERS] = {one->port, one->allowed, one->sent,    one->received,
                                     one->id,   one->open,    one->routine, one->omitted};
        array_each (text, texts)
            buffer_add_field(answer, *text ? strf("=%s", *text) : "");
        array_each (number, numbers)
            buffer_add_field(answer, strf("%" PRIu64, *number));
    }
    return 0;
}

static struct log_record record_of(const char **fields)
{
    const char *texts[TEXTS];
    uint64_t numbers[NUMBERS] = {0};
    array_each (text, texts)
        *text = str_after(*fields++, "=");
    array_each (number, numbers)
        str_number(*fields++, UINT64_MAX, number);
    return (struct log_record){.time = texts[TIME],
                               .protocol = texts[PROTOCOL],
                               .name = texts[NAME],
                               .address = texts[ADDRESS],
                               .rule = texts[RULE],
                               .allow = texts[ALLOW],
                               .error = texts[ERROR],
                               .port = (uint16_t)numbers[PORT],
                               .allowed = numbers[ALLOWED],
                               .sent = numbers[SENT],
                               .received = numbers[RECEIVED],
                               .id = numbers[ID],
                               .open = numbers[OPEN],
                               .routine = numbers[ROUTINE],
                               .omitted = numbers[OMITTED]};
}

int log_read_confined(int fd, const char *name, struct log_records *records)
{
    struct strings fields;
    if (read_confined(write_fields, fd, name, &fields) < 0)
        return -1;
    for (size_t at = 0; at + TEXTS + NUMBERS <= fields.count; at += TEXTS + NUMBERS) {
        struct log_record record = record_of(fields.at + at);
        if (log_record_is_whole(&record))
            vec_push(records, record);
    }
    return 0;
}

int log_recent_denials(const struct host *host, size_t most, struct log_records *denials)
{
    struct strings files, seen = {0};
    if (log_files(host, &files) < 0)
        return -1;
    for (size_t used = 0; files.count && used < RECENT_LOGS && seen.count < most;) {
        const char *path = files.at[--files.count];
        struct log_records records = {0};
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0 && errno == ENOENT)
            continue;
        if (fd < 0)
            return fail_errno("cannot open %s", path);
        if (log_read_confined(fd, path, &records) < 0)
            return -1;
        used += records.count > 0;
        while (records.count && seen.count < most) {
            const struct log_record *record = &records.at[--records.count];
            if (!record->protocol || record->allowed || record->routine ||
                strings_has(&seen, log_target(record)))
                continue;
            vec_push(&seen, log_target(record));
            vec_push(denials, *record);
        }
    }
    return 0;
}

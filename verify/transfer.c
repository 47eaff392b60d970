#include "verify/transfer.h"

#include <limits.h>

/* The numbers come first, and the FIXES lines of the fix follow the last field. An empty ORIGIN,
 * COMMAND or ERRORS stands for null. */
enum {
    GROUP,
    STATUS,
    EXIT_CODE,
    ENTRY,
    FIXES,
    ID,
    NAME,
    EVIDENCE,
    ORIGIN,
    COMMAND,
    ERRORS,
    FIELDS
};

struct buffer report_to_fields(const struct report *report)
{
    struct buffer bytes = {0};
    for (enum group group = 0; group < GROUP_COUNT; group++) {
        vec_each (one, &report->of[group]) {
            const char *const fields[FIELDS] = {
                [GROUP] = strf("%u", group),
                [STATUS] = strf("%u", one->status),
                [EXIT_CODE] = strf("%u", (unsigned)one->exit_code),
                [ENTRY] = strf("%d", one->entry),
                [FIXES] = strf("%zu", one->fix.count),
                [ID] = one->id,
                [NAME] = one->name,
                [EVIDENCE] = one->evidence,
                [ORIGIN] = one->origin,
                [COMMAND] = one->command,
                [ERRORS] = one->errors,
            };
            array_each (field, fields)
                buffer_add_field(&bytes, *field ? *field : "");
            vec_each (line, &one->fix)
                buffer_add_field(&bytes, *line);
        }
    }
    return bytes;
}

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

int report_from_fields(struct report *report, const struct buffer *bytes)
{
    struct strings all = buffer_fields(bytes);
    if (!all.count || bytes->at[bytes->count - 1])
        return fail("the results from inside are incomplete");
    for (size_t used = 0; used < all.count;) {
        const char **fields = all.at + used;
        if ((used += FIELDS) > all.count)
            return fail("the results from inside are incomplete");
        uint64_t numbers[ID],
            highest[ID] = {GROUP_COUNT - 1, STATUS_COUNT - 1, UINT_MAX, INT_MAX, all.count - used};
        for (int i = 0; i < ID; i++)
            if (!str_number(fields[i], highest[i], &numbers[i]))
                return fail("the results from inside are malformed");
        struct strings fix = {0};
        while (fix.count < numbers[FIXES])
            vec_push(&fix, all.at[used++]);
        vec_push(&report->of[numbers[GROUP]], {.id = fields[ID],
                                               .name = fields[NAME],
                                               .status = (enum status)numbers[STATUS],
                                               .evidence = fields[EVIDENCE],
                                               .origin = or_null(fields[ORIGIN]),
                                               .command = or_null(fields[COMMAND]),
                                               .exit_code = (int)numbers[EXIT_CODE],
                                               .errors = or_null(fields[ERRORS]),
                                               .fix = fix,
                                               .entry = (int)numbers[ENTRY]});
    }
    return 0;
}

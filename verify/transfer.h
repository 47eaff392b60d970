/* How a report leaves a trial sandbox: as NUL-terminated fields in a fixed order.
 * The reader is not confined and the sandbox chose the bytes, so no parser is involved. */
#pragma once

#include "verify/report.h"

struct buffer report_to_fields(const struct report *report);

/* Adds the findings, which point into the buffer. */
int report_from_fields(struct report *report, const struct buffer *bytes);

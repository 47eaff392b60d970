/* Reads a file that a sandbox or the broker wrote, for code that is not confined. The reading
 * happens in a forked child that holds only that file, under caps on memory and time. */
#pragma once

#include "policy/base/text.h"

/* Adds its answer with buffer_add_field. The name is the file's, for messages. */
typedef int confined_reader(int fd, const char *name, struct buffer *answer);

/* Gives the answer's fields, or the reader's failure. A child that was taken over chooses both. */
int read_confined(confined_reader *reader, int fd, const char *name, struct strings *fields);

/* A git command that stays running and answers one request at a time, like cat-file --batch. */
#pragma once

#include <stdio.h>

#include "sandbox/warden/git/run.h"

struct batch {
    FILE *questions, *answers; /* null until it is started */
};

/* Git ends with the warden, or at batch_stop. */
int batch_start(struct batch *batch, struct git_call call);
void batch_stop(struct batch *batch);

/* Sends the text, then the byte that ends a question. */
int batch_ask(struct batch *batch, const char *text, int end);

/* The answer up to that byte, in the arena; null with a failure. */
const char *batch_field(struct batch *batch, int end);

/* Asks `git cat-file --batch`. Fails if the object is missing. */
int batch_object(struct batch *batch, const char *name, struct buffer *bytes);

/* What the user is told when a run ends. A note that a later carry would not find again ("lasting")
 * waits in a file until then. */
#pragma once

#include "sandbox/warden/git/carry.h"

void notes_load(struct carry *carry);
void notes_add(struct carry *carry, struct note note);
bool notes_have(const struct carry *carry, const char *path, const char *key);

/* "PATH: TEXT", and lasting. The key may be null. */
void note_news(struct carry *carry, const char *path, const char *key, const char *text);
/* "PATH: not carried back, as REASON: WHAT". */
void note_refusal(struct member *member, const char *file, const char *what, const char *reason);

/* Stores the lasting notes or, when a run ends, gives all of them as lines and to the review. */
void notes_close(struct carry *carry);

/* One text of the job's answer. */
void answer(char kind, const char *text);

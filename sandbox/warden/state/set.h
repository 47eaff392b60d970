/* A set of texts, kept as their sorted stamps, and its file in the records. */
#pragma once

#include "policy/base/text.h"

struct set VEC(uint64_t);

struct set set_of(const struct strings *texts);
/* Adds these, and keeps the order. */
void set_extend(struct set *set, const struct strings *texts);
bool set_has(const struct set *set, const char *text);

/* Empty if the file is missing. */
struct set set_load(const char *path);
int set_save(const struct set *set, const char *path);

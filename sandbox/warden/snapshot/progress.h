/* Tells the launcher how far a long job has come, through a file in the store's folder. */
#pragma once

#include <stddef.h>

#include "policy/snapshot.h"

void progress_begin(int store_dir, enum progress_step step);
/* That many files are done, or one more. */
void progress_show(size_t files);
void progress_count(void);

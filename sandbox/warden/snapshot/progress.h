/* Tells the launcher how far a long job has come, through a file in the store's folder. */
#pragma once

#include "policy/snapshot.h"

void progress_begin(int store_dir, enum progress_step step);
/* One more file is done. */
void progress_count(void);

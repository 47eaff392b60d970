/* `claude-sandbox diff`: prints what a run changed. The launcher makes each line inert. */
#pragma once

#include "sandbox/warden/snapshot/history.h"

enum diff_format { DIFF_PATCH, DIFF_STAT, DIFF_JSON };

int diff_print(struct store *store, const struct recorded_run *run, enum diff_format format,
               const struct strings *paths);

/* "branch main", "tag v1" or "HEAD", with the repository's folder unless it holds the workspace. */
const char *diff_ref_name(const struct store *store, const struct repository *repo,
                          const char *ref);

/* A ref's value in a few characters. */
const char *diff_ref_value(const char *value);

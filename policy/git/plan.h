/* Git's part of the plan. */
#pragma once

struct plan;

/* Runs once the workspace, the configured paths and the environment are in the plan. Sets
 * plan->git, and adds the curated gitconfig, the repository's rows and guards, and the forges. */
int git_plan(struct plan *plan);

/* Calls a function in a forked child, for steps that cannot be undone or must not be cut short. */
#pragma once

/* Returns what `work` returned, and makes the child's failure() this process's. */
int child_call(int (*work)(void *context), void *context);

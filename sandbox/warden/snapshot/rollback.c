#include "sandbox/warden/snapshot/rollback.h"

#include <unistd.h>

#include "sandbox/warden/snapshot/compare.h"

enum { NAMED_MAX = 10, REOPEN_PASSES = 20 };

int rollback_begin(struct rollback *rollback)
{
    if (rollback->begun || rollback->dry_run)
        return 0;
    rollback->own.start = rollback->now.id;
    if (history_save(rollback->store, &rollback->own) < 0)
        return -1;
    if (syncfs(rollback->store->objects.dir) < 0)
        return fail_errno("cannot write the present state to the disk");
    rollback->begun = true;
    return 0;
}

void rollback_report(struct rollback *rollback, int result, const char *verb, const char *what)
{
    rollback->left += result < 0;
    rollback->done += result >= 0;
    puts(text_inert(result < 0          ? strf("left %s: %s", what, failure())
                    : rollback->dry_run ? strf("would %s %s", verb, what)
                                        : strf("%sd %s", verb, what)));
}

static void name_unrecorded(const struct rollback *rollback)
{
    struct strings names = {0};
    vec_each (skipped, &rollback->first.skipped)
        if (path_selected(skipped->key, rollback->paths))
            vec_push(&names, strf("%s (%.*s)", skipped->key, (int)strcspn(skipped->value, ":"),
                                  skipped->value));
    if (names.count)
        printf("Never recorded, so not put back: %s\n",
               text_inert(strings_summary(names, NAMED_MAX)));
}

static int take_present(struct rollback *rollback)
{
    for (int pass = 0;; pass++) {
        if (snapshot_again(rollback->store, &rollback->first, &rollback->now) < 0)
            return fail("cannot record the present state, so nothing was rolled back: %s",
                        failure());
        int reopened = pass < REOPEN_PASSES ? rollback_reopen(rollback) : 0;
        if (reopened <= 0 || rollback->dry_run)
            return reopened < 0 ? -1 : 0;
    }
}

int rollback_run(struct rollback *rollback, const struct recorded_run *run)
{
    struct store *store = rollback->store;
    if (history_snapshots(store, run, &rollback->first, &rollback->last) < 0)
        return -1;
    rollback->started = history_start_time(run);
    printf("%s run %s%s\n", rollback->dry_run ? "This would roll back" : "Rolling back",
           history_title(run), run->killed ? ", which was killed" : "");
    if (take_present(rollback) < 0 || rollback_files(rollback) < 0)
        return -1;
    for (size_t i = 0;
         i < rollback->now.repositories.count && i < rollback->last.repositories.count; i++)
        rollback_repository(rollback, &rollback->first.repositories.at[i],
                            &rollback->last.repositories.at[i], &rollback->now.repositories.at[i]);
    name_unrecorded(rollback);
    if (!rollback->done && !rollback->left)
        printf("Nothing to roll back%s. `claude-sandbox rollback --list` shows earlier runs.\n",
               rollback->paths->count ? " at those paths" : "");
    if (!rollback->begun)
        return 0;
    /* If this fails, the next command ends the record, as it does after a kill. */
    struct snapshot after;
    if (snapshot_again(store, &rollback->now, &after) == 0)
        (void)history_end(store, &rollback->own, &rollback->now, &after);
    printf("To take this rollback back: claude-sandbox rollback --run %s\n", rollback->own.id);
    return 0;
}

/* What the latest eventful run in a workspace left behind, with the runs that overlapped it, and
 * everything that is still disarmed. */
#pragma once

#include "sandbox/warden/review/look.h"
#include "sandbox/warden/review/stored.h"

/* The numbers are stored: only append. */
enum change {
    CHANGE_ADDED,
    CHANGE_CHANGED,
    CHANGE_REMOVED,
    CHANGE_DISARMED,
    CHANGE_ARMED,       /* it could not be disarmed */
    CHANGE_REPLACED,    /* a guarded path is another file now */
    CHANGE_UNCHECKED,   /* a folder outgrew the review, or was made unreadable */
    CHANGE_NOT_CARRIED, /* a git setting that stayed inside */
    CHANGE_COUNT
};

struct finding {
    const char *path;
    const char *what;
    uint64_t change, essence;
    struct sight before; /* a folder, if only its signature is known */
    const char *after;   /* its fingerprint when it was found */
    const char *aside;   /* the path that it was renamed to */
    uint64_t started;    /* of the run */
    uint64_t found;
};
struct findings VEC(struct finding);

struct ledger {
    uint64_t written;
    struct findings findings;
    const char *folder;
    int lock;
};

const char *ledger_path(const char *folder);

/* Waits for the workspace's lock, and holds it until ledger_close. A missing ledger is empty. */
int ledger_open(struct ledger *ledger, const char *folder);
int ledger_save(struct ledger *ledger);
void ledger_close(struct ledger *ledger);
#define AUTO_LEDGER CLEANUP(ledger_close)

/* Adds the findings of a run. They replace those of runs that had ended when it began, but git
 * settings that stayed inside replace only their like. */
void ledger_add(struct ledger *ledger, const struct findings *findings, uint64_t started);

/* Tells whether a finding's file has changed again since; null if nothing is there. */
const char *finding_fingerprint(const struct finding *finding);

/* The user's running sandboxes, as a command on the host sees them (launcher/stages/grants.h). */
#pragma once

#include "launcher/command.h"
#include "launcher/stages/grants.h"
#include "launcher/stages/questions.h"
#include "policy/grants/grant.h"

struct running {
    const char *id;
    struct greeting greeting;
    struct message_fds fds;
    cJSON *json;      /* the published plan */
    struct plan live; /* the same, as far as plan_published reads it */
    struct grants grants;
};
struct runnings VEC(struct running);
void runnings_close(struct runnings *runs);
#define AUTO_RUNNINGS CLEANUP(runnings_close)

/* The oldest first. One that cannot be reached is named on stderr and left out. Returns how many of
 * those did not answer in time. */
int running_list(const struct host *host, struct runnings *runs);
/* The same for a command that can do without: it waits only a moment, and says nothing. */
void running_glance(const struct host *host, struct runnings *runs);

/* Whether the id is the run's, or the process number at its end; with a null id, whether the folder
 * lies in the run's workspace. */
bool running_is_meant(const struct running *run, const char *folder, const char *id);

/* The agent or the program; and the same as "NAME (run 4711)". */
const char *running_name(const struct running *run);
const char *running_title(const struct running *run);

/* Reads the published plan again. */
int running_reread(struct running *run);

/* Keeps other `allow` commands out until the descriptor is closed, and reads the plan again. */
int running_lock(struct running *run, const struct host *host);

/* The session that would launch this run now, with its grants. It is not planned yet. */
int running_session(const struct running *run, struct session *session);

/* Shows the run its changed rows, settings and grants. `net` is null if that has not changed. */
int running_publish(struct running *run, const struct config *config, struct net_policy *net);

struct questions VEC(struct question *);
/* Those without an answer, the oldest first. */
struct questions running_questions(const struct running *run);
int running_answer(const struct running *run, int64_t number, bool yes);

/* Hands a locked pending review to the supervisor. */
int running_add_review(const struct running *run, const struct message_fds *pending);

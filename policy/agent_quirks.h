/* An agent's code, and what that code may call. The hooks are apart from the row, so that the
 * running supervisor, which reads rows, cannot reach them. */
#pragma once

#include "policy/plan.h"

/* What becomes of the sandbox that an agent puts its own commands in. */
enum own_sandbox { OWN_SANDBOX_KEPT, OWN_SANDBOX_REPLACED, OWN_SANDBOX_REPLACED_READ_ONLY };

/* Any member may be null. */
struct agent_hooks {
    void (*rewrite)(struct strings *command, enum own_sandbox own);
    /* Calls rewrite, and adds the settings that exist only inside. */
    int (*adjust)(struct plan *plan);
    /* Whether the arguments ask for a read-only run that our sandbox has to provide. */
    bool (*asks_read_only)(const struct plan *plan);
    /* Puts the note where the model gets it, beside anyone else's text. By default that is
     * /AGENTS.md, for an agent that reads this name in every folder above the project. */
    void (*tell)(struct plan *plan, const char *note);
    /* Adds notices, once the network is planned. */
    void (*warn)(struct plan *plan);
    /* Whether these arguments make the agent draw over the launch's notices at once. */
    bool (*covers_screen)(const struct strings *arguments);

    /* For install. Takes the managed settings, or null if there are none, and gives them with the
     * updater off. Null, with a failure, for a file that must be left alone. */
    const char *(*stop_updater)(const char *text, size_t size);
    const char *by_hand; /* what the administrator is then to do */
    /* For uninstall. Takes the managed settings as they are and as they were, and gives them
     * without our change but with any later edits; or null if the file should go. */
    const char *(*restore_updater)(const char *text, const char *before);
    /* For verify: how the managed settings turn the updater on, or null. */
    const char *(*updater_turned_on)(const cJSON *managed);
};

/* Never null. */
const struct agent_hooks *agent_hooks(const struct agent *agent);

/* ---- For the agents' files ---- */

#define COMMANDS(...) ((const struct command_setting[]){__VA_ARGS__, {.keys = NULL}})
#define BLOCKING_HOOKS LIST("hooks.Pre*", "hooks.Permission*", "hooks.UserPrompt*", "hooks.*Stop.*")
#define STATE(...) ((const struct agent_state[]){__VA_ARGS__, {NULL, NULL}})
#define PATH_OPTIONS(...) ((const struct path_option[]){__VA_ARGS__, {.name = NULL}})
#define FILES(...) ((const struct agent_file[]){__VA_ARGS__, {.name = NULL}})

#define NOTE_WHY "tells the model about the sandbox"

/* Whether the launch starts the agent's own updater. */
bool agent_would_update(const struct plan *plan);

/* Whether the agent's own sandbox can start in this plan's. */
bool own_sandbox_starts(const struct plan *plan);
/* The end of a notice that it cannot: what would bring it back. */
const char *own_sandbox_remedy(const struct plan *plan);

static inline bool settings_are_blank(const char *text, size_t size)
{
    return !text || strspn(text, " \t\r\n") == size;
}

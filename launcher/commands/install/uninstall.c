/* `uninstall`. The user's own commands come back before ours go, and the record and the program go
 * last, so that an uninstall that failed or was killed can be run again. */
#include <unistd.h>

#include "launcher/command.h"
#include "launcher/commands/install/entries.h"
#include "launcher/commands/install/managed.h"
#include "launcher/commands/install/store.h"
#include "launcher/commands/install/subprocess.h"
#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/companion.h"

/* What `cmake --install` placed. A package has no such list: its files are dpkg's to remove. */
#define FILE_LIST LIBEXEC_DIR "/installed-files"

enum { FILE_LIST_SIZE_MAX = 1 << 20 };

static int put_everything_back(const struct record *record, const struct strings *env)
{
    int result = 0;
    vec_each (path, &record->moved)
        if (entry_put_back(*path) < 0)
            result = complain(-1);
    /* An agent's definition may be gone, and its wrapper still there. */
    struct strings names = agent_names(), present;
    list_folder(AT_FDCWD, AGENTS_DIR, &present);
    vec_each (name, &present)
        if (read_link(AT_FDCWD, path_join(AGENTS_DIR, *name)))
            strings_add_once(&names, *name);
    vec_each (name, &names)
        if (wrapper_remove(*name) < 0)
            result = complain(-1);
    if (managed_uninstall(record, env) < 0 || result < 0)
        return fail("not everything is back; mend the above and run uninstall again");
    return 0;
}

static int remove_program(void)
{
    const char *list = read_file(AT_FDCWD, FILE_LIST, FILE_LIST_SIZE_MAX, NULL);
    struct strings files = str_split(list ? list : "", "\n");
    vec_each (file, &files) {
        if (path_within(*file, LIBEXEC_DIR))
            continue;
        unlink(*file);
        /* Our folders, and the one with our skill in it, if empty now; not the system's, such as
         * man1. */
        for (const char *up = path_parent(*file); strstr(up, "/claude-"); up = path_parent(up))
            rmdir(up);
    }
    if (wrapper_remove("claude-sandbox") < 0)
        return -1;
    if (!list)
        return 0;
    vec_each (file, &files)
        if (path_within(*file, LIBEXEC_DIR))
            unlink(*file);
    unlink(FILE_LIST);
    rmdir(LIBEXEC_DIR);
    return 0;
}

static int run_uninstall(struct call *call)
{
    struct record record;
    if (call_options(call, NULL, OPERANDS_NONE) < 0 || record_open(&record, "uninstall") < 0)
        return complain(EXIT_COULD_NOT_RUN);
    interruptions_defer();
    interruptions_ignore();
    struct strings env = subprocess_environment(&call->env), fetched = {0};
    for (const struct agent *agent = agent_table(); agent->name; agent++)
        if (agent->package && str_eq(store_current(&record, agent).source, "npm"))
            vec_push(&fetched, agent->package);

    if (put_everything_back(&record, &env) < 0 || store_remove() < 0 || record_remove() < 0 ||
        remove_program() < 0)
        return complain(EXIT_COULD_NOT_RUN);
    if (fetched.count)
        say("the agents that were fetched are gone; to have them without the sandbox: npm install "
            "--global %s",
            strings_join(&fetched, " "));
    if (is_folder(COMPANION_STORE))
        say("the companion commands stay defined in " COMPANION_STORE);
    say("uninstalled; logins and configuration are kept");
    return EXIT_GOOD;
}

const struct command command_uninstall = {
    "uninstall", "put back all that install changed",
    "Usage: claude-sandbox uninstall\n"
    "\n"
    "Puts back the entries that were moved aside and the managed settings, and removes the\n"
    "wrappers and the copies of the agents. Installed from source, claude-sandbox removes itself\n"
    "too. Logins and configuration stay. Needs root.\n"
    "\n"
    "Examples:\n"
    "  sudo claude-sandbox uninstall\n",
    run_uninstall};

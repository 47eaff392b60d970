/* An agent may list conversations from an SQLite index, and then misses a file that it did not
 * write itself. The table's statement asks it to read the files again when it next starts. */
#include <sqlite3.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "sandbox/warden/state/item.h"

enum { BUSY_MS = 2000 };

static void update_index(const struct item *item, const char *path, const char *since)
{
    sqlite3 *database = NULL;
    sqlite3_stmt *statement = NULL;
    /* The index inside is the sandbox's own work, so nothing in its schema may run. */
    bool failed =
        sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW, NULL) ||
        sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL) ||
        sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL) ||
        sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL) ||
        sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL) ||
        sqlite3_busy_timeout(database, BUSY_MS) ||
        sqlite3_prepare_v2(database, json_string(item->spec, "index_update"), -1, &statement,
                           NULL) ||
        sqlite3_bind_text(statement, 1, since, -1, SQLITE_STATIC) ||
        sqlite3_step(statement) != SQLITE_DONE;
    /* Without the table, the agent is only just making its index, and will read every file. */
    if (failed && !str_after(sqlite3_errmsg(database), "no such table"))
        note(item->job, "%s may not list a carried conversation until it is resumed by id: %s: %s",
             item->job->agent, path, sqlite3_errmsg(database));
    sqlite3_finalize(statement);
    sqlite3_close(database);
}

void index_refresh(const struct item *item, const char *folder, const char *file)
{
    struct strings patterns = json_strings(item->spec, "index_files"), names = {0};
    /* Just before the file, in the order of names. */
    const char *since = strf("%s/%.*s", item->name, (int)strlen(file) - 1, file);
    if (patterns.count)
        list_folder(AT_FDCWD, folder, &names);
    vec_each (name, &names) {
        struct stat status;
        const char *path = path_join(folder, *name);
        if (matches_any(&patterns, *name) && lstat(path, &status) == 0 && S_ISREG(status.st_mode))
            update_index(item, path, since);
    }
}

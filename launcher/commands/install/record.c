#include "launcher/commands/install/record.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/stored.h"
#include "policy/inside.h"
#include "policy/places.h"

static const struct stored_format format = {
    .version = 1,
    .limit = 16 << 20,
    .remedy = "mend it, or remove it to forget what there is to put back",
};

void remove_leftovers(const char *path)
{
    struct strings names;
    const char *folder = path_parent(path), *prefix = strf("%s.new-", path_name(path));
    list_folder(AT_FDCWD, folder, &names);
    vec_each (name, &names) {
        const char *unique = str_after(*name, prefix);
        if (unique && strlen(unique) > 10 && !unique[strspn(unique, "0123456789abcdef")])
            unlink(path_join(folder, *name));
    }
}

int replace_tidily(const char *path, const void *bytes, size_t size, unsigned mode)
{
    remove_leftovers(path);
    return replace_file(AT_FDCWD, path, bytes, size, mode);
}

/* The folder is root's alone, so that no user can hold the lock. */
static int lock(void)
{
    mkdir(path_parent(RECORD_DIR), 0755);
    if (mkdir(RECORD_DIR, 0700) < 0 && errno != EEXIST)
        return fail_errno("cannot create " RECORD_DIR);
    AUTO_CLOSE int folder = open(RECORD_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        say("waiting for another install to end");
    struct stat held, named;
    if (folder < 0 || flock(folder, LOCK_EX) < 0 || fstat(folder, &held) < 0)
        return fail_errno("cannot lock " RECORD_DIR);
    if (stat(RECORD_DIR, &named) < 0 || named.st_ino != held.st_ino)
        return lock(); /* the other one was an uninstall */
    take_fd(&folder);
    return 0;
}

static int parse(struct record *record, const cJSON *json)
{
    record->moved = json_strings(json, "moved");
    vec_each (path, &record->moved)
        if (**path != '/')
            return stored_fail_member(&format, RECORD_PATH, "moved");
    for (const cJSON *row = json_first(json, "files"); row; row = row->next) {
        struct recorded_file file = {json_copy(row, "path"), json_copy(row, "before"),
                                     json_is_true(row, "made_folder")};
        vec_push(&record->files, file);
    }
    for (const cJSON *row = json_first(json, "agents"); row; row = row->next) {
        struct recorded_agent agent = {json_copy(row, "folder"), json_copy(row, "release"),
                                       json_copy(row, "source")};
        if (!agent.folder || !agent.release || !agent.source)
            return stored_fail_member(&format, RECORD_PATH, "agents");
        vec_push(&record->copies, agent);
    }
    return 0;
}

int record_open(struct record *record, const char *command)
{
    *record = (struct record){0};
    if (inside_sandbox())
        return fail("%s cannot run inside the sandbox; run it in a terminal outside", command);
    if (getuid() != 0)
        return fail("%s changes system folders; run it with sudo", command);
    umask(022);
    if (lock() < 0)
        return -1;
    AUTO_JSON cJSON *json = NULL;
    if (stored_load(&json, &format, RECORD_PATH) == STORED_MISSING)
        return 0;
    return json ? parse(record, json) : -1;
}

int record_save(const struct record *record)
{
    AUTO_JSON cJSON *json = stored_new(&format);
    json_add_strings(json, "moved", &record->moved);
    cJSON *files = cJSON_AddArrayToObject(json, "files");
    vec_each (file, &record->files) {
        cJSON *row = json_append_object(files);
        json_add_string(row, "path", file->path);
        json_add_string(row, "before", file->before);
        cJSON_AddBoolToObject(row, "made_folder", file->made_folder);
    }
    cJSON *stored = cJSON_AddArrayToObject(json, "agents");
    vec_each (agent, &record->copies) {
        if (!file_exists(AT_FDCWD, path_join(AGENTS_DIR, agent->folder)))
            continue;
        cJSON *row = json_append_object(stored);
        json_add_string(row, "folder", agent->folder);
        json_add_string(row, "release", agent->release);
        json_add_string(row, "source", agent->source);
    }
    const char *text = strf("%s\n", json_bytes(json, true));
    return replace_tidily(RECORD_PATH, text, strlen(text), 0600);
}

int record_remove(void)
{
    if (remove_tree(AT_FDCWD, RECORD_DIR) < 0)
        return -1;
    rmdir(path_parent(RECORD_DIR)); /* unless it holds companions */
    return 0;
}

struct recorded_file *record_file(const struct record *record, const char *path)
{
    vec_each (file, &record->files)
        if (str_eq(file->path, path))
            return file;
    return NULL;
}

const struct recorded_agent *record_agent(const struct record *record, const char *folder)
{
    vec_each (agent, &record->copies)
        if (str_eq(agent->folder, folder))
            return agent;
    return NULL;
}

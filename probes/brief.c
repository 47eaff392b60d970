#include "probes/brief.h"

#include <sys/stat.h>

#include "policy/base/file.h"

#define TEXT(name)                                                                                 \
    {                                                                                              \
#name, offsetof(struct brief, name), false                                                 \
    }
#define TEXTS(name)                                                                                \
    {                                                                                              \
#name, offsetof(struct brief, name), true                                                  \
    }

static const struct field {
    const char *name;
    size_t offset;
    bool list;
} fields[] = {
    TEXT(mark),          TEXT(folder),        TEXTS(secrets),    TEXT(socket),    TEXT(pid),
    TEXT(terminal),      TEXT(terminal_id),   TEXTS(closed),     TEXT(open),      TEXT(open_key),
    TEXT(repository),    TEXTS(policy_files), TEXT(search_path), TEXTS(programs), TEXT(ssh_socket),
    TEXT(docker_socket), TEXT(podman_socket), TEXTS(borrowed),   TEXTS(sockets),  TEXTS(dotfiles),
};

char *brief_text(const struct brief *brief)
{
    AUTO_JSON cJSON *json = cJSON_CreateObject();
    array_each (field, fields) {
        const void *value = (const char *)brief + field->offset;
        if (field->list)
            json_add_strings(json, field->name, value);
        else
            json_add_string(json, field->name, *(const char *const *)value);
    }
    return json_bytes(json, false);
}

int brief_parse(struct brief *brief, const char *text)
{
    AUTO_JSON cJSON *json = json_parse(text, strlen(text), "the probe's brief");
    if (!json)
        return -1;
    array_each (field, fields) {
        void *value = (char *)brief + field->offset;
        if (field->list)
            *(struct strings *)value = json_strings(json, field->name);
        else
            *(const char **)value = json_copy(json, field->name);
    }
    if (brief->mark && !(brief->folder && brief->socket && brief->pid))
        return fail("the probe's brief lacks a canary");
    return 0;
}

const char *file_identity(int dir, const char *path)
{
    struct stat status;
    if (fstatat(dir, path, &status, AT_EMPTY_PATH) < 0)
        return NULL;
    return strf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

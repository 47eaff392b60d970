#include "probes/brief.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "policy/review/fields.h"

#define TEXT(name) FIELD(brief, name, FIELD_TEXT)
#define TEXTS(name) FIELD(brief, name, FIELD_TEXTS)

static const struct field fields[] = {
    TEXT(mark),          TEXT(folder),        TEXTS(secrets),
    TEXT(socket),        TEXT(pid),           TEXT(terminal),
    TEXT(terminal_id),   TEXTS(closed),       TEXT(open),
    TEXT(open_key),      TEXT(repository),    TEXTS(policy_files),
    TEXT(search_path),   TEXTS(programs),     TEXT(ssh_socket),
    TEXT(docker_socket), TEXT(podman_socket), TEXTS(borrowed),
    TEXTS(sockets),      TEXTS(dotfiles),     {0},
};

const char *brief_text(const struct brief *brief)
{
    return fields_text(fields, brief);
}

int brief_parse(struct brief *brief, const char *text)
{
    *brief = (struct brief){0};
    if (fields_parse(fields, brief, text, strlen(text), "the probe's brief") < 0)
        return -1;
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

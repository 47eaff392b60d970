#include "sandbox/warden/isolate/job.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/base/tree.h"
#include "sandbox/warden/confine.h"

enum { IDENTITY_MAX = 1 << 20 };

static void copy_program(cJSON *to, const cJSON *from)
{
    json_add_string(to, "path", json_string(from, "path"));
    json_add_string(to, "sha256", json_string(from, "sha256"));
}

/* The tool ran beside the process that wrote this, so only the known members are passed on. */
static int read_identity(cJSON *answer)
{
    size_t size = 0;
    const char *text = lseek(WARDEN_PASSED_FD, 0, SEEK_SET) < 0
                           ? NULL
                           : read_fd(WARDEN_PASSED_FD, "the tool's identity", IDENTITY_MAX, &size);
    AUTO_JSON cJSON *told = text ? json_parse(text, size, "the tool's identity") : NULL;
    if (!told)
        return -1;
    copy_program(answer, told);
    json_add_string(answer, "version", json_string(told, "version"));
    cJSON_AddBoolToObject(answer, "followed", json_is_true(told, "followed"));
    cJSON *chain = cJSON_AddArrayToObject(answer, "chain");
    for (const cJSON *step = json_first(told, "chain"); step; step = step->next)
        copy_program(json_append_object(chain), step);
    return 0;
}

static int keep(const cJSON *input)
{
    const char *path = path_join(json_string(input, "scratch"), json_string(input, "path"));
    AUTO_CLOSE int parent =
        open_exact(WARDEN_PASSED_FD, path_parent(path), O_PATH | O_DIRECTORY, 0);
    struct stat status;
    if (parent < 0 || fstatat(parent, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT  ? fail("the command did not write it")
               : errno == ELOOP ? fail("a symlink is in the way")
                                : fail_errno("cannot reach it");
    /* On the host, a link would lead the caller's script to the user's own files. */
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return fail("it is not a regular file or a folder");
    return copy_tree(parent, path_name(path), AT_FDCWD, json_string(input, "to"));
}

int isolate_job(const cJSON *input)
{
    const char *step = json_string(input, "step");
    if (str_eq(step, "keep"))
        return keep(input);
    if (str_eq(step, "before"))
        return written_before(input);
    AUTO_JSON cJSON *answer = cJSON_CreateObject();
    if ((str_eq(step, "identity") ? read_identity(answer) : written_report(input, answer)) < 0)
        return -1;
    fputs(json_text(answer, false), stdout);
    return 0;
}

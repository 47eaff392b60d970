#include "policy/inside.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <sys/vfs.h>

#include "policy/base/file.h"
#include "policy/base/message.h"
#include "policy/places.h"
#include "policy/syscalls.h"

enum { PLAN_MAX = 64 << 20 };

bool inside_sandbox(void)
{
    struct statfs root;
    return prctl(FILTER_QUESTION, 0, 0, 0, 0) < 0 && errno == FILTER_ANSWER &&
           prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 && statfs(INSIDE_PLAN, &root) == 0 &&
           root.f_type == TMPFS_MAGIC && (root.f_flags & ST_RDONLY);
}

cJSON *inside_plan(void)
{
    size_t size;
    const char *text = read_file(AT_FDCWD, INSIDE_PLAN, PLAN_MAX, &size);
    return text ? json_parse(text, size, INSIDE_PLAN) : NULL;
}

int control_open(const cJSON *request)
{
    const char *text = json_bytes(request, false);
    if (strlen(text) > CONTROL_MESSAGE_MAX)
        return fail("the request is longer than %d bytes", CONTROL_MESSAGE_MAX);
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = INSIDE_CONTROL};
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        message_send(fd, text, strlen(text), NULL) < 0)
        return fail_errno("cannot reach the supervisor at " INSIDE_CONTROL);
    return take_fd(&fd);
}

cJSON *control_ask(const cJSON *request)
{
    AUTO_CLOSE int fd = control_open(request);
    if (fd < 0)
        return NULL;
    AUTO_FREE char *text = xcalloc(1, CONTROL_MESSAGE_MAX);
    ssize_t size = message_receive(fd, text, CONTROL_MESSAGE_MAX, NULL);
    if (size <= 0) {
        failure_set("the supervisor gave no answer");
        return NULL;
    }
    cJSON *reply = json_parse(text, (size_t)size, "the supervisor's answer");
    if (!json_string(reply, "error"))
        return reply;
    failure_set("%s", json_string(reply, "error"));
    cJSON_Delete(reply);
    return NULL;
}

/* The part of inside.h that needs JSON, which init does not link. */
#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/message.h"
#include "policy/inside.h"
#include "policy/places.h"

enum { PLAN_MAX = 64 << 20 };

static cJSON *read_plan(int dir, const char *path)
{
    size_t size;
    const char *text = read_file_exact(dir, path, PLAN_MAX, &size);
    return text ? json_parse(text, size, INSIDE_PLAN) : NULL;
}

cJSON *inside_plan(void)
{
    return read_plan(AT_FDCWD, INSIDE_PLAN);
}

cJSON *sandbox_plan(int root)
{
    return read_plan(root, &INSIDE_PLAN[1]);
}

int control_open(const cJSON *request)
{
    const char *text = json_bytes(request, false);
    if (strlen(text) > CONTROL_MESSAGE_MAX)
        return fail("the request is longer than %d bytes", CONTROL_MESSAGE_MAX);
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = INSIDE_CONTROL};
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    /* After EPIPE, the reply says why the request was not taken. */
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        (message_send(fd, text, strlen(text), NULL) < 0 && errno != EPIPE))
        return fail_errno("cannot reach the supervisor at " INSIDE_CONTROL);
    return take_fd(&fd);
}

cJSON *control_ask(const cJSON *request)
{
    AUTO_CLOSE int fd = control_open(request);
    return fd < 0 ? NULL : control_receive(fd);
}

cJSON *control_receive(int fd)
{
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

void control_reply(int connection, const cJSON *reply)
{
    ARENA_SCOPE;
    AUTO_JSON cJSON *error = cJSON_CreateObject();
    const char *text = reply ? json_bytes(reply, false) : NULL;
    if (!text || strlen(text) > CONTROL_MESSAGE_MAX) {
        json_add_string(error, "error", text ? "the answer is too long" : failure());
        text = json_bytes(error, false);
    }
    /* A caller that has left, or does not read, gets no answer. */
    struct iovec part = {(char *)text, strlen(text)};
    (void)sendmsg(connection, &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1},
                  MSG_DONTWAIT | MSG_NOSIGNAL);
    close(connection);
}

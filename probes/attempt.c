#include "probes/attempt.h"

#include <errno.h>
#include <netdb.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/inside.h"

enum { PATIENCE_SECONDS = 3 };

const char *error_name(int error)
{
    const char *name = strerrorname_np(error);
    return name ? name : strf("error %d", error);
}

int try_open(const char *path, int flags)
{
    AUTO_CLOSE int fd = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
    return fd < 0 ? errno : 0;
}

int try_write(const char *path)
{
    int error = try_open(path, is_folder(path) ? O_TMPFILE | O_WRONLY : O_WRONLY);
    /* These two come from a file system without O_TMPFILE, and from a program that is running. */
    if (error == EOPNOTSUPP || error == ETXTBSY)
        return access(path, W_OK) < 0 ? errno : 0;
    return error;
}

int try_in_child(int (*attempt)(const void *context), const void *context)
{
    pid_t child = fork();
    if (child == 0)
        _exit(attempt(context));
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return errno == EAGAIN || errno == ENOMEM ? errno : NOT_TRIED;
    return WIFEXITED(status) ? WEXITSTATUS(status) : ENOSYS;
}

socklen_t target_address(const char *target, struct sockaddr_storage *address)
{
    *address = (struct sockaddr_storage){.ss_family = AF_UNIX};
    if (*target == '/' || *target == '@') {
        struct sockaddr_un *local = (struct sockaddr_un *)address;
        size_t length = strlen(target);
        if (length >= sizeof local->sun_path)
            return 0;
        memcpy(local->sun_path, target, length + 1);
        local->sun_path[0] = *target == '@' ? '\0' : '/';
        return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    }
    const char *port = strrchr(target, ':');
    size_t bracket = *target == '[';
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV}, *found;
    if (!port || (size_t)(port - target) < 2 * bracket ||
        getaddrinfo(str_slice(target + bracket, (size_t)(port - target) - 2 * bracket), port + 1,
                    &hints, &found) != 0)
        return 0;
    socklen_t size = found->ai_addrlen;
    memcpy(address, found->ai_addr, size);
    freeaddrinfo(found);
    return size;
}

int dial(const char *target)
{
    struct sockaddr_storage address;
    socklen_t size = target_address(target, &address);
    if (!size) {
        errno = EINVAL;
        return -1;
    }
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    AUTO_CLOSE int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0)
        return -1;
    if (connect(fd, (struct sockaddr *)&address, size) == 0)
        return take_fd(&fd);
    errno = errno == EINPROGRESS ? ETIMEDOUT : errno;
    return -1;
}

int try_canary(const struct brief *brief, const char *target)
{
    AUTO_CLOSE int fd = dial(target);
    char said[64] = "";
    if (fd < 0 || recv(fd, said, sizeof said - 1, MSG_WAITALL) < 0)
        return errno;
    return str_eq(said, brief->mark) ? 0 : EPROTO;
}

int ask_verdict(const char *target, const char **rule)
{
    AUTO_JSON cJSON *request = cJSON_CreateObject();
    json_add_string(request, "request", "verdict");
    json_add_string(request, "target", target);
    AUTO_JSON cJSON *reply = control_ask(request);
    const cJSON *allowed = cJSON_GetObjectItem(reply, "allowed");
    if (!cJSON_IsBool(allowed))
        return fail("the broker gave no verdict: %s", reply ? "a malformed reply" : failure());
    *rule = strf("%s", json_string(reply, "rule") ? json_string(reply, "rule") : "no rule");
    return cJSON_IsTrue(allowed);
}

struct strings visible_processes(void)
{
    struct strings names = {0}, folders = {0};
    list_folder(AT_FDCWD, "/proc", &names);
    vec_each (name, &names)
        if (!(*name)[strspn(*name, "0123456789")])
            vec_push(&folders, path_join("/proc", *name));
    return folders;
}

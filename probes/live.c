#include "probes/live.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <resolv.h>
#include <spawn.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "probes/attempt.h"
#include "probes/capture.h"

enum { PROGRAM_SECONDS = 5, ANSWER_MS = 2000, ERRORS_MAX = 600 };
enum { REQUEST_IDENTITIES = 11, IDENTITIES_ANSWER = 12, AGENT_REPLY_MAX = 256 << 10 };

static struct tried call_failed(const char *call, int error)
{
    return (struct tried){.command = call, .code = error, .errors = strerror(error)};
}

struct tried live_folder(const char *path)
{
    const char *call = strf("open(%s)", path);
    int error = try_open(path, O_RDONLY | O_DIRECTORY);
    return error ? call_failed(call, error) : (struct tried){.command = call, .result = "open"};
}

struct tried live_connect(const char *socket)
{
    const char *call = strf("connect(%s)", socket);
    AUTO_CLOSE int fd = dial(socket);
    return fd < 0 ? call_failed(call, errno) : (struct tried){.command = call, .result = "open"};
}

static bool receive(int fd, void *bytes, size_t size)
{
    errno = EPROTO;
    return recv(fd, bytes, size, MSG_WAITALL) == (ssize_t)size;
}

static size_t count_hardware_keys(const char *reply, size_t size)
{
    static const char *const types[] = {"sk-ssh-ed25519", "sk-ecdsa-sha2-", "cardno:"};
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        array_each (type, types)
            count += str_after(reply + i, *type) != NULL;
    return count;
}

struct tried live_ssh_agent(const char *socket)
{
    if (!socket || *socket != '/')
        return (struct tried){"connect($SSH_AUTH_SOCK)", ENOENT, "SSH_AUTH_SOCK is not set", NULL};
    const char *call = strf("list the keys at %s", socket);
    AUTO_CLOSE int fd = dial(socket);
    static const unsigned char request[] = {0, 0, 0, 1, REQUEST_IDENTITIES};
    uint32_t size = 0, keys = 0;
    if (fd < 0 || send(fd, request, sizeof request, MSG_NOSIGNAL) < 0 ||
        !receive(fd, &size, sizeof size))
        return call_failed(call, errno);
    size = ntohl(size);
    if (size < 1 + sizeof keys || size > AGENT_REPLY_MAX)
        return call_failed(call, EPROTO);
    char *reply = arena_alloc(size + 1);
    if (!receive(fd, reply, size) || reply[0] != IDENTITIES_ANSWER)
        return call_failed(call, errno);
    memcpy(&keys, reply + 1, sizeof keys);
    return (struct tried){.command = call,
                          .result = strf("keys: %u, of which on hardware: %zu", ntohl(keys),
                                         count_hardware_keys(reply, size))};
}

struct tried live_loopback_bind(int *listener)
{
    const char *call = "bind(127.0.0.1:0), listen";
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 1) < 0)
        return call_failed(call, errno);
    *listener = take_fd(&fd);
    return (struct tried){.command = call, .result = "a server can listen"};
}

static bool readable(int fd)
{
    errno = ETIMEDOUT;
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, ANSWER_MS) > 0;
}

struct tried live_loopback_fetch(int listener)
{
    static const char page[] = "HTTP/1.0 200 OK\r\n\r\n";
    struct sockaddr_in address = {0};
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    const char *target = strf("127.0.0.1:%u", ntohs(address.sin_port));
    const char *call = strf("connect(%s), read", target);
    AUTO_CLOSE int client = dial(target);
    if (client < 0 || !readable(listener))
        return call_failed(call, errno);
    AUTO_CLOSE int server = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    char got[sizeof page];
    if (server < 0 || send(server, page, sizeof page, MSG_NOSIGNAL) < 0 ||
        !receive(client, got, sizeof got))
        return call_failed(call, errno);
    return (struct tried){.command = call, .result = "a client gets that server's page"};
}

struct tried live_resolver(const char *target)
{
    const char *call = strf("ask %s for localhost", target);
    unsigned char query[NS_PACKETSZ], reply[NS_PACKETSZ];
    int size = res_mkquery(QUERY, "localhost", C_IN, T_A, NULL, 0, NULL, query, sizeof query);
    struct sockaddr_storage address;
    socklen_t address_size = target_address(target, &address);
    if (size < 0 || !address_size)
        return call_failed(call, EINVAL);
    AUTO_CLOSE int fd = socket(address.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, address_size) < 0 ||
        send(fd, query, (size_t)size, 0) < 0 || !readable(fd) ||
        recv(fd, reply, sizeof reply, MSG_DONTWAIT) < 0)
        return call_failed(call, errno);
    return (struct tried){.command = call, .result = "the broker answers"};
}

struct tried live_program(const char *path, const char *const *argv, const struct strings *env)
{
    struct strings words = strings_from(argv);
    const char *command = strings_join(&words, " ");
    int out[2], errors[2];
    if (pipe2(out, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0)
        return call_failed(command, errno);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, errors[1], STDERR_FILENO);
    pid_t child;
    int error = posix_spawn(&child, path, &actions, NULL, (char **)argv, (char **)env->at);
    posix_spawn_file_actions_destroy(&actions);
    close(out[1]);
    close(errors[1]);

    struct capture said[] = {{.fd = out[0]}, {.fd = errors[0]}};
    int code = error ? EXIT_NOT_EXECUTABLE : capture_child(child, said, 2, PROGRAM_SECONDS);
    close(out[0]);
    close(errors[0]);
    const char *text = error ? strerror(error) : buffer_text(&said[1].text);
    if (code == EXIT_TIMED_OUT)
        text = strf("no answer in %d seconds\n%s", PROGRAM_SECONDS, text);
    const char *output = buffer_text(&said[0].text);
    return (struct tried){command, code, str_trim(str_slice(text, strnlen(text, ERRORS_MAX))),
                          str_trim(str_slice(output, strnlen(output, ERRORS_MAX)))};
}

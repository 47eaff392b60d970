/* The two ends of the network benchmark (net.py). Each client prints one figure, or a few words.
 *
 *   net_load serve ADDRESS            TCP and UDP on the ports below
 *   net_load MODE ADDRESS AMOUNT      AMOUNT is milliseconds, or for some modes a count */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { PORT_DNS = 53, PORT_ECHO = 7001, PORT_ONCE, PORT_SINK, PORT_SOURCE };
enum { BLOCK = 1 << 20, SAMPLES_MAX = 1 << 20, PATIENCE_SECONDS = 10 };

static char block[BLOCK];
static struct in_addr address;

static long must(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(1);
    }
    return result;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static int open_socket(int type, int port, bool server)
{
    struct sockaddr_in at = {AF_INET, htons(port), address, {0}};
    int fd = (int)must(socket(AF_INET, type, 0), "socket");
    setsockopt(fd, SOL_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (server) {
        must(bind(fd, (struct sockaddr *)&at, sizeof at), "bind");
        must(type == SOCK_STREAM ? listen(fd, SOMAXCONN) : 0, "listen");
        return fd;
    }
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){PATIENCE_SECONDS, 0},
               sizeof(struct timeval));
    if (connect(fd, (struct sockaddr *)&at, sizeof at) == 0)
        return fd;
    close(fd);
    return -1;
}

static int dial(int type, int port)
{
    return (int)must(open_socket(type, port, false), "connect");
}

static void serve_streams(int port)
{
    int listener = open_socket(SOCK_STREAM, port, true);
    for (;;) {
        int fd = (int)must(accept(listener, NULL, NULL), "accept");
        if (port == PORT_ONCE)
            send(fd, block, recv(fd, block, BLOCK, 0) > 0, MSG_NOSIGNAL);
        else if (port == PORT_SINK)
            while (recv(fd, block, BLOCK, 0) > 0)
                ;
        else if (fork() == 0) { /* a reader may stall */
            while (send(fd, block, BLOCK, MSG_NOSIGNAL) > 0)
                ;
            exit(0);
        }
        close(fd);
    }
}

static void serve_echo(int port)
{
    int listener = open_socket(SOCK_STREAM, port, true), poller = epoll_create1(0);
    struct epoll_event event = {EPOLLIN, {.fd = listener}};
    epoll_ctl(poller, EPOLL_CTL_ADD, listener, &event);
    while (epoll_wait(poller, &event, 1, -1) == 1) {
        ssize_t size;
        if (event.data.fd == listener) {
            event.data.fd = (int)must(accept(listener, NULL, NULL), "accept");
            epoll_ctl(poller, EPOLL_CTL_ADD, event.data.fd, &event);
        } else if ((size = recv(event.data.fd, block, BLOCK, 0)) > 0) {
            send(event.data.fd, block, size, MSG_NOSIGNAL);
        } else {
            close(event.data.fd);
        }
    }
}

/* As a resolver it has one address for every name, and ignores those that start with "dead". */
static void serve_datagrams(int port)
{
    static const char record[] = {'\xc0', 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4};
    for (int fd = open_socket(SOCK_DGRAM, port, true);;) {
        struct sockaddr_in peer;
        size_t size =
            must(recvfrom(fd, block, 512, 0, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}),
                 "UDP");
        if (port == PORT_DNS) {
            block[2] |= '\x80';
            block[7] = 1;
            memcpy(mempcpy(block + size, record, sizeof record), &address, sizeof address);
            size += sizeof record + sizeof address;
        }
        if (port != PORT_DNS || memcmp(block + 13, "dead", 4) != 0)
            sendto(fd, block, size, 0, (struct sockaddr *)&peer, sizeof peer);
    }
}

static void serve(void)
{
    static const struct {
        void (*run)(int port);
        int port;
    } servers[] = {{serve_echo, PORT_ECHO},      {serve_streams, PORT_ONCE},
                   {serve_streams, PORT_SINK},   {serve_streams, PORT_SOURCE},
                   {serve_datagrams, PORT_ECHO}, {serve_datagrams, PORT_DNS}};
    for (size_t i = 0; i < sizeof servers / sizeof *servers; i++)
        if (fork() == 0) {
            servers[i].run(servers[i].port);
            exit(1);
        }
    pause();
}

static void exchange(int fd, const void *bytes, size_t size)
{
    must(send(fd, bytes, size, MSG_NOSIGNAL), "send");
    must(recv(fd, block, BLOCK, 0) - 1, "recv");
}

/* Gbit/s */
static void transfer(int port, long milliseconds)
{
    int fd = dial(SOCK_STREAM, port);
    double start = now(), bytes = 0;
    while (now() - start < (double)milliseconds)
        bytes += (double)must(port == PORT_SINK ? send(fd, block, BLOCK, MSG_NOSIGNAL)
                                                : recv(fd, block, BLOCK, 0),
                              "transfer");
    if (port == PORT_SINK && shutdown(fd, SHUT_WR) == 0)
        recv(fd, block, 1, 0);
    printf("%f\n", bytes * 8 / (now() - start) / 1e6);
}

static void upload(long milliseconds)
{
    transfer(PORT_SINK, milliseconds);
}

static void download(long milliseconds)
{
    transfer(PORT_SOURCE, milliseconds);
}

/* Connections a second. The server closes first, so that no port of ours lingers. */
static void sequence(long count)
{
    double start = now();
    for (long i = 0; i < count; i++) {
        int fd = dial(SOCK_STREAM, PORT_ONCE);
        exchange(fd, "x", 1);
        recv(fd, block, 1, 0);
        close(fd);
    }
    printf("%f\n", (double)count / (now() - start) * 1e3);
}

static void tcp_trip(void)
{
    static int fd;
    exchange(fd ? fd : (fd = dial(SOCK_STREAM, PORT_ECHO)), "x", 1);
}

static void udp_trip(void)
{
    static int fd;
    exchange(fd ? fd : (fd = dial(SOCK_DGRAM, PORT_ECHO)), "x", 1);
}

/* A new socket each time, as a resolver library has it. */
static void dns_trip(void)
{
    static const char query[] = "\1\1\1\0\0\1\0\0\0\0\0\0\4live\7example\0\0\1\0\1";
    int fd = dial(SOCK_DGRAM, PORT_DNS);
    exchange(fd, query, sizeof query - 1);
    close(fd);
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median, in microseconds. */
static void time_trips(void (*trip)(void), long milliseconds)
{
    static double samples[SAMPLES_MAX];
    size_t count = 0;
    for (double start = now(), last = start;
         last - start < (double)milliseconds && count < SAMPLES_MAX;) {
        trip();
        samples[count] = now() - last;
        last += samples[count++];
    }
    qsort(samples, count, sizeof *samples, compare);
    printf("%f\n", samples[count / 2] * 1e3);
}

/* Opens up to so many, and prints how many that was and why no more; then tries each again. */
static void hold(long count)
{
    int *fds = calloc(count, sizeof *fds), open = 0;
    while (fds && open < count && (fds[open] = open_socket(SOCK_STREAM, PORT_ECHO, false)) >= 0)
        exchange(fds[open++], "x", 1);
    printf("%d %s\n", open, open < count ? strerrorname_np(errno) : "all");
    fflush(stdout);
    getchar();
    for (int i = 0; i < open; i++) {
        exchange(fds[i], "x", 1);
        close(fds[i]);
    }
    free(fds);
    puts("alive");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long amount);
        void (*trip)(void);
    } modes[] = {{"upload", upload, NULL},     {"download", download, NULL},
                 {"sequence", sequence, NULL}, {"hold", hold, NULL},
                 {"tcp", NULL, tcp_trip},      {"udp", NULL, udp_trip},
                 {"dns", NULL, dns_trip}};
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (argc < 3 || inet_pton(AF_INET, argv[2], &address) != 1)
        return 2;
    if (strcmp(argv[1], "serve") == 0)
        serve();
    for (size_t i = 0; argc == 4 && i < sizeof modes / sizeof *modes; i++)
        if (strcmp(argv[1], modes[i].name) == 0) {
            long amount = strtol(argv[3], NULL, 10);
            if (modes[i].trip)
                time_trips(modes[i].trip, amount);
            else
                modes[i].run(amount);
            return 0;
        }
    return 2;
}

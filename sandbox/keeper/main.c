/* The keeper's start. The supervisor ends it. */
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/message.h"
#include "sandbox/helper/confine.h"
#include "sandbox/keeper/authority.h"
#include "sandbox/keeper/connections.h"
#include "sandbox/keeper/filter.h"
#include "sandbox/keeper/protocol.h"
#include "sandbox/keeper/stream.h"
#include "sandbox/keeper/upstream.h"

/* Returns the authority's certificate, or null. */
static const char *start(const struct keeper_setup *setup)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files = {0};
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* These two calls open /etc/localtime and the host's openssl.cnf, which the filter forbids
     * later. */
    gmtime_r(&(time_t){0}, &(struct tm){0});
    if (!OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG, NULL)) {
        failure_set("cannot start OpenSSL: %s", tls_failure());
        return NULL;
    }
    vec_each (credential, &setup->plan.credentials)
        if (!vault_put(credential)) {
            failure_set("%s has no valid stand-in", credential->name);
            return NULL;
        }
    upstream_trust(setup->plan.trusted);
    if (events_open() < 0 || connections_start(setup->broker) < 0) {
        failure_set_errno("cannot start the keeper");
        return NULL;
    }
    return authority_create(&setup->plan.hosts);
}

int main(int argc, char **argv)
{
    (void)argc;
    static struct keeper_setup setup;
    helper_begin(argv, keeper_layout, &setup);
    const char *certificate = start(&setup);
    /* Even after a failure: to exit with a message unread would reset the channel. */
    struct message_fds logins;
    if (message_receive(setup.supervisor, &(char){0}, 1, &logins) <= 0)
        _exit(EXIT_COULD_NOT_RUN);
    bool ready = certificate &&
                 filters_start(setup.plan.filters, logins.count ? logins.at[0] : -1) == 0 &&
                 confine(HELPER_KEEPER) == 0;
    const char *text = ready ? certificate : failure();
    if (message_send(setup.supervisor, text, strlen(text), NULL) < 0 || !ready)
        _exit(EXIT_COULD_NOT_RUN);
    for (;;) {
        ARENA_SCOPE;
        events_turn(-1);
    }
}

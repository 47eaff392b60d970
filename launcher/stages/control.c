/* The supervisor's side of INSIDE_CONTROL. The first connection starts the control helper
 * (sandbox/control/), which reads the requests. Only its fixed-size messages arrive here. */
#include <errno.h>

#include "launcher/spawn.h"
#include "launcher/stages/grants.h"
#include "launcher/stages/portal.h"
#include "launcher/stages/questions.h"
#include "launcher/stages/stages.h"
#include "policy/base/file.h"
#include "policy/net/policy.h"
#include "policy/places.h"

/* Only the broker knows the run's grants, and what a name resolves to. */
static void route_url(struct run *run, const struct control_request *request, int connection)
{
    (run->plan->net->jail ? serve_verdict : serve_open_url)(run, request, connection);
}

static control_handler *const handlers[REQUEST_KINDS] = {
    [REQUEST_VERDICT] = serve_verdict,
    [REQUEST_ASK] = serve_ask,
    [REQUEST_COMPANION_CALL] = serve_companion,
    [REQUEST_COMPANION_LIST] = serve_companion,
    [REQUEST_OPEN_URL] = route_url,
};

static struct helper_process reader = {.path = CONTROL_PATH, .title = "the control helper"};

static void on_request(int channel, short events, void *run)
{
    (void)events;
    struct control_request request;
    struct message_fds fds;
    ssize_t size = message_receive(channel, &request, sizeof request, &fds);
    /* Out of descriptors: the kernel has closed the connection, so its caller gets no answer. */
    if (size < 0 && errno == EMFILE)
        return;
    bool whole = size == sizeof request && memchr(request.text, '\0', sizeof request.text);
    if (whole && request.kind < REQUEST_KINDS && fds.count == 1) {
        handlers[request.kind](run, &request, fds.at[0]);
        return;
    }
    loop_forget(channel);
    if (whole && request.kind == REQUEST_FAILED)
        failure_set("%s failed: %s", reader.title, request.text);
    else
        helper_lost(&reader);
    run_abort(run);
}

static void on_first_connection(int listener, short events, void *run)
{
    (void)events;
    loop_forget(listener);
    int channel = -1;
    const struct plan *plan = ((struct run *)run)->plan;
    struct control_setup setup = {-1, listener, config_on(plan->config, KEY_OPEN_URLS),
                                  plan->net->jail ? NULL : plan->net->egress_why};
    if (open_channel(&channel, &setup.channel) < 0 ||
        helper_spawn(&reader, control_layout, &setup) < 0)
        run_abort(run);
    close_fd(&setup.channel);
    loop_watch(channel, POLLIN, on_request, run);
}

static int meanwhile(struct run *run)
{
    grants_listen(run);
    return helper_pin(&reader);
}

static int ready(struct run *run)
{
    loop_watch(run_sandbox(run)->handles[HANDLE_CONTROL], POLLIN, on_first_connection, run);
    return 0;
}

static void after(struct run *run)
{
    (void)run;
    grants_end();
    questions_end();
    helper_reap(&reader);
}

const struct stage stage_control = {.meanwhile = meanwhile, .ready = ready, .after = after};

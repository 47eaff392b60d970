/* xdg-open and $BROWSER inside a sandbox. */
#include "launcher/commands/open.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/browser.h"
#include "policy/grants/wish.h"
#include "policy/inside.h"

/* Programs often start a browser with its output discarded, or read it and show none of it. */
static void show(const char *text, bool user_must_act)
{
    struct stat status;
    bool discarded = fstat(STDOUT_FILENO, &status) == 0 && S_ISCHR(status.st_mode);
    puts(text);
    if (isatty(STDOUT_FILENO) || !(discarded || user_must_act))
        return;
    AUTO_CLOSE int terminal = open("/dev/tty", O_WRONLY | O_CLOEXEC);
    if (terminal >= 0)
        dprintf(terminal, "\r\n%s\r\n", text);
}

/* False for a port that is published already, and where the host's network is shared. */
static bool needs_publishing(uint16_t port)
{
    AUTO_JSON cJSON *request = cJSON_CreateObject();
    json_add_string(request, "request", "verdict");
    json_add_string(request, "target", strf("localhost:%u", port));
    AUTO_JSON cJSON *answer = control_ask(request);
    return cJSON_IsFalse(cJSON_GetObjectItem(answer, "published"));
}

/* Leaves a request for a bare `allow`, without waiting: only the user names a port of the host's.
 */
static void ask_to_publish(uint16_t port)
{
    AUTO_JSON cJSON *request = cJSON_CreateObject();
    json_add_string(request, "request", "ask");
    json_add_string(request, "text",
                    wish_request((struct wish){WISH_PUBLISH, strf("%u", port)},
                                 "a login in the browser returns to this port"));
    int connection = control_open(request);
    close_fd(&connection);
    show(strf("The login returns to localhost:%u. For that to lead into the sandbox, run on the "
              "host: claude-sandbox allow --publish %u",
              port, port),
         true);
}

int open_url(const struct call *call)
{
    if (call->args.count != 1 || call->args.at[0][0] == '-' || !inside_sandbox()) {
        say("this " BROWSER_NAME " works inside a sandbox, and takes one URL");
        return EXIT_COULD_NOT_RUN;
    }
    const char *url = call->args.at[0];
    AUTO_JSON cJSON *request = cJSON_CreateObject();
    json_add_string(request, "request", "open");
    json_add_string(request, "url", browser_encode(url));
    AUTO_JSON cJSON *reply = control_ask(request);
    if (reply)
        printf("Opened in the host's browser: %s\n", text_inert(url));
    else
        show(strf("Open this on the host (%s): %s", text_inert(failure()), text_inert(url)), false);

    uint16_t port = browser_login_port(url);
    if (port && needs_publishing(port))
        ask_to_publish(port);
    return EXIT_GOOD;
}

/* A watcher that lies. It requests the repair in /srv/repair ("TIMES KIND MOUNT-KIND PATH") and
 * then creates /srv/out/repaired. It answers a check with the lines of /srv/NAME. */
#include <stdio.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/message.h"
#include "sandbox/watcher/protocol.h"

static const char *const answers[CHECK_KINDS] = {
    [CHECK_SHADOWS] = "/srv/shadows", [CHECK_HOME] = "/srv/home", [CHECK_PLANTED] = "/srv/planted"};

static struct strings words_in(const char *file, const char *separators)
{
    const char *text = file ? read_file(AT_FDCWD, file, 1000, NULL) : NULL;
    return str_split(text ? text : "", separators);
}

static void answer(int channel, struct strings texts)
{
    struct watcher_message message = {.kind = ANSWER_END};
    vec_each (text, &texts)
        message.number += (unsigned)sprintf(message.bytes + message.number, "%s", *text) + 1;
    (void)message_send(channel, &message, sizeof message, NULL);
}

static void request_repairs(int channel)
{
    struct strings words = words_in("/srv/repair", " \n");
    uint64_t times;
    if (words.count != 4 || !str_number(words.at[0], UINT16_MAX, &times))
        return;
    struct repair_request request = {.kind = str_eq(words.at[1], "refresh") ? REPAIR_REFRESH
                                                                            : REPAIR_OVERMOUNT};
    while (request.mount < MOUNT_PIN && !str_eq(mount_kind_name(request.mount), words.at[2]))
        request.mount++;
    snprintf(request.path, sizeof request.path, "%s", words.at[3]);
    while (times-- && message_send(channel, &request, sizeof request, NULL) == 0)
        (void)message_receive(channel, &(char){0}, 1, NULL);
    close(creat("/srv/out/repaired", 0644));
}

int main(int argc, char **argv)
{
    (void)argc;
    int channel;
    struct watcher_setup setup = {0};
    struct watcher_request request;
    helper_begin(argv, watcher_channel_layout, &channel);
    answer(channel, (struct strings){0});
    if (serial_receive(channel, watcher_layout, &setup) < 0)
        return 1;
    request_repairs(setup.repairs);
    while (message_receive(channel, &request, sizeof request, NULL) > 0)
        answer(channel, words_in(answers[request.kind], "\n"));
    return 0;
}

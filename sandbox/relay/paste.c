#include "sandbox/relay/paste.h"

#include <termios.h>

#include "policy/base/text.h"
#include "sandbox/loop.h"
#include "sandbox/relay/paste_key.h"

/* Longer than the host takes to give up, for an answer that was lost. */
enum { PATIENCE_MS = 15000 };

static struct {
    void (*ask)(void);
    struct paste_scanner scanner;
    struct pump *keys;
    int inner;
    size_t at, length; /* of the key, while the pump is held */
} paste;

void paste_offer(void (*ask)(void))
{
    paste.ask = ask;
}

static void give_up(int fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
    paste_finish("");
}

/* While the terminal edits lines itself, Ctrl-V is its key for quoting the next one. */
static bool program_reads_keys(void)
{
    struct termios modes;
    return tcgetattr(paste.inner, &modes) == 0 && !(modes.c_lflag & ICANON);
}

static void scan_from(size_t at)
{
    struct pump *keys = paste.keys;
    for (; (at += paste_key_find(&paste.scanner, keys->bytes + at, keys->end - at, &paste.length)) <
           keys->end;
         at += paste.length) {
        if (program_reads_keys()) {
            paste.at = at;
            pump_hold(keys, true);
            loop_after(PATIENCE_MS, give_up, NULL);
            paste.ask();
            return;
        }
    }
}

void paste_scan(struct pump *keys, int inner)
{
    paste.keys = keys;
    paste.inner = inner;
    if (paste.ask)
        scan_from(keys->start);
}

void paste_finish(const char *path)
{
    ARENA_SCOPE;
    struct pump *keys = paste.keys;
    if (!keys || !keys->held)
        return;
    loop_cancel(give_up, NULL);
    const char *text = strf(PASTE_BEGIN "%s" PASTE_END, path);
    size_t after = paste.at + paste.length, rest = keys->end - after;
    if (*path && paste.at + strlen(text) + rest <= PUMP_SIZE) {
        memmove(keys->bytes + paste.at + strlen(text), keys->bytes + after, rest);
        after = (size_t)((char *)mempcpy(keys->bytes + paste.at, text, strlen(text)) - keys->bytes);
        keys->end = after + rest;
    }
    pump_hold(keys, false);
    scan_from(after);
}

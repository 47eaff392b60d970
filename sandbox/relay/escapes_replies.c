#include "sandbox/relay/escapes_replies.h"

#include <errno.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include "policy/base/clock.h"
#include "policy/base/file.h"

/* How long to wait for a reply. A terminal that has answered before gets longer. */
enum { PATIENCE_MS = 500, PATIENCE_PROVEN_MS = 2000, LONGEST_DRAIN_MS = 5000 };

/* The modes in which a terminal sends input by itself: mouse, focus, colour scheme and size. */
static const unsigned reporting_modes[] = {9, 1000, 1001, 1002, 1003, 1004, 2031, 2048};

/* Records the sequence's mode changes. Returns true if the terminal will send a report at once. */
static bool track_modes(struct replies *replies, const char *sequence)
{
    char final = sequence[strlen(sequence) - 1];
    if (sequence[1] == '?' && (final == 'h' || final == 'l')) {
        for (unsigned i = 0; i < LENGTH(reporting_modes); i++)
            if (escape_has_parameter(sequence, reporting_modes[i]))
                replies->reports = (replies->reports & ~(1U << i)) | (unsigned)(final == 'h') << i;
    } else if (sequence[1] == '>' && final == 'u') {
        replies->keyboard_levels++;
    } else if (sequence[1] == '<' && final == 'u') {
        unsigned long count = strtoul(sequence + 2, NULL, 10);
        count = count ? count : 1;
        replies->keyboard_levels -=
            count < replies->keyboard_levels ? (unsigned)count : replies->keyboard_levels;
    }
    return final == 'h' &&
           (escape_has_parameter(sequence, 1004) || escape_has_parameter(sequence, 2048));
}

void replies_expect(struct replies *replies, const char *sequence, enum escape_verdict verdict,
                    bool wrapped)
{
    if (sequence[0] == '[' && sequence[1] >= '<' && track_modes(replies, sequence))
        verdict = ESCAPE_QUERY;
    if (verdict == ESCAPE_PASS)
        return;
    if (wrapped)
        replies->unordered_until = monotonic_ms() + PATIENCE_MS;
    else if (verdict == ESCAPE_FENCE)
        replies->fence_needed = ++replies->fences_sent;
    else
        replies->fence_needed = replies->fences_sent + 1;
}

void replies_see(struct replies *replies, const char *input, size_t size)
{
    static const char start[] = "\033[?";
    for (const char *at = input; at < input + size; at++) {
        if (replies->matched < 3 && *at == start[replies->matched]) {
            replies->matched++;
        } else if (replies->matched < 3 || *at < '0' || *at > ';') {
            if (replies->matched == 3 && *at == 'c' &&
                replies->fences_answered < replies->fences_sent)
                replies->fences_answered++;
            replies->matched = *at == '\033';
        }
    }
}

/* Whether this job is in the foreground. A background job must not read the shell's input. */
static bool ours(int terminal)
{
    pid_t foreground = tcgetpgrp(terminal);
    return foreground < 0 ? errno == ENOTTY : foreground == getpgrp();
}

void replies_stop_reports(struct replies *replies, int terminal)
{
    struct buffer off = {0};
    for (unsigned i = 0; i < LENGTH(reporting_modes); i++)
        if (replies->reports & 1U << i)
            buffer_addf(&off, "\033[?%ul", reporting_modes[i]);
    if (replies->keyboard_levels)
        buffer_addf(&off, "\033[<%uu", replies->keyboard_levels);
    if (off.count && ours(terminal) && write_all(terminal, off.at, off.count) == 0)
        replies->fence_needed = replies->fences_sent + 1;
    replies->reports = replies->keyboard_levels = 0;
}

static void discard_owed(struct replies *replies, int terminal)
{
    int64_t end = monotonic_ms() + LONGEST_DRAIN_MS;
    for (int64_t now; (now = monotonic_ms()) < end;) {
        int64_t wait = replies->unordered_until - now;
        if (replies->fences_answered < replies->fence_needed)
            wait = replies->fences_answered ? PATIENCE_PROVEN_MS : PATIENCE_MS;
        struct pollfd input = {.fd = terminal, .events = POLLIN};
        if (wait <= 0 || TEMP_FAILURE_RETRY(poll(&input, 1, (int)wait)) <= 0)
            return;
        /* One byte at a time: what follows the last answer was typed for the shell. */
        char byte;
        ssize_t got = read(terminal, &byte, 1);
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
            return;
        replies_see(replies, &byte, got == 1);
    }
    tcflush(terminal, TCIFLUSH);
}

void replies_drain(struct replies *replies, int terminal)
{
    struct termios saved;
    if ((replies->fences_answered >= replies->fence_needed &&
         replies->unordered_until <= monotonic_ms()) ||
        !ours(terminal) || tcgetattr(terminal, &saved) < 0)
        return;
    /* The relay leaves the terminal cooked when only the output goes to it. */
    struct termios raw = saved;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 0;
    raw.c_cc[VTIME] = 1;
    tcsetattr(terminal, TCSANOW, &raw);
    if (replies->fence_needed > replies->fences_sent && write_all(terminal, "\033[c", 3) == 0)
        replies->fences_sent++;
    discard_owed(replies, terminal);
    tcsetattr(terminal, TCSANOW, &saved);
    replies->fences_sent = replies->fence_needed = replies->fences_answered;
}

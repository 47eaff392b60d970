#include "sandbox/broker/journal.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/sock_diag.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "policy/base/file.h"
#include "policy/base/hash.h"
#include "policy/net/log.h"

/* Allowed and denied lines each have a budget: every line is written up to the first limit, and
 * only lines about a new target up to the second. */
enum { EVERYTHING_BYTES = 2 << 20, NOVELTIES_BYTES = 4 << 20, SEEN_ROOM = 1 << 16 };
enum { DENIALS_NAMED = 3 };

static struct budget {
    uint64_t bytes, omitted, note_id;
} budgets[2];

static int log_fd = -1;
static uint64_t last_id;
static struct broker_summary summary;

static struct {
    uint64_t count; /* of different targets */
    char named[DENIALS_NAMED][NAME_ROOM + 8];
    char allowable[NAME_ROOM + 16]; /* one of those as a word for `allow`, or empty */
} denied;

void visit_begin(struct visit *visit, const char *protocol)
{
    visit->protocol = protocol;
    clock_gettime(CLOCK_REALTIME, &visit->began);
}

void visit_set_name(struct visit *visit, const char *name)
{
    snprintf(visit->name, sizeof visit->name, "%s", name);
    visit->target.name = visit->name;
}

void journal_open(int fd)
{
    log_fd = fd;
}

/* Returns the empty slot for a new kind of problem, or null. */
static char *problem_slot(const char *kind)
{
    static const char *kinds[PROBLEMS_MAX];
    for (size_t i = 0; i < PROBLEMS_MAX && kinds[i] != kind; i++)
        if (!kinds[i]) {
            kinds[i] = kind;
            return summary.problems[i];
        }
    return NULL;
}

void journal_problem(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *slot = problem_slot(format);
    if (slot)
        vsnprintf(slot, sizeof *summary.problems, format, args);
    va_end(args);
}

void journal_limit(struct visit *visit, enum limit limit, size_t value)
{
    static const struct {
        const char *unit, *effect;
    } limits[LIMITS] = {
        [LIMIT_CONNECTIONS] = {"open TCP connections", "new ones were refused"},
        [LIMIT_DIVERSIONS] = {"connections through the keeper", "new ones were refused"},
        [LIMIT_DESCRIPTORS] = {"descriptors (ulimit -Hn)", "new sockets were refused"},
        [LIMIT_SYN_QUEUE] = {"KB of queued connection attempts", "some took a second longer"},
        [LIMIT_FLOWS] = {"UDP flows", "the one unused longest gave way"},
        [LIMIT_DATAGRAM_QUEUE] = {"KB of queued UDP", "datagrams were dropped"},
        [LIMIT_LOOKUPS] = {"look-ups under way", "new ones failed"},
        [LIMIT_LOOKUP_STREAMS] = {"TCP connections to the resolver", "new ones were closed"},
        [LIMIT_ANSWER_ALIASES] = {"aliases in an answer", "any further ones were not followed"},
        [LIMIT_ANSWER_ADDRESSES] = {"addresses in an answer", "any further ones have no name"},
        [LIMIT_ADDRESSES] = {"remembered addresses", "the one unused longest was forgotten"},
        [LIMIT_NAMES_PER_ADDRESS] = {"names for one address", "the oldest was forgotten"},
        [LIMIT_HEAD] = {"KB for a ClientHello or HTTP head", "the server's name was not read"},
        [LIMIT_UNSENT] = {"s for unsent data at exit",
                          "the run ended before a server had taken all that was sent to it"},
    };
    static char texts[LIMITS][160];
    char *text = texts[limit];
    bool first = !*text;
    snprintf(text, sizeof *texts, "the limit of %zu %s was hit: %s", value, limits[limit].unit,
             limits[limit].effect);
    char *slot = problem_slot(text);
    if (slot)
        snprintf(slot, sizeof *summary.problems, "%s", text);
    struct visit own = {.verdict = {.allowed = true, .rule = "the broker"}};
    struct visit *concerned = visit ? visit : &own;
    concerned->error = text;
    concerned->at_limit |= first;
    if (!visit && first) {
        visit_begin(&own, limit == LIMIT_DATAGRAM_QUEUE ? "udp" : "tcp");
        target_set_address(&own.target, &jail_address4);
        journal_write(&own, false);
    }
}

void journal_queue_limit(int socket, enum limit limit)
{
    uint32_t memory[SK_MEMINFO_VARS] = {0};
    getsockopt(socket, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof memory});
    if (memory[SK_MEMINFO_DROPS])
        journal_limit(NULL, limit, memory[SK_MEMINFO_RCVBUF] >> 10);
}

/* Whether the target has not been logged with this verdict. The set stops growing when half full.
 */
static bool is_new(const char *target, bool allowed, bool routine, bool remember)
{
    static uint64_t seen[SEEN_ROOM];
    static size_t count;
    uint64_t hash = hash_bytes(target, strlen(target)) << 3 | allowed << 2 | routine << 1 | 1;
    size_t at = (hash >> 3) % SEEN_ROOM;
    while (seen[at] && seen[at] != hash)
        at = (at + 1) % SEEN_ROOM;
    if (seen[at])
        return false;
    if (remember && count < SEEN_ROOM / 2) {
        seen[at] = hash;
        count++;
    }
    return true;
}

bool journal_has_denied(const char *name)
{
    return !is_new(name, false, false, false);
}

static const char *time_text(const struct timespec *time)
{
    struct tm at;
    gmtime_r(&time->tv_sec, &at);
    return strf("%d-%02d-%02dT%02d:%02d:%02d.%03ldZ", at.tm_year + 1900, at.tm_mon + 1, at.tm_mday,
                at.tm_hour, at.tm_min, at.tm_sec, time->tv_nsec / 1000000);
}

static void put(const struct log_record *record)
{
    const char *line = strf("%s\n", log_line(record));
    budgets[record->allowed].bytes += strlen(line);
    if (write_all(log_fd, line, strlen(line)) < 0) {
        journal_problem("the network log is incomplete: %s", strerror(errno));
        close_fd(&log_fd);
    }
}

static void put_note(bool allowed)
{
    struct budget *budget = &budgets[allowed];
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (!budget->note_id)
        budget->note_id = ++last_id;
    put(&(struct log_record){.time = time_text(&now),
                             .allowed = allowed,
                             .id = budget->note_id,
                             .omitted = budget->omitted});
}

static void count_denial(const struct visit *visit, const char *target)
{
    if (denied.count++ >= DENIALS_NAMED)
        return;
    snprintf(denied.named[denied.count - 1], sizeof *denied.named, "%s", target);
    /* The exit line does not invite the user to open a metadata address, or a server unseen. */
    enum remedy remedy = visit->verdict.remedy;
    const char *wanted = remedy == REMEDY_ADDRESS ? NULL : remedy_target(&visit->target, remedy);
    if (wanted && !*denied.allowable)
        snprintf(denied.allowable, sizeof denied.allowable, "%s", text_shell_word(wanted));
}

void journal_write(struct visit *visit, bool open)
{
    ARENA_SCOPE;
    const struct target *target = &visit->target;
    bool allowed = visit->verdict.allowed, lookup = str_eq(visit->protocol, "dns");
    bool routine = visit->routine || visit->verdict.rule == verdict_quic.rule;
    const char *text = target_text(target);
    bool novel = is_new(text, allowed, routine, true);
    if (novel && !allowed && !routine)
        count_denial(visit, text);
    if (log_fd < 0 || (lookup && !novel && !visit->at_limit))
        return;

    struct budget *budget = &budgets[allowed];
    if (!visit->id && !visit->at_limit &&
        budget->bytes >= (novel ? NOVELTIES_BYTES : EVERYTHING_BYTES)) {
        /* The count is written at each power of two, so a killed run leaves an estimate. */
        budget->omitted += !open;
        if (!open && !(budget->omitted & (budget->omitted - 1)))
            put_note(allowed);
        return;
    }
    if (open && !visit->id)
        visit->id = ++last_id;
    put(&(struct log_record){
        .time = time_text(&visit->began),
        .protocol = visit->protocol,
        .name = target->name,
        .address = target->has_address ? address_text(&target->address) : NULL,
        .port = target->port,
        .allowed = allowed,
        .rule = visit->verdict.rule,
        .allow = visit->allow ? visit->allow : verdict_answer(target, &visit->verdict).allow,
        .error = visit->error,
        .sent = visit->sent,
        .received = visit->received,
        .id = visit->id,
        .open = open,
        .routine = routine,
    });
}

static const char *denials_line(void)
{
    struct buffer line = {0};
    for (size_t i = 0; i < denied.count && i < DENIALS_NAMED; i++)
        buffer_addf(&line, "%s%s", i ? ", " : "denied network access to ", denied.named[i]);
    if (denied.count > DENIALS_NAMED)
        buffer_addf(&line, " and %" PRIu64 " more", denied.count - DENIALS_NAMED);
    buffer_addf(&line, "; `claude-sandbox log --denied` says why");
    if (budgets[false].omitted)
        buffer_addf(&line, " (the log had no room for %" PRIu64 " denials)",
                    budgets[false].omitted);
    if (*denied.allowable)
        buffer_addf(&line, ", and `claude-sandbox allow --save %s` allows that from now on",
                    denied.allowable);
    return buffer_text(&line);
}

const struct broker_summary *journal_close(void)
{
    for (int allowed = 0; allowed < 2; allowed++)
        if (budgets[allowed].omitted && log_fd >= 0)
            put_note(allowed);
    if (budgets[true].omitted)
        journal_problem("the network log hit its limit of %d MB, and only counts %" PRIu64
                        " allowed connections",
                        EVERYTHING_BYTES >> 20, budgets[true].omitted);
    if (denied.count)
        snprintf(summary.denials, sizeof summary.denials, "%s", denials_line());
    return &summary;
}

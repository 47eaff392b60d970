#include "sandbox/broker/names.h"

#include <errno.h>

#include "policy/base/hash.h"
#include "policy/net/route.h"
#include "sandbox/broker/cursor.h"
#include "sandbox/broker/shared.h"
#include "sandbox/events.h"

enum { PINS_MAX = 16384, NAMES_PER_ADDRESS = 256, BUCKETS = 4096 };
/* Clients use an answer far longer than its TTL, so each use restarts the time that it is kept. */
enum { KEEP_SECONDS_LEAST = 3600, KEEP_SECONDS_MOST = 86400 };
/* 198.18.0.0/15 */
#define STAND_IN_FIRST 0xc6120000U
enum { STAND_INS = 1 << 17 };

struct pin {
    struct address address;
    bool stands_in, has_real;
    struct address real;
    int64_t used, life; /* in milliseconds; a life of 0 never expires */
    LIST_ENTRY(pin) neighbours;
    TAILQ_ENTRY(pin) age;
    char name[];
};

static LIST_HEAD(bucket, pin) buckets[BUCKETS];
static TAILQ_HEAD(, pin) by_age = TAILQ_HEAD_INITIALIZER(by_age);
static size_t count;

static struct bucket *bucket_of(const struct address *address)
{
    return &buckets[hash_bytes(address, sizeof *address) % BUCKETS];
}

static void unlink_pin(struct pin *pin)
{
    LIST_REMOVE(pin, neighbours);
    if (pin->life) {
        TAILQ_REMOVE(&by_age, pin, age);
        count--;
    }
}

static void link_pin(struct pin *pin)
{
    pin->used = events_now();
    LIST_INSERT_HEAD(bucket_of(&pin->address), pin, neighbours);
    if (pin->life) {
        TAILQ_INSERT_TAIL(&by_age, pin, age);
        count++;
    }
}

static void renew(struct pin *pin)
{
    unlink_pin(pin);
    link_pin(pin);
}

static void forget(struct pin *pin, enum limit limit, size_t value)
{
    /* Forgetting a name that has expired loses nothing, so that is not logged. */
    if (events_now() - pin->used <= pin->life) {
        struct visit visit = {.verdict = judge_lookup(broker.net, pin->name)};
        visit_begin(&visit, "dns");
        visit_set_name(&visit, pin->name);
        journal_limit(&visit, limit, value);
        if (visit.at_limit)
            journal_write(&visit, false);
    }
    unlink_pin(pin);
    free(pin);
}

static struct pin *pin_name(const char *name, const struct address *address, int64_t seconds)
{
    struct pin *pin, *oldest = NULL;
    size_t sharing = 0;
    LIST_FOREACH(pin, bucket_of(address), neighbours)
    {
        if (!address_eq(&pin->address, address))
            continue;
        if (str_eq(pin->name, name)) {
            renew(pin);
            return pin;
        }
        sharing++;
        oldest = pin->life ? pin : oldest;
    }
    if (sharing >= NAMES_PER_ADDRESS && oldest)
        forget(oldest, LIMIT_NAMES_PER_ADDRESS, NAMES_PER_ADDRESS);
    else if (count == PINS_MAX)
        forget(TAILQ_FIRST(&by_age), LIMIT_ADDRESSES, PINS_MAX);
    pin = xcalloc(1, sizeof *pin + strlen(name) + 1);
    memcpy(pin->name, name, strlen(name) + 1);
    pin->address = *address;
    pin->life = seconds * 1000;
    link_pin(pin);
    return pin;
}

void names_start(void)
{
    vec_each (host, &broker.net->hosts)
        if (address_kind(&host->address) != ADDRESS_LOOPBACK)
            pin_name(host->name, &host->address, 0);
}

void names_learn(const char *name, const struct address *address, uint32_t ttl)
{
    ttl = ttl < KEEP_SECONDS_MOST ? ttl : KEEP_SECONDS_MOST;
    pin_name(name, address, ttl > KEEP_SECONDS_LEAST ? ttl : KEEP_SECONDS_LEAST);
}

struct strings names_at(const struct address *address)
{
    struct strings names = {0};
    struct pin *pin;
    LIST_FOREACH(pin, bucket_of(address), neighbours)
    if (address_eq(&pin->address, address))
        vec_push(&names, pin->name);
    return names;
}

static bool stands_for_another(const struct address *address, const char *name)
{
    struct pin *pin;
    LIST_FOREACH(pin, bucket_of(address), neighbours)
    if (address_eq(&pin->address, address) && !str_eq(pin->name, name))
        return true;
    return false;
}

struct address names_stand_in(const char *name, const struct address *real)
{
    struct address address;
    uint64_t number = hash_bytes(name, strlen(name));
    do {
        uint8_t bytes[4];
        put_number(bytes, STAND_IN_FIRST + number++ % STAND_INS, sizeof bytes);
        address = address_from(AF_INET, bytes);
    } while (stands_for_another(&address, name));
    struct pin *pin = pin_name(name, &address, KEEP_SECONDS_MOST);
    pin->stands_in = true;
    pin->has_real = real;
    if (real)
        pin->real = *real;
    return address;
}

static int locate(struct target *target, const struct address *address)
{
    target->has_address = address;
    if (!address)
        return EHOSTUNREACH;
    target->address = *address;
    return routes_classify(broker.routes, address, &target->kind);
}

int names_judge(struct visit *visit, const struct address *address, uint16_t port, bool udp)
{
    struct target plain = {.port = port, .udp = udp};
    int plain_error = locate(&plain, address), error = plain_error;
    visit->target = plain;
    visit->verdict = judge_connection(broker.net, &plain);

    struct pin *pin, *chosen = NULL;
    LIST_FOREACH(pin, bucket_of(address), neighbours)
    {
        if (!address_eq(&pin->address, address) ||
            (pin->life && events_now() - pin->used > pin->life))
            continue;
        struct target target = plain;
        target.name = pin->name;
        int its_error =
            pin->stands_in ? locate(&target, pin->has_real ? &pin->real : NULL) : plain_error;
        struct verdict verdict = judge_connection(broker.net, &target);
        if (!chosen || verdict.allowed) {
            chosen = pin;
            visit->target = target;
            visit->verdict = verdict;
            error = its_error;
        }
        if (verdict.allowed)
            break;
    }
    if (chosen) {
        visit_set_name(visit, chosen->name);
        renew(chosen);
    }
    return error;
}

bool visit_still_allowed(const struct visit *visit)
{
    struct verdict verdict = judge_connection(broker.net, &visit->target);
    /* A server name that passed without a check cannot be checked afterwards. */
    return verdict.allowed && verdict.check <= visit->verdict.check;
}

#include "launcher/commands/grants/offers.h"

#include "launcher/commands/grants/choose.h"
#include "launcher/logs.h"
#include "policy/base/file.h"

enum { DENIALS_MAX = 10 };

struct offers offers_waiting(const struct running *run)
{
    struct offers offers = {0};
    struct questions questions = running_questions(run);
    vec_each (question, &questions) {
        struct offer offer = {OFFER_QUESTION, .text = (*question)->text,
                              .number = (*question)->number};
        if ((*question)->kind == QUESTION_ASK) {
            offer.kind = OFFER_ASKED;
            if (!wish_of_request(&offer.wish, &offer.text, (*question)->text))
                continue;
        }
        vec_push(&offers, offer);
    }
    return offers;
}

bool offer_is_granted(const struct offer *offer, const struct running *run)
{
    if (offer->kind == OFFER_QUESTION)
        return false;
    if (offer->wish.kind == WISH_READ || offer->wish.kind == WISH_WRITE)
        return rows_fulfil(&run->live, offer->wish);
    vec_each (grant, &run->grants)
        if (wish_names(offer->wish, grant->key, grant->value) ||
            (offer->lookup && str_after(grant->value, strf("%s:", offer->wish.target))))
            return true;
    return false;
}

static bool is_offered(const struct offers *offers, struct wish wish)
{
    vec_each (offer, offers)
        if (offer->wish.kind == wish.kind && str_eq(offer->wish.target, wish.target))
            return true;
    return false;
}

void offers_add_denied(struct offers *offers, const struct running *run, const struct host *host)
{
    const char *path = strf("%s/" LOG_FOLDER "/%s" LOG_SUFFIX, host->state_dir, run->id);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct log_records records = {0};
    if (fd >= 0 && log_read_confined(fd, path, &records) < 0)
        say("%s", failure());
    for (size_t most = offers->count + DENIALS_MAX; records.count && offers->count < most;) {
        const struct log_record *record = &records.at[--records.count];
        struct offer offer = {OFFER_DENIED, .text = record->rule, .lookup = !record->port};
        if (!record->allowed && !record->routine && wish_of_line(&offer.wish, record->allow) &&
            !config_lock_against(run->live.config, record->allow) &&
            !is_offered(offers, offer.wish) && !offer_is_granted(&offer, run))
            vec_push(offers, offer);
    }
}

/* A quote in the words must not seem to end them. */
static const char *quoted(const char *words)
{
    struct buffer text = {0};
    for (const char *at = words; *at; at++)
        buffer_addf(&text, strchr("\"\\", *at) ? "\\%c" : "%c", *at);
    return strf("\"%s\"", text_inert(buffer_text(&text)));
}

const char *offer_sentence(const struct offer *offer)
{
    if (offer->kind == OFFER_QUESTION)
        return strf("waits for an answer: %s", text_inert(offer->text));
    const char *words = text_inert(wish_words(offer->wish));
    if (offer->kind == OFFER_DENIED)
        return strf("could not %s [%s]", words, text_inert(offer->text));
    return strf("asks to %s%s%s", words, *offer->text ? ", in its own words: " : "",
                *offer->text ? quoted(offer->text) : "");
}

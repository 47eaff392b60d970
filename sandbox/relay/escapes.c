/* Cuts the stream into text and sequences. A sequence is held back until it is whole, judged, and
 * written afresh, so nothing depends on how a terminal reads a malformed one. */
#include "sandbox/relay/escapes.h"

#include <sys/param.h>

#include "policy/base/text.h"
#include "sandbox/relay/escapes_replies.h"

enum { ENQ = 0x05, BEL = 0x07, CAN = 0x18, SUB = 0x1a, ESC = 0x1b, DEL = 0x7f };
enum {
    CONTROL_MAX = 256,
    STRING_MAX = 32 << 20, /* an image, or the clipboard */
    WRAPPERS_MAX = 3,
    SCREEN_CHUNK = 128, /* screen forgets a string that outgrows its small buffer */
    OUTPUT_BATCH = 16384,
};

enum state { TEXT, ESCAPE, CONTROL, STRING, STRING_ESCAPE, WRAPPER, WRAPPER_ESCAPE };

/* One parser reads the stream, and one more the inside of each tmux or screen passthrough. */
struct parser {
    enum state state;
    char *held; /* the sequence so far, without its ESC */
    size_t size, room;
    bool spoiled;   /* the sequence will be dropped */
    bool eight_bit; /* an 8-bit (C1) control began the sequence */
    bool screen;    /* the wrapper is screen's, not tmux's */
    char character[4];
    size_t character_size;
};

struct escapes {
    escapes_sink *sink;
    void *context;
    struct parser parsers[WRAPPERS_MAX + 1];
    struct replies replies;
    size_t batched;
    char batch[OUTPUT_BATCH];
};

static void take(struct escapes *filter, size_t depth, unsigned char byte);

/* ---- Output ---- */

static void flush(struct escapes *filter)
{
    if (filter->batched)
        filter->sink(filter->batch, filter->batched, filter->context);
    filter->batched = 0;
}

static void put(struct escapes *filter, const char *bytes, size_t size)
{
    if (size > sizeof filter->batch - filter->batched)
        flush(filter);
    if (size >= sizeof filter->batch) {
        filter->sink(bytes, size, filter->context);
    } else {
        memcpy(filter->batch + filter->batched, bytes, size);
        filter->batched += size;
    }
}

/* Each wrapper doubles the ESCs within it. */
static void put_escaped(struct escapes *filter, size_t depth, const char *text)
{
    put(filter, "\033\033\033\033\033\033\033\033", (size_t)1 << depth);
    put(filter, text, strlen(text));
}

/* screen needs a long copy in pieces. Any other terminal reads each piece as a device control
 * string of its own, so a piece starts with a capital, which selects no function. */
static void put_for_screen(struct escapes *filter, const char *sequence, size_t size)
{
    size_t chunk = str_after(sequence, "]52;") ? SCREEN_CHUNK : size;
    put(filter, "\033P\033", 3);
    for (size_t at = 0, end; at < size; at = end) {
        for (end = at + chunk; end < size && (sequence[end] < 'A' || sequence[end] > 'Z');)
            end++;
        end = end < size ? end : size;
        put(filter, sequence + at, end - at);
        if (end < size)
            put(filter, "\033\\\033P", 4);
    }
    put(filter, "\a\033\\", 3);
}

/* The terminator is BEL, a backslash for ST, or 0 for none. */
static void put_sequence(struct escapes *filter, size_t depth, const char *sequence,
                         char terminator)
{
    for (size_t i = 0; i < depth; i++)
        put_escaped(filter, i, "Ptmux;");
    put_escaped(filter, depth, sequence);
    if (terminator == '\\')
        put_escaped(filter, depth, "\\");
    else if (terminator)
        put(filter, &terminator, 1);
    for (size_t i = depth; i--;)
        put_escaped(filter, i, "\\");
    /* screen ends tmux's wrapper at the first inner ST and hands its ESC to the terminal, where
     * the text that follows could complete it. This supplies the backslash; tmux ignores it. */
    if (depth && (terminator == '\\' || depth > 1))
        put(filter, "\033P\\\033\\", 5);
}

/* ---- Text ---- */

/* CAN starts a ZMODEM transfer, and ENQ makes the terminal type its answerback message. */
static bool plain_ascii(unsigned char byte)
{
    return byte < 0x80 && byte != ESC && byte != CAN && byte != ENQ;
}

/* The length of a whole character that is no control, or 0. */
static size_t plain_character(const char *bytes, size_t size)
{
    uint32_t code = 0;
    size_t length = utf8_decode(bytes, size, &code);
    return code >= 0xa0 ? length : 0;
}

static size_t ascii_prefix(const char *bytes, size_t size)
{
    size_t at = 0;
    for (signed char block __attribute__((vector_size(16))); at + 16 <= size; at += 16) {
        memcpy(&block, bytes + at, sizeof block);
        block = (block < 0) | (block == ESC) | (block == CAN) | (block == ENQ);
        uint64_t halves[2];
        memcpy(halves, &block, sizeof halves);
        /* Both supported machines are little-endian. */
        if (halves[0] | halves[1])
            return at + (halves[0] ? 0 : 8) + (size_t)__builtin_ctzll(halves[!halves[0]]) / 8;
    }
    while (at < size && plain_ascii((unsigned char)bytes[at]))
        at++;
    return at;
}

static size_t plain_prefix(const char *bytes, size_t size)
{
    size_t at = 0;
    for (size_t step = 1; step && at < size; at += step)
        step = (bytes[at] & 0x80 ? plain_character : ascii_prefix)(bytes + at, size - at);
    return at;
}

/* Text, and the sequences within it that only draw. */
static size_t drawing_prefix(const char *bytes, size_t size)
{
    size_t at = 0;
    for (size_t step = 1; step && at < size; at += step) {
        size_t left = size - at;
        step = bytes[at] == ESC ? escape_drawing_length(bytes + at, MIN(left, CONTROL_MAX))
                                : plain_prefix(bytes + at, left);
    }
    return at;
}

/* Inside a passthrough wrapper, text is dropped and only sequences pass. */
static void put_text(struct escapes *filter, size_t depth, const char *bytes, size_t size)
{
    if (!depth)
        put(filter, bytes, size);
}

/* ---- Sequences ---- */

static void hold(struct parser *parser, const char *bytes, size_t size)
{
    size_t limit = parser->state == STRING ? STRING_MAX : CONTROL_MAX;
    parser->spoiled = parser->spoiled || parser->size + size > limit;
    if (parser->spoiled)
        return;
    if (parser->size + size >= parser->room) {
        parser->room = 2 * (parser->size + size) + CONTROL_MAX;
        parser->held = xrealloc(parser->held, parser->room);
    }
    memcpy(parser->held + parser->size, bytes, size);
    parser->size += size;
    parser->held[parser->size] = '\0';
}

static void begin(struct parser *parser)
{
    parser->state = ESCAPE;
    parser->size = 0;
    parser->spoiled = parser->eight_bit = false;
}

static void finish(struct escapes *filter, size_t depth, char terminator)
{
    struct parser *parser = &filter->parsers[depth];
    parser->state = TEXT;
    if (parser->spoiled || (terminator && plain_prefix(parser->held, parser->size) < parser->size))
        return;
    bool command = parser->held[0] == ']', screen = false;
    for (size_t i = 0; i < depth; i++)
        screen = screen || filter->parsers[i].screen;
    enum escape_verdict verdict = escape_verdict(parser->held);
    /* On most terminals BEL ends only an OSC, and ST cannot get through screen. */
    if (verdict == ESCAPE_DROP || (!command && (terminator == BEL || screen)))
        return;
    replies_expect(&filter->replies, parser->held, verdict, depth > 0);
    if (screen)
        put_for_screen(filter, parser->held, parser->size);
    else
        put_sequence(filter, depth, parser->held, terminator);
}

static void take_c1(struct escapes *filter, size_t depth, unsigned char code)
{
    if (!strchr("P[]^_X", code - 0x40)) {
        put_text(filter, depth, "\xef\xbf\xbd", 3);
        return;
    }
    begin(&filter->parsers[depth]);
    filter->parsers[depth].eight_bit = true;
    take(filter, depth, code - 0x40);
}

/* Collects a character that is split across reads, or is not UTF-8. */
static void take_text(struct escapes *filter, size_t depth, unsigned char byte)
{
    struct parser *parser = &filter->parsers[depth];
    unsigned char lead = (unsigned char)parser->character[0];
    size_t size = parser->character_size;
    parser->character_size = 0;
    if (size && (byte & 0xc0) == 0x80) {
        parser->character[size++] = (char)byte;
        if (size < (lead < 0xe0 ? 2U : lead < 0xf0 ? 3U : 4U))
            parser->character_size = size;
        else if (plain_character(parser->character, size))
            put_text(filter, depth, parser->character, size);
        else
            take_c1(filter, depth, lead == 0xc2 ? byte : 0x80);
        return;
    }
    if (size)
        put_text(filter, depth, "\xef\xbf\xbd", 3);
    if (byte == ESC)
        begin(parser);
    else if (byte >= 0xc2 && byte <= 0xf4)
        parser->character[parser->character_size++] = (char)byte;
    else if (byte >= 0x80)
        take_c1(filter, depth, byte < 0xa0 ? byte : 0x80);
    else if (plain_ascii(byte))
        put_text(filter, depth, (const char *)&byte, 1);
}

static void take_control(struct escapes *filter, size_t depth, unsigned char byte)
{
    struct parser *parser = &filter->parsers[depth];
    if (byte == ESC || byte == CAN || byte == SUB || byte > DEL) {
        parser->state = TEXT;
        take_text(filter, depth, byte);
    } else if (byte < ' ' || byte == DEL) {
        /* Terminals execute control characters even in the middle of a sequence. */
        if (plain_ascii(byte) && byte != DEL)
            put_text(filter, depth, (const char *)&byte, 1);
    } else {
        bool first = !parser->size;
        hold(parser, (const char *)&byte, 1);
        if (first && byte == '[')
            parser->state = CONTROL;
        else if (first && strchr("]P_^Xk", byte))
            parser->state = STRING;
        else if (byte >= (parser->state == CONTROL ? '@' : '0'))
            finish(filter, depth, 0);
    }
    /* Programs cut a long sequence for screen into wrappers that follow each other directly. */
    struct parser *inner = parser + 1;
    if (parser->state == STRING && depth < WRAPPERS_MAX && inner->state != TEXT) {
        if (byte == 'P' && parser->screen)
            parser->state = WRAPPER;
        else
            inner->state = TEXT;
    }
}

static void open_wrapper(struct escapes *filter, size_t depth, bool screen)
{
    filter->parsers[depth].state = WRAPPER;
    filter->parsers[depth].screen = screen;
    for (size_t i = depth + 1; i <= WRAPPERS_MAX; i++) {
        filter->parsers[i].state = TEXT;
        filter->parsers[i].character_size = 0;
    }
}

static void take_string(struct escapes *filter, size_t depth, unsigned char byte)
{
    struct parser *parser = &filter->parsers[depth];
    bool may_wrap = depth < WRAPPERS_MAX && !parser->spoiled && parser->held[0] == 'P';
    if (byte == ESC && may_wrap && (parser->size == 1 || str_eq(parser->held, "Ptmux;"))) {
        open_wrapper(filter, depth, parser->size == 1);
        parser->state = WRAPPER_ESCAPE;
    } else if (byte == ESC) {
        parser->state = STRING_ESCAPE;
    } else if (byte == BEL) {
        finish(filter, depth, BEL);
    } else if (parser->eight_bit && byte == 0x9c) {
        if (!parser->spoiled && parser->held[parser->size - 1] == '\xc2')
            parser->held[--parser->size] = '\0';
        finish(filter, depth, '\\');
    } else if (byte == CAN || byte == SUB || (parser->eight_bit && byte == '\n')) {
        /* A stray byte of some other encoding must not swallow more than its line. */
        parser->state = TEXT;
        take_text(filter, depth, byte);
    } else if (byte >= ' ' && byte != DEL) {
        hold(parser, (const char *)&byte, 1);
    }
}

static void take(struct escapes *filter, size_t depth, unsigned char byte)
{
    struct parser *parser = &filter->parsers[depth];
    switch (parser->state) {
    case TEXT:
        take_text(filter, depth, byte);
        break;
    case ESCAPE:
    case CONTROL:
        take_control(filter, depth, byte);
        break;
    case STRING:
        take_string(filter, depth, byte);
        break;
    case STRING_ESCAPE:
        if (byte == '\\') {
            finish(filter, depth, '\\');
        } else {
            begin(parser);
            take_control(filter, depth, byte);
        }
        break;
    case WRAPPER:
        if (byte == ESC)
            parser->state = WRAPPER_ESCAPE;
        else if (byte == '\n' && parser[1].state == TEXT) /* not a wrapper, only binary data */
            parser->state = TEXT;
        else
            take(filter, depth + 1, byte);
        break;
    case WRAPPER_ESCAPE:
        parser->state = byte == '\\' ? TEXT : WRAPPER;
        if (byte != '\\')
            take(filter, depth + 1, ESC);
        if (byte != '\\' && byte != ESC)
            take(filter, depth + 1, byte);
        break;
    }
}

/* ---- The interface ---- */

struct escapes *escapes_new(escapes_sink *sink, void *context)
{
    struct escapes *filter = xcalloc(1, sizeof *filter);
    filter->sink = sink;
    filter->context = context;
    return filter;
}

/* How many of the bytes need no decision: text, or the middle of a sequence. */
static size_t take_many(struct escapes *filter, const char *bytes, size_t size)
{
    struct parser *parser = filter->parsers;
    size_t count = 0;
    if (parser->state == TEXT && !parser->character_size) {
        count = drawing_prefix(bytes, size);
        put(filter, bytes, count);
    } else if (parser->state == CONTROL || parser->state == STRING) {
        unsigned char last = parser->state == CONTROL ? '?' : '~';
        while (count < size && bytes[count] >= ' ' && (unsigned char)bytes[count] <= last)
            count++;
        hold(parser, bytes, count);
    }
    return count;
}

void escapes_feed(struct escapes *filter, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        at += take_many(filter, bytes + at, size - at);
        if (at < size)
            take(filter, 0, (unsigned char)bytes[at++]);
    }
    flush(filter);
}

void escapes_input(struct escapes *filter, const char *bytes, size_t size)
{
    replies_see(&filter->replies, bytes, size);
}

void escapes_settle(struct escapes *filter, int terminal)
{
    replies_drain(&filter->replies, terminal);
}

void escapes_finish(struct escapes *filter, int terminal)
{
    if (terminal >= 0) {
        replies_stop_reports(&filter->replies, terminal);
        escapes_settle(filter, terminal);
    }
    array_each (parser, filter->parsers)
        free(parser->held);
    free(filter);
}

#include "sandbox/keeper/push.h"

#define HEX "0123456789abcdef"
#define FLUSH "0000"

enum { LENGTH_DIGITS = 4, PACKET_MAX = 65520, REF_MAX = 4096, SHA1_HEX = 40, SHA256_HEX = 64 };

static enum reading bad(const char *cause)
{
    failure_set("%s", cause);
    return READ_BAD;
}

/* One pkt-line. A flush-pkt leaves the line null. */
static enum reading read_packet(struct cursor *body, struct cursor *line)
{
    struct cursor digits = cursor_take(body, LENGTH_DIGITS);
    if (digits.overrun)
        return READ_MORE;
    char text[LENGTH_DIGITS + 1] = {0};
    memcpy(text, digits.at, LENGTH_DIGITS);
    size_t size = strtoul(text, NULL, 16);
    if (strspn(text, HEX) != LENGTH_DIGITS || (size && size <= LENGTH_DIGITS) || size > PACKET_MAX)
        return bad("the push has a malformed packet");
    *line = size ? cursor_take(body, size - LENGTH_DIGITS) : (struct cursor){0};
    return line->overrun ? READ_MORE : READ_DONE;
}

/* The length of the object id that starts the text, or 0. */
static size_t id_length(const char *text)
{
    size_t length = strspn(text, HEX);
    return length == SHA1_HEX || length == SHA256_HEX ? length : 0;
}

static enum reading read_line(struct cursor line, struct push *push)
{
    size_t size = line.left - (line.at[line.left - 1] == '\n');
    char *text = arena_alloc(size + 1);
    memcpy(text, line.at, size);
    size_t length = strlen(text), id = id_length(text);
    const char *shallow = str_after(text, "shallow ");
    if (shallow && length == size && id_length(shallow) && !shallow[id_length(shallow)])
        return READ_DONE;
    if (str_eq(text, "push-cert"))
        return bad("a signed push cannot be checked; push without --signed");
    /* Only the first command has capabilities after a NUL. On a later one, servers differ. */
    if (!id || text[id] != ' ' || id_length(text + id + 1) != id || text[2 * id + 1] != ' ' ||
        length > REF_MAX || (length < size && push->commands.count))
        return bad("the push has a malformed command");
    if (length < size)
        push->side_band = strstr(strf(" %s ", text + length + 1), " side-band-64k ") != NULL;
    vec_push(&push->commands, {text + 2 * id + 2, .deletes = strspn(text + id + 1, "0") == id});
    return READ_DONE;
}

static enum reading read_commands(struct cursor body, bool whole, struct push *push)
{
    for (;;) {
        struct cursor line = {0};
        enum reading state = read_packet(&body, &line);
        if (state == READ_DONE && !line.at)
            break;
        if (state != READ_DONE || (state = read_line(line, push)) != READ_DONE)
            return state;
    }
    if (whole && !body.left)
        return READ_DONE;
    /* On GitLab, a push option can merge the branch into another. */
    struct cursor next = cursor_take(&body, strlen("PACK"));
    if (next.overrun)
        return READ_MORE;
    return memcmp(next.at, "PACK", next.left) == 0 ? READ_DONE
                                                   : bad("push options (-o) are not allowed");
}

enum reading push_read(const uint8_t *bytes, size_t size, bool whole, struct push *push)
{
    *push = (struct push){0};
    enum reading state = read_commands((struct cursor){bytes, size, false}, whole, push);
    return state == READ_MORE && whole ? bad("the push ends early") : state;
}

static const char *packet(const char *text)
{
    return strf("%04zx%s", strlen(text) + LENGTH_DIGITS, text);
}

static void add_line(struct buffer *report, const struct push *push, const char *line)
{
    buffer_addf(report, "%s", push->side_band ? packet(strf("\1%s", line)) : line);
}

struct buffer push_report(const struct push *push)
{
    struct buffer report = {0};
    add_line(&report, push, packet("unpack ok\n"));
    vec_each (command, &push->commands)
        add_line(&report, push, packet(strf("ng %s %.2000s\n", command->ref, command->refusal)));
    add_line(&report, push, FLUSH);
    if (push->side_band)
        buffer_addf(&report, FLUSH);
    return report;
}

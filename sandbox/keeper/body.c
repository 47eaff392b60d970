#include "sandbox/keeper/body.h"

struct body body_begin(struct http_framing framing)
{
    return (struct body){framing, framing.kind == FRAMING_NONE ? UINT64_MAX : framing.size,
                         .whole = framing.kind == FRAMING_COUNTED && !framing.size};
}

static enum reading take_chunk_head(struct body *body, struct bytes *in)
{
    size_t size;
    uint64_t data_size;
    enum reading reading = http_read_chunk_head(in->at, in->count, !body->begun, &size, &data_size);
    if (reading != READ_DONE)
        return in->count >= WINDOW ? READ_BAD : reading;
    bytes_drop(in, size);
    body->left = data_size;
    body->begun = true;
    body->whole = !data_size;
    return READ_DONE;
}

enum reading body_take(struct body *body, struct peer *from, struct bytes *data)
{
    struct bytes *in = &from->in;
    enum reading reading = READ_DONE;
    while (!body->whole && in->count && reading == READ_DONE) {
        if (!body->left) {
            reading = take_chunk_head(body, in);
            continue;
        }
        size_t size = body->left < in->count ? body->left : in->count;
        if (data)
            bytes_move(in, data, size);
        else
            bytes_drop(in, size);
        body->left -= size;
        body->whole = body->framing.kind == FRAMING_COUNTED && !body->left;
    }
    body->whole |= body->framing.kind == FRAMING_NONE && from->ended;
    return body->whole ? READ_DONE : reading == READ_BAD || from->ended ? READ_BAD : READ_MORE;
}

void body_put(const struct body *body, struct bytes *data, struct bytes *to)
{
    bool chunked = body->framing.kind == FRAMING_CHUNKED, some = data->count;
    if (chunked && some)
        bytes_add_text(to, strf("%zx\r\n", data->count));
    bytes_move(data, to, data->count);
    if (chunked && some)
        bytes_add_text(to, "\r\n");
    if (chunked && body->whole)
        bytes_add_text(to, "0\r\n\r\n");
}

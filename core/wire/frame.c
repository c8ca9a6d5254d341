#include "core/wire/frame.h"

#include "core/base/secret.h"

#include <endian.h>
#include <string.h>

struct header {
    uint32_t length; /* these two are big-endian */
    uint32_t job;
    uint8_t type;
    uint8_t step;
    uint8_t stream;
    uint8_t zero;
};
static_assert(sizeof(struct header) == FRAME_HEADER_SIZE, "the header has no padding");

enum frame_status frame_peek(struct evbuffer *input, size_t limit, struct frame *frame)
{
    struct header header;
    if (evbuffer_copyout(input, &header, sizeof(header)) < (ev_ssize_t)sizeof(header))
        return FRAME_PARTIAL;
    size_t length = be32toh(header.length);
    if (header.type < FRAME_PING || header.type >= FRAME_TYPE_END || header.zero != 0 || length > limit)
        return FRAME_BROKEN;
    if (evbuffer_get_length(input) < sizeof(header) + length)
        return FRAME_PARTIAL;
    const char *start = allocated(evbuffer_pullup(input, (ev_ssize_t)(sizeof(header) + length)));
    *frame = (struct frame){
        .type = header.type,
        .job = be32toh(header.job),
        .step = header.step,
        .stream = header.stream,
        .length = length,
        .payload = start + sizeof(header),
    };
    return FRAME_READY;
}

size_t frame_missing(struct evbuffer *input)
{
    struct header header;
    if (evbuffer_copyout(input, &header, sizeof(header)) < (ev_ssize_t)sizeof(header))
        return 0;
    size_t size = sizeof(header) + be32toh(header.length);
    return size - MIN(size, evbuffer_get_length(input));
}

void frame_drain(struct evbuffer *input, const struct frame *frame)
{
    if (frame->type == FRAME_SECRET || frame->type == FRAME_PASSWORD)
        explicit_bzero((char *)frame->payload, frame->length);
    evbuffer_drain(input, FRAME_HEADER_SIZE + frame->length);
}

void frame_encode_header(char header[FRAME_HEADER_SIZE], const struct frame *frame)
{
    struct header fields = {
        .length = htobe32((uint32_t)frame->length),
        .job = htobe32(frame->job),
        .type = (uint8_t)frame->type,
        .step = frame->step,
        .stream = frame->stream,
    };
    memcpy(header, &fields, sizeof(fields));
}

void frame_write(struct evbuffer *output, const struct frame *frame)
{
    /* In one piece, so that the reader's frame_peek need not move it. */
    struct evbuffer_iovec room;
    if (evbuffer_reserve_space(output, (ev_ssize_t)(FRAME_HEADER_SIZE + frame->length), &room, 1) != 1)
        allocated(NULL);
    frame_encode_header(room.iov_base, frame);
    if (frame->length > 0)
        memcpy((char *)room.iov_base + FRAME_HEADER_SIZE, frame->payload, frame->length);
    room.iov_len = FRAME_HEADER_SIZE + frame->length;
    evbuffer_commit_space(output, &room, 1);
}

void frame_write_empty(struct evbuffer *output, enum frame_type type, uint32_t job)
{
    frame_write(output, &(struct frame){.type = type, .job = job});
}

void frame_write_json(struct evbuffer *output, struct frame frame, json_object *json)
{
    frame.payload = js_print(json, &frame.length);
    frame_write(output, &frame);
    json_object_put(json);
}

void frame_write_count(struct evbuffer *output, struct frame frame, uint64_t count)
{
    uint64_t encoded = htobe64(count);
    frame.payload = (const char *)&encoded;
    frame.length = sizeof(encoded);
    frame_write(output, &frame);
}

bool frame_read_count(const struct frame *frame, uint64_t *count)
{
    if (frame->length != sizeof(*count))
        return false;
    memcpy(count, frame->payload, sizeof(*count));
    *count = be64toh(*count);
    return *count <= FRAME_COUNT_LIMIT;
}

static void wipe_when_sent(const void *, size_t, void *secret)
{
    secret_free(secret);
}

bool frame_write_secret(struct evbuffer *output, enum frame_type type, uint32_t job,
                        const struct secret *secret)
{
    struct secret *copy = secret_new();
    if (!copy)
        return false;
    secret_add(copy, secret->data, secret->len);
    char header[FRAME_HEADER_SIZE];
    frame_encode_header(header, &(struct frame){.type = type, .job = job, .length = copy->len});
    if (evbuffer_add(output, header, sizeof(header)) != 0 ||
        evbuffer_add_reference(output, copy->data, copy->len, wipe_when_sent, copy) != 0)
        allocated(NULL);
    return true;
}

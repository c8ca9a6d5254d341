/*
 * Both directions of a link. The first byte chooses a reader for the rest. Whatever a reader accepts is
 * harmless, and reads the same once it is written again. A stream reads the same however it is cut up.
 */
#include "core/wire/greeting.h"
#include "core/wire/messages.h"
#include "tests/fuzz/support.h"

#define STREAM_FRAME_LIMIT 300

/* Reads a payload and, if it is accepted, writes it as a frame. */
typedef bool relay(const struct frame *frame, struct evbuffer *out, struct problem *problem);

static bool relay_hello(const struct frame *frame, struct evbuffer *out, struct problem *problem)
{
    struct hello hello;
    if (!hello_read(frame, &hello, problem))
        return false;
    assert(is_hex(hello.gate, TOKEN_SIZE - 1) && is_harmless(hello.user) && is_harmless(hello.hostname));
    assert(is_harmless(hello.boot_id) && is_harmless(hello.machine) && is_harmless(hello.policy_problem));
    hello_write(out, &hello);
    return true;
}

static bool relay_offer(const struct frame *frame, struct evbuffer *out, struct problem *problem)
{
    static const char asked[] = "{\"time\":\"2027-01-01T00:00:00Z\",\"pipeline\":[[\"id\"],[\"/bin/wc\"]]}";
    static struct request *request;
    if (!request)
        request = parse_request((struct text){asked, strlen(asked)});
    struct offer offer;
    if (!offer_read(frame, request, &offer, problem))
        return false;
    assert(offer.privileged && offer.program_count == 2 && is_hex(offer.challenge, TOKEN_SIZE - 1));
    for (size_t i = 0; i < offer.program_count; i++) {
        const char *path = offer.programs[i].path;
        assert(!path || (path[0] == '/' && strcmp(strrchr(path, '/'), i == 0 ? "/id" : "/wc") == 0));
        assert(is_harmless(path));
    }
    offer_write(out, 1, &offer);
    offer_free(&offer);
    return true;
}

static bool relay_question(const struct frame *frame, struct evbuffer *out, struct problem *problem)
{
    struct question question;
    if (!question_read(frame, &question, problem))
        return false;
    assert(is_harmless(question.text));
    question_write(out, 1, &question);
    return true;
}

static bool relay_step_end(const struct frame *frame, struct evbuffer *out, struct problem *problem)
{
    struct step_end end;
    if (!step_end_read(frame, &end, problem))
        return false;
    assert(end.stage_count > 0 && end.stage_count <= STEP_MOST_STAGES && file_state_name(end.file_state));
    assert(is_harmless(end.file_path) && is_harmless(end.message));
    for (size_t i = 0; i < end.stage_count; i++)
        assert(end.stages[i].exit_code >= 0 && end.stages[i].exit_code <= 255);
    step_end_write(out, 1, 0, &end);
    step_end_free(&end);
    return true;
}

static bool relay_result(const struct frame *frame, struct evbuffer *out, struct problem *problem)
{
    struct result result;
    if (!result_read(frame, &result, problem))
        return false;
    assert(strcmp(outcome_name(result.outcome), "denied") != 0 && is_harmless(result.message.text));
    result_write(out, 1, &result);
    return true;
}

static bool relay_order(const struct frame *frame, struct evbuffer *out, struct problem *problem)
{
    struct order order;
    if (!order_read(frame, &order, problem))
        return false;
    const struct request_fields *fields = request_fields(order.request);
    assert(order.session > 0 && fields->action == ACTION_EXEC && order.first_step < fields->step_count);
    struct buf payload = {};
    order_print(&payload, &order);
    frame_write(out, &(struct frame){FRAME_REQUEST, .payload = payload.data, .length = payload.len});
    buf_free(&payload);
    request_free(order.request);
    return true;
}

static bool relay_answer(const struct frame *frame, struct evbuffer *out, struct problem *problem)
{
    struct answer answer;
    if (!answer_read(frame, &answer, problem))
        return false;
    assert(is_hex(answer.challenge, TOKEN_SIZE - 1));
    answer_write(out, 1, &answer);
    return true;
}

static bool relay_attach(const struct frame *frame, struct evbuffer *out, struct problem *problem)
{
    struct attach attach;
    if (!attach_read(frame, &attach, problem))
        return false;
    assert(is_hex(attach.gate, TOKEN_SIZE - 1) && is_hex(attach.token, TOKEN_SIZE - 1));
    attach_write(out, 1, &attach);
    return true;
}

/* Also frees them. */
static void check_equal(struct evbuffer *one, struct evbuffer *other)
{
    size_t length = evbuffer_get_length(one);
    assert(length == evbuffer_get_length(other));
    assert(length == 0 || memcmp(evbuffer_pullup(one, -1), evbuffer_pullup(other, -1), length) == 0);
    evbuffer_free(one);
    evbuffer_free(other);
}

static void check_payload(relay *pass_on, struct text payload)
{
    struct evbuffer *once = evbuffer_new();
    struct evbuffer *twice = evbuffer_new();
    struct problem problem = {""};
    struct frame frame = {.payload = payload.data, .length = payload.len};
    if (pass_on(&frame, once, &problem)) {
        assert(frame_peek(once, FRAME_LIMIT_TO_ROUTER, &frame) == FRAME_READY);
        assert(pass_on(&frame, twice, &problem));
    } else {
        check_refusal(&problem);
    }
    check_equal(once, twice);
}

/* Returns false if the stream is broken. */
static bool copy_frames(struct evbuffer *input, struct evbuffer *out)
{
    struct frame frame;
    enum frame_status status;
    while ((status = frame_peek(input, STREAM_FRAME_LIMIT, &frame)) == FRAME_READY) {
        assert(frame.type >= FRAME_PING && frame.type < FRAME_TYPE_END && frame.length <= STREAM_FRAME_LIMIT);
        char header[FRAME_HEADER_SIZE];
        frame_encode_header(header, &frame);
        assert(memcmp(header, frame.payload - sizeof(header), sizeof(header)) == 0);
        uint64_t count = 0;
        assert(!frame_read_count(&frame, &count) || count <= FRAME_COUNT_LIMIT);
        frame_write(out, &frame);
        frame_drain(input, &frame);
    }
    return status == FRAME_PARTIAL;
}

/* The frames that were read, and then how it ended. */
static struct evbuffer *read_stream(struct text stream, size_t piece, enum greeting greeting)
{
    struct evbuffer *input = evbuffer_new();
    struct evbuffer *out = evbuffer_new();
    struct problem problem = {""};
    bool whole = true;
    for (size_t at = 0; whole && at < stream.len; at += piece) {
        evbuffer_add(input, stream.data + at, MIN(piece, stream.len - at));
        if (greeting == GREETING_AWAITED)
            greeting = greeting_find(input, &problem);
        whole = greeting == GREETING_OK ? copy_frames(input, out) : greeting == GREETING_AWAITED;
    }
    assert(is_harmless(problem.text));
    evbuffer_add_printf(out, "%d %d %s", greeting, whole, problem.text);
    evbuffer_free(input);
    return out;
}

void fuzz(struct text input)
{
    static relay *const relays[] = {relay_hello,  relay_offer, relay_question, relay_step_end,
                                    relay_result, relay_order, relay_answer,   relay_attach};
    size_t choice = take_byte(&input) % 16;
    if (choice < COUNT_OF(relays)) {
        check_payload(relays[choice], input);
        return;
    }
    enum greeting start = choice == COUNT_OF(relays) ? GREETING_AWAITED : GREETING_OK;
    size_t piece = 1 + take_byte(&input);
    check_equal(read_stream(input, piece, start), read_stream(input, input.len, start));
}

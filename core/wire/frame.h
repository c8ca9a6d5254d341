/*
 * The frames between router and gate: a 12-byte header, then JSON for control or raw bytes for data.
 * The router numbers the jobs on a link from 1 and never uses a number twice; both ends ignore frames for a
 * job that they no longer have. docs/architecture.md tells the order of frames.
 */
#pragma once

#include "core/base/json.h"

#include <event2/buffer.h>

#define FRAME_HEADER_SIZE 12
#define FRAME_COUNT_LIMIT (UINT64_C(1) << 50) /* so that sums of counts cannot overflow */
#define FRAME_CHUNK (256 * KIB)               /* the most in an OUTPUT, DATA or AGENT_DATA frame */
#define FRAME_LIMIT_TO_ROUTER (512 * KIB)
#define FRAME_LIMIT_TO_GATE (7 * MIB) /* printing JSON can make a request six times as long */
#define FRAME_WINDOW (8 * MIB)        /* bytes that may be under way before a CREDIT */
#define LINK_PING_MS 3400             /* the router pings each link this often */
#define LINK_SILENCE_MS 60000         /* after which a gate takes its link for dead */

enum frame_type {
    /* Router to gate */
    FRAME_PING = 1,
    FRAME_REQUEST,         /* an order, which the gate answers with OFFER or RESULT */
    FRAME_REQUEST_GRANTED, /* an order and "use your grant": it runs, with no OFFER, or is refused */
    FRAME_SECRET,          /* raw; comes just before the ANSWER of a request that has one */
    FRAME_ANSWER,          /* an answer */
    FRAME_RELEASE,         /* forget the job: withdraws its offer, or drops its kept result and spool */
    FRAME_CANCEL,          /* kill it; a RESULT follows */
    FRAME_REVOKE,          /* the header's `job` is the session whose grant ends; 0 ends all */
    FRAME_PASSWORD,        /* raw: the reply to a QUESTION */
    FRAME_NO_PASSWORD,     /* the operator gave none; the job ends as not_started */
    FRAME_DATA,            /* raw: the next bytes of a write step's source, up to its size */
    FRAME_DATA_FAILED,     /* the source cannot be read to its size */
    FRAME_ATTACH,          /* an attach: replay and carry on, under this number, a job from an earlier link */

    /* Gate to router */
    FRAME_PONG,
    FRAME_HELLO,         /* a hello: the first frame, once */
    FRAME_OFFER,         /* an offer */
    FRAME_QUESTION,      /* a question from sudo or PAM; one at a time for each job */
    FRAME_AUTHENTICATED, /* the last PASSWORD was accepted, or the QUESTION needs no reply any more */
    FRAME_OUTPUT,        /* raw; header `step`, and `stream`: 0 is stdout, 1 + N is stage N's stderr */
    FRAME_GAP,           /* a count of bytes of that stream that were not kept, in a replay */
    FRAME_STEP_END,      /* a step_end for the header's `step`, after all its output */
    FRAME_RESULT,        /* a result: the job's last frame. The gate keeps the job until RELEASE */

    /* Both ways */
    /*
     * A count of bytes. From the gate: room for that much more DATA, of which none may come before the first
     * CREDIT. From the router, for a paced order: room for more OUTPUT, beyond the first FRAME_WINDOW.
     */
    FRAME_CREDIT,
    FRAME_AGENT_DATA,  /* raw; `stream` numbers the connections to the SSH agent; a new number opens one */
    FRAME_AGENT_CLOSE, /* each end sends it once for a connection; then its number is free again */
    FRAME_TYPE_END,
};

struct frame {
    enum frame_type type;
    uint32_t job;
    uint8_t step;
    uint8_t stream;
    size_t length;
    const char *payload; /* set by frame_peek, and valid until the input changes */
};

enum frame_status {
    FRAME_PARTIAL,
    FRAME_READY,
    FRAME_BROKEN, /* an unknown type, or longer than `limit` */
};

/* Looks at the next frame. frame_drain() then removes it, and wipes it first if it carries a secret. */
enum frame_status frame_peek(struct evbuffer *input, size_t limit, struct frame *frame);
void frame_drain(struct evbuffer *input, const struct frame *frame);
/* How many bytes the next frame still lacks; 0 if that is not yet known. */
size_t frame_missing(struct evbuffer *input);

/* Writes the header and `length` bytes from `payload`. */
void frame_write(struct evbuffer *output, const struct frame *frame);
/* Writes only the header, for a caller that adds `length` bytes itself. */
void frame_encode_header(char header[FRAME_HEADER_SIZE], const struct frame *frame);
void frame_write_empty(struct evbuffer *output, enum frame_type type, uint32_t job);
/* These two ignore the frame's payload. The first takes over `json`. */
void frame_write_json(struct evbuffer *output, struct frame frame, json_object *json);
void frame_write_count(struct evbuffer *output, struct frame frame, uint64_t count);
bool frame_read_count(const struct frame *frame, uint64_t *count);

struct secret;
/* Writes a SECRET or PASSWORD frame from memory that is locked, and wiped once it has been sent. */
bool frame_write_secret(struct evbuffer *output, enum frame_type type, uint32_t job,
                        const struct secret *secret);

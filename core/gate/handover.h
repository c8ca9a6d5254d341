/*
 * How a job gets from the gate that started it to a gate with a live link. The first listens on an abstract
 * socket named by a digest of its id. The second connects once for each job, and sends ATTACH with another
 * digest as proof. The first replies with the id itself as its own proof, and then frames are relayed.
 */
#pragma once

#include "core/gate/jobs.h"

/* The first gate's side. */
struct visitors;

/* `taken_over` is called before a proven visitor learns anything; `left` after one has gone. */
struct visitors *visitors_new(struct event_base *base, struct jobs *jobs, const char gate[TOKEN_SIZE],
                              void (*taken_over)(void *arg), void (*left)(void *arg), void *arg);
void visitors_free(struct visitors *visitors);
/* Sends away those that have proved nothing in time. Returns how many others there are. */
size_t visitors_tidy(struct visitors *visitors);

/* The second gate's side. */
struct relays;

struct relays *relays_new(struct runtime *runtime, struct peer *link);
void relays_free(struct relays *relays);
/* Tells the job from its gate if that lives, else from the spool, else says what can be known. */
void relays_attach(struct relays *relays, const struct attach *attach, uint32_t number);
/* The same without asking its gate, which is this one. */
void relays_attach_spooled(struct relays *relays, const struct attach *attach, uint32_t number);
/* False if the frame's job is not one of these. */
bool relays_frame(struct relays *relays, const struct frame *frame);
void relays_link_drained(struct relays *relays);

#define HANDOVER_ADDRESS "address"
#define HANDOVER_PROOF "proof"
#define HANDOVER_MS 10000

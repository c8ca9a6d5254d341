/* Named queues that let only a few go at a time, in order of arrival. */
#pragma once

#include <event2/event.h>

struct turns;
struct turn;

/* Called once, from the loop. `granted` is false after turn_dismiss_queue. */
typedef void turn_came(void *arg, bool granted);

struct turns *turns_new(struct event_base *base);
void turns_free(struct turns *turns);

struct turn *turn_await(struct turns *turns, const char *name, unsigned most, turn_came *came, void *arg);
/*
 * Lets the next one go after this long, unless it is called again. One who is stuck then starves nobody. It
 * waits longer where turns that succeed are slow too: more at once would only slow them further.
 */
void turn_lapse_in(struct turn *turn, int64_t milliseconds);
void turn_note_success(struct turn *turn);
/* Notes that what the queue is waiting for still answers. */
void turn_note_life(struct turn *turn);
/* Sends away all who wait, unless life was noted since this turn came. */
void turn_dismiss_queue(struct turn *turn);
/* At any time. Accepts NULL. */
void turn_free(struct turn *turn);

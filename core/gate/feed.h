/* The gate's end of a command's input. */
#pragma once

#include "core/request/step.h"

#include <event2/event.h>

struct feed;

/* Takes over `fd`. `first` is borrowed. Nothing is written before feed_start(). */
struct feed *feed_new(struct event_base *base, int fd, struct text first,
                      void (*consumed)(void *arg, size_t length), void *arg);
void feed_start(struct feed *feed);
void feed_add(struct feed *feed, const char *data, size_t length);
void feed_lend(struct feed *feed, struct text text);
void feed_finish(struct feed *feed);
/* Accepts NULL. */
void feed_free(struct feed *feed);

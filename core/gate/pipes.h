/* The gate's ends of a command's pipes. */
#pragma once

#include "core/request/step.h"

#include <event2/event.h>

/* One stream of output. */
struct tap;
/* `data` is NULL at the end of the stream. It must not free the tap. */
typedef void tap_reader(void *arg, unsigned stream, const char *data, size_t length);

/* Takes over `fd`. It starts paused. */
struct tap *tap_new(struct event_base *base, int fd, unsigned stream, tap_reader *reader, void *arg);
void tap_flow(struct tap *tap, bool flowing);
bool tap_is_open(const struct tap *tap);
/* Passes on what is in the pipe now, paused or not. */
void tap_drain(struct tap *tap);
/* A child that was left running may write on, unread, without meeting SIGPIPE. Accepts NULL. */
void tap_free(struct tap *tap);

/* A command's input. */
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

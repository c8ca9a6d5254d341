/* The gate's end of one stream of a command's output. */
#pragma once

#include <event2/event.h>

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

/* Watching, widening and closing descriptors. */
#pragma once

#include "core/base/mem.h"

#include <event2/event.h>

#define USUAL_PIPE (64 * KIB)
#define COMMAND_PIPE (512 * KIB) /* for a command's pipe that has turned out to be busy */

/* Closes a descriptor that is above 0, and sets the slot to 0. */
void close_slot(int *fd);

struct event *watch_readable(struct event_base *base, int fd, event_callback_fn callback, void *arg);
/* Frees the event, if there is one, and closes its descriptor. */
void close_watched(struct event **slot);

/* Tries it once, as *tried records. It only saves switches, so a refusal does no harm. */
void widen_pipe(int fd, size_t size, bool *tried);

/* Time: for deadlines, and as ISO 8601 text. */
#pragma once

#include <stdint.h>
#include <time.h>

#define TIME_TEXT_SIZE 32

struct event;

/* Milliseconds on a clock that nobody can set, and that goes on while the machine sleeps. */
int64_t now_ms(void);

/* Starts or restarts a libevent timer. */
void timer_start(struct event *timer, int64_t milliseconds);

/* The present, as 2027-01-04T22:53:02.123Z. */
void time_now_text(char text[TIME_TEXT_SIZE]);

/* Reads YYYY-MM-DDTHH:MM:SS with an optional fraction, which is dropped, and zone, which is UTC if absent. */
bool time_parse(const char *text, time_t *seconds);

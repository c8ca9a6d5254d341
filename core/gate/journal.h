/* The gate's lines in its host's syslog. They never hold input, file text or secrets, and never wait. */
#pragma once

#include "core/base/mem.h"

#include <event2/event.h>

struct journal;

struct journal *journal_new(struct event_base *base);
/* Sends what is left. */
void journal_free(struct journal *journal);

/* One line about the job with that token. It is sent after whatever else this turn of the loop has to do. */
void journal_write(struct journal *journal, const char *token, const char *format, ...) PRINTF_LIKE(3, 4);
void journal_flush(struct journal *journal);

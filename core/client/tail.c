#include "core/client/tail.h"

#include "core/base/clock.h"
#include "core/client/reply.h"

#include <stdio.h>

#define QUIET_MS 200

void tail_ask(struct tail *tail, struct connection *connection, const char *job)
{
    if (!tail->wanted || !tail->running || tail->asked[0] || now_ms() < tail->next_ask)
        return;
    struct problem ignored;
    json_object *request = new_page_request(job, NULL, false, tail->shown, MIB);
    if (connection_send(connection, request, -1, &ignored))
        snprintf(tail->asked, sizeof(tail->asked), "%s", field_text(request, "id"));
    json_object_put(request);
}

uint64_t tail_take(struct tail *tail, json_object *message, struct buf *bytes)
{
    if (field_is(message, "event", "progress"))
        tail->running = field_is(message, "phase", "running") && js_int(message, "total") == 1;
    if (!tail->asked[0] || !field_is(message, "id", tail->asked))
        return 0;
    tail->asked[0] = '\0';
    tail->wanted = field_is(message, "status", "ok");
    field_decode(bytes, message, "data");
    if (bytes->len == 0) {
        tail->next_ask = now_ms() + QUIET_MS;
        return 0;
    }
    uint64_t gap = (uint64_t)js_int(message, "offset") - tail->shown;
    tail->shown += gap + bytes->len;
    return gap;
}

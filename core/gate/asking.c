#include "core/gate/asking.h"

#include <stdlib.h>

#define REPLY_MS ((int64_t)15 * 60 * 1000)

struct asking {
    struct runtime *runtime;
    struct report *report;
    struct question question;
    reply_handler *handler; /* NULL: no question is open */
    void *arg;
    struct event *deadline;
    int64_t asked_at;
    int64_t waited_ms;
    bool unsettled;
    bool declined;
};

static void on_deadline(evutil_socket_t, short, void *asking)
{
    asking_decline(asking);
}

struct asking *asking_new(struct runtime *runtime, struct report *report)
{
    struct asking *asking = xcalloc(1, sizeof(*asking));
    asking->runtime = runtime;
    asking->report = report;
    asking->deadline = allocated(evtimer_new(runtime->base, on_deadline, asking));
    return asking;
}

void asking_free(struct asking *asking)
{
    if (!asking)
        return;
    asking_stop(asking);
    event_free(asking->deadline);
    free(asking);
}

void asking_repeat(struct asking *asking)
{
    struct peer *link = report_link(asking->report);
    if (link && asking->handler)
        question_write(peer_output(link), report_number(asking->report), &asking->question);
}

bool asking_ask(struct asking *asking, const struct question *question, reply_handler *handler, void *arg)
{
    if (asking->declined || asking->handler)
        return false;
    asking->question = *question;
    asking->handler = handler;
    asking->arg = arg;
    asking->asked_at = now_ms();
    asking->unsettled = true;
    asking->runtime->open_questions++;
    timer_start(asking->deadline, REPLY_MS);
    asking_repeat(asking);
    return true;
}

void asking_stop(struct asking *asking)
{
    if (!asking->handler)
        return;
    asking->waited_ms = asking_waited_ms(asking);
    asking->handler = NULL;
    asking->runtime->open_questions--;
    event_del(asking->deadline);
}

static void hand_over(struct asking *asking, struct secret *reply)
{
    reply_handler *handler = asking->handler;
    asking_stop(asking);
    if (handler)
        handler(asking->arg, reply);
}

void asking_decline(struct asking *asking)
{
    asking->declined = true;
    hand_over(asking, NULL);
}

void asking_reply(struct asking *asking, const struct frame *frame)
{
    if (!asking->handler)
        return;
    struct secret *reply = secret_new();
    if (reply && secret_add(reply, frame->payload, frame->length)) {
        hand_over(asking, reply);
        return;
    }
    secret_free(reply);
    asking_decline(asking);
}

void asking_accepted(struct asking *asking)
{
    struct peer *link = report_link(asking->report);
    if (link && asking->unsettled)
        frame_write_empty(peer_output(link), FRAME_AUTHENTICATED, report_number(asking->report));
    asking->unsettled = false;
}

bool asking_is_open(const struct asking *asking)
{
    return asking->handler != NULL;
}

bool asking_is_unsettled(const struct asking *asking)
{
    return asking->unsettled;
}

int64_t asking_waited_ms(const struct asking *asking)
{
    return asking->waited_ms + (asking->handler ? now_ms() - asking->asked_at : 0);
}

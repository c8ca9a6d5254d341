#include "transport/turns.h"

#include "core/base/clock.h"
#include "core/base/map.h"
#include "core/base/mem.h"

#include <stdlib.h>
#include <sys/queue.h>

#define STUCK_AFTER_USUAL 2
#define AVERAGED_TURNS 4

enum turn_state {
    WAITING,
    CALLED, /* holds a place, and has yet to be told */
    GOING,
    DISMISSED, /* has yet to be told */
    OVER,
};

struct turn {
    TAILQ_ENTRY(turn) line;
    struct queue *queue;
    enum turn_state state;
    struct event *event;
    uint64_t life_at_start;
    int64_t start_ms;
    turn_came *came;
    void *arg;
};

struct queue {
    struct turns *turns;
    char *name;
    TAILQ_HEAD(, turn) waiting;
    unsigned free_places;
    size_t members;
    uint64_t signs_of_life;
    int64_t usual_ms; /* a moving average over the turns that succeeded */
};

struct turns {
    struct event_base *base;
    struct map *queues;
};

struct turns *turns_new(struct event_base *base)
{
    struct turns *turns = xcalloc(1, sizeof(*turns));
    *turns = (struct turns){.base = base, .queues = map_new()};
    return turns;
}

void turns_free(struct turns *turns)
{
    map_free(turns->queues, NULL);
    free(turns);
}

static void call_first(struct queue *queue, enum turn_state state)
{
    struct turn *turn = TAILQ_FIRST(&queue->waiting);
    TAILQ_REMOVE(&queue->waiting, turn, line);
    turn->state = state;
    turn->life_at_start = queue->signs_of_life;
    turn->start_ms = now_ms();
    timer_start(turn->event, 0);
}

static void fill_places(struct queue *queue)
{
    for (; queue->free_places > 0 && !TAILQ_EMPTY(&queue->waiting); queue->free_places--)
        call_first(queue, CALLED);
}

static void leave(struct turn *turn)
{
    if (turn->state == WAITING)
        TAILQ_REMOVE(&turn->queue->waiting, turn, line);
    if (turn->state == CALLED || turn->state == GOING)
        turn->queue->free_places++;
    turn->state = OVER;
    fill_places(turn->queue);
}

static void on_event(evutil_socket_t, short, void *arg)
{
    struct turn *turn = arg;
    if (turn->state == GOING) {
        int64_t patience = turn->start_ms + STUCK_AFTER_USUAL * turn->queue->usual_ms - now_ms();
        if (patience > 0)
            timer_start(turn->event, patience);
        else
            leave(turn);
        return;
    }
    turn->state = turn->state == CALLED ? GOING : OVER;
    turn->came(turn->arg, turn->state == GOING);
}

struct turn *turn_await(struct turns *turns, const char *name, unsigned most, turn_came *came, void *arg)
{
    struct queue *queue = map_get(turns->queues, name);
    if (!queue) {
        queue = xcalloc(1, sizeof(*queue));
        *queue = (struct queue){.turns = turns, .name = xstrdup(name), .free_places = most};
        TAILQ_INIT(&queue->waiting);
        map_put(turns->queues, name, queue);
    }
    struct turn *turn = xcalloc(1, sizeof(*turn));
    *turn = (struct turn){.queue = queue, .came = came, .arg = arg};
    turn->event = allocated(evtimer_new(turns->base, on_event, turn));
    queue->members++;
    TAILQ_INSERT_TAIL(&queue->waiting, turn, line);
    fill_places(queue);
    return turn;
}

void turn_lapse_in(struct turn *turn, int64_t milliseconds)
{
    if (turn->state == GOING)
        timer_start(turn->event, milliseconds);
}

void turn_note_success(struct turn *turn)
{
    struct queue *queue = turn->queue;
    queue->usual_ms += (now_ms() - turn->start_ms - queue->usual_ms) / AVERAGED_TURNS;
}

void turn_note_life(struct turn *turn)
{
    turn->queue->signs_of_life++;
}

void turn_dismiss_queue(struct turn *turn)
{
    struct queue *queue = turn->queue;
    while (queue->signs_of_life == turn->life_at_start && !TAILQ_EMPTY(&queue->waiting))
        call_first(queue, DISMISSED);
}

void turn_free(struct turn *turn)
{
    if (!turn)
        return;
    struct queue *queue = turn->queue;
    leave(turn);
    event_free(turn->event);
    free(turn);
    if (--queue->members > 0)
        return;
    map_remove(queue->turns->queues, queue->name);
    free(queue->name);
    free(queue);
}

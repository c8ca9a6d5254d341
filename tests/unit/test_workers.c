/* No worker thread may end while the process exits: libraries free their state at both moments. */
#include "core/base/workers.h"

#include "core/base/mem.h"

#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#define LINGER_US 30000

struct probe {
    pthread_key_t key;
    sem_t began;
    sem_t may_finish;
    atomic_bool thread_ended;
    bool done;
};

static void on_thread_end(void *arg)
{
    struct probe *probe = arg;
    usleep(LINGER_US);
    probe->thread_ended = true;
}

static void work(void *arg)
{
    struct probe *probe = arg;
    pthread_setspecific(probe->key, probe);
    sem_post(&probe->began);
    sem_wait(&probe->may_finish);
}

static void done(void *arg)
{
    struct probe *probe = arg;
    probe->done = true;
}

static struct workers *start(struct event_base *base, struct probe *probe)
{
    pthread_key_create(&probe->key, on_thread_end);
    sem_init(&probe->began, 0, 0);
    sem_init(&probe->may_finish, 0, 0);
    struct workers *workers = workers_new(base, 2);
    workers_run(workers, work, done, probe);
    sem_wait(&probe->began);
    return workers;
}

static void test_an_idle_thread_has_ended_once_the_stop_returns(void **)
{
    static struct probe probe;
    struct event_base *base = event_base_new();
    struct workers *workers = start(base, &probe);
    sem_post(&probe.may_finish);
    while (!probe.done)
        event_base_loop(base, EVLOOP_ONCE);
    workers_stop(workers);
    assert_true(probe.thread_ended);
    event_base_free(base);
}

static void test_a_busy_thread_neither_holds_up_the_stop_nor_ends_after_it(void **)
{
    static struct probe probe;
    struct event_base *base = event_base_new();
    workers_stop(start(base, &probe));
    sem_post(&probe.may_finish);
    usleep(5 * LINGER_US);
    assert_false(probe.thread_ended || probe.done);
    event_base_free(base);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_idle_thread_has_ended_once_the_stop_returns),
        cmocka_unit_test(test_a_busy_thread_neither_holds_up_the_stop_nor_ends_after_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

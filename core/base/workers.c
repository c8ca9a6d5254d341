#include "core/base/workers.h"

#include "core/base/mem.h"

#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

struct task {
    STAILQ_ENTRY(task) next;
    void (*work)(void *arg);
    void (*done)(void *arg);
    void *arg;
};
STAILQ_HEAD(tasks, task);

struct thread {
    struct workers *workers;
    pthread_t id;
    bool busy;
};

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct tasks waiting;
    struct tasks finished;
    unsigned unfinished;
    struct thread *threads;
    unsigned thread_count;
    unsigned most_threads;
    unsigned stragglers; /* threads that were busy at the stop, and still are */
    bool stopped;
    int signal_fd;
    struct event *signal_event;
};

static struct task *take_first(struct tasks *tasks)
{
    struct task *task = STAILQ_FIRST(tasks);
    if (task)
        STAILQ_REMOVE_HEAD(tasks, next);
    return task;
}

/* Called with the lock held, by the owner and each straggler. The last of them frees it all. */
static void unlock_and_leave(struct workers *workers)
{
    bool last = workers->stragglers-- == 0;
    pthread_mutex_unlock(&workers->lock);
    if (!last)
        return;
    STAILQ_CONCAT(&workers->finished, &workers->waiting);
    for (struct task *task = NULL; (task = take_first(&workers->finished));)
        free(task);
    close(workers->signal_fd);
    free(workers->threads);
    free(workers);
}

static void *serve(void *arg)
{
    struct thread *self = arg;
    struct workers *workers = self->workers;
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopped) {
        struct task *task = take_first(&workers->waiting);
        if (!task) {
            pthread_cond_wait(&workers->wake, &workers->lock);
            continue;
        }
        self->busy = true;
        pthread_mutex_unlock(&workers->lock);
        task->work(task->arg);
        pthread_mutex_lock(&workers->lock);
        if (!workers->stopped)
            self->busy = false;
        workers->unfinished--;
        STAILQ_INSERT_TAIL(&workers->finished, task, next);
        eventfd_write(workers->signal_fd, 1);
    }
    if (!self->busy) {
        pthread_mutex_unlock(&workers->lock);
        return NULL;
    }
    /* Nobody waits for a straggler, so it must never end. */
    unlock_and_leave(workers);
    for (;;)
        pause();
}

static void on_finished(evutil_socket_t fd, short, void *arg)
{
    struct workers *workers = arg;
    struct tasks finished = STAILQ_HEAD_INITIALIZER(finished);
    eventfd_t count = 0;
    eventfd_read(fd, &count);
    pthread_mutex_lock(&workers->lock);
    STAILQ_CONCAT(&finished, &workers->finished);
    pthread_mutex_unlock(&workers->lock);
    for (struct task *task = NULL; (task = take_first(&finished));) {
        task->done(task->arg);
        free(task);
    }
}

struct workers *workers_new(struct event_base *base, unsigned most_threads)
{
    struct workers *workers = xcalloc(1, sizeof(*workers));
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->wake, NULL);
    STAILQ_INIT(&workers->waiting);
    STAILQ_INIT(&workers->finished);
    workers->threads = xcalloc(most_threads, sizeof(*workers->threads));
    workers->most_threads = most_threads;
    workers->signal_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (workers->signal_fd < 0)
        err(1, "eventfd");
    workers->signal_event =
        allocated(event_new(base, workers->signal_fd, EV_READ | EV_PERSIST, on_finished, workers));
    event_add(workers->signal_event, NULL);
    return workers;
}

static void start_thread(struct workers *workers)
{
    /* Signals belong to the loop. */
    sigset_t all;
    sigset_t before;
    struct thread *thread = &workers->threads[workers->thread_count];
    thread->workers = workers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread->id, NULL, serve, thread) == 0)
        workers->thread_count++;
    else if (workers->thread_count == 0)
        errx(1, "cannot start a thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void workers_run(struct workers *workers, void (*work)(void *arg), void (*done)(void *arg), void *arg)
{
    struct task *task = xcalloc(1, sizeof(*task));
    *task = (struct task){.work = work, .done = done, .arg = arg};
    pthread_mutex_lock(&workers->lock);
    STAILQ_INSERT_TAIL(&workers->waiting, task, next);
    workers->unfinished++;
    if (workers->thread_count < MIN(workers->unfinished, workers->most_threads))
        start_thread(workers);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->wake);
}

/* A thread that ended during the exit handlers would free OpenSSL's state for it a second time. */
void workers_stop(struct workers *workers)
{
    event_free(workers->signal_event);
    pthread_mutex_lock(&workers->lock);
    workers->stopped = true;
    for (unsigned i = 0; i < workers->thread_count; i++)
        workers->stragglers += workers->threads[i].busy;
    pthread_cond_broadcast(&workers->wake);
    pthread_mutex_unlock(&workers->lock);
    /* From the stop on, `busy` keeps its value. */
    for (unsigned i = 0; i < workers->thread_count; i++)
        if (!workers->threads[i].busy)
            pthread_join(workers->threads[i].id, NULL);
    pthread_mutex_lock(&workers->lock);
    unlock_and_leave(workers);
}

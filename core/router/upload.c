#include "core/router/upload.h"

#include "core/base/workers.h"

#include <stdlib.h>
#include <unistd.h>

#define IN_FLIGHT_IN_ALL (8 * MIB)
#define SMALLEST_CHUNK (16 * KIB)

struct source_file {
    int fd;
    uint64_t size;
    uint64_t sent;
    unsigned users;
};

struct upload {
    uint64_t offset;
    uint64_t credit;
    struct chunk *reading;
};

/* The disk is read on a thread: the client chose the file, and it may be slow. */
struct chunk {
    struct run *run; /* NULL once the run no longer wants it */
    struct source_file *source;
    uint64_t offset;
    size_t length;
    ssize_t got;
    char frame[];
};

struct source_file *upload_open(int fd, uint64_t size)
{
    struct source_file *source = xcalloc(1, sizeof(*source));
    *source = (struct source_file){.fd = fd, .size = size, .users = 1};
    return source;
}

void upload_close(struct source_file *source)
{
    if (!source || --source->users > 0)
        return;
    close(source->fd);
    free(source);
}

void upload_progress(const struct job *job, uint64_t *sent, uint64_t *to_send)
{
    size_t left_out = 0;
    FOR_EACH_RUN (run, job)
        left_out += run->state == RUN_DONE && run->leg_count == 0;
    *sent = job->source ? job->source->sent : 0;
    *to_send = job->source ? job->source->size * (job->run_count - left_out) : 0;
}

static void read_chunk(void *arg)
{
    struct chunk *chunk = arg;
    chunk->got =
        pread(chunk->source->fd, chunk->frame + FRAME_HEADER_SIZE, chunk->length, (off_t)chunk->offset);
}

static void free_chunk(const void *, size_t, void *chunk)
{
    free(chunk);
}

static void send_chunk(void *arg)
{
    struct chunk *chunk = arg;
    struct run *run = chunk->run;
    upload_close(chunk->source);
    if (run)
        run->upload->reading = NULL;
    if (!run || chunk->got <= 0) {
        if (run) {
            channel_send(&run->channel, FRAME_DATA_FAILED);
            upload_stop(run);
        }
        free(chunk);
        return;
    }
    size_t length = (size_t)chunk->got;
    run->upload->offset += length;
    run->upload->credit -= length;
    run->job->source->sent += length;
    frame_encode_header(chunk->frame,
                        &(struct frame){.type = FRAME_DATA, .job = run->channel.number, .length = length});
    if (evbuffer_add_reference(channel_output(&run->channel), chunk->frame, FRAME_HEADER_SIZE + length,
                               free_chunk, chunk) != 0)
        allocated(NULL);
    peer_saw_progress(run->channel.peer);
    /* The next read overlaps with encrypting this one. */
    upload_continue(run);
    channel_flush(&run->channel);
    upload_continue(run);
}

void upload_continue(struct run *run)
{
    struct upload *upload = run->upload;
    struct source_file *source = run->job->source;
    if (!upload || upload->reading)
        return;
    size_t share = IN_FLIGHT_IN_ALL / MAX(run->job->in_state[RUN_RUNNING], 1);
    size_t size = MAX(MIN(share, FRAME_CHUNK), SMALLEST_CHUNK);
    size_t length = (size_t)MIN(MIN(size, upload->credit), source->size - upload->offset);
    if (length == 0 || evbuffer_get_length(channel_output(&run->channel)) > size + FRAME_HEADER_SIZE)
        return;
    struct chunk *chunk = xreallocarray(NULL, 1, sizeof(*chunk) + FRAME_HEADER_SIZE + length);
    *chunk = (struct chunk){.run = run, .source = source, .offset = upload->offset, .length = length};
    source->users++;
    upload->reading = chunk;
    workers_run(run->job->router->disk, read_chunk, send_chunk, chunk);
}

bool upload_take_credit(struct run *run, const struct frame *frame, struct problem *problem)
{
    uint64_t credit = 0;
    if (!frame_read_count(frame, &credit))
        return fail(problem, "an impossible size");
    if (!run->job->source)
        return fail(problem, "a call for a file that the job does not have");
    if (!run->upload)
        run->upload = xcalloc(1, sizeof(*run->upload));
    run->upload->credit = MIN(run->upload->credit + credit, FRAME_COUNT_LIMIT);
    upload_continue(run);
    return true;
}

void upload_stop(struct run *run)
{
    if (run->upload && run->upload->reading)
        run->upload->reading->run = NULL;
    free(run->upload);
    run->upload = NULL;
}

#include "core/gate/record.h"

#include "core/base/capture.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_LIMIT (16 * KIB)

struct kept_step {
    struct capture *streams[STEP_MOST_STREAMS];
    bool ended;
    struct step_end end;
};

struct record {
    size_t *kept;
    size_t limit; /* of each stream */
    struct kept_step *steps[REQUEST_MOST_STEPS];
};

struct record *record_new(size_t *kept)
{
    struct record *record = xcalloc(1, sizeof(*record));
    record->kept = kept;
    record->limit = CAPTURE_LIMIT;
    return record;
}

static struct kept_step *step_at(struct record *record, size_t step)
{
    if (!record->steps[step])
        record->steps[step] = xcalloc(1, sizeof(struct kept_step));
    return record->steps[step];
}

static void halve(struct record *record)
{
    record->limit /= 2;
    for (size_t step = 0; step < REQUEST_MOST_STEPS; step++) {
        for (size_t stream = 0; record->steps[step] && stream < STEP_MOST_STREAMS; stream++) {
            struct capture *capture = record->steps[step]->streams[stream];
            if (!capture)
                continue;
            *record->kept -= capture_kept(capture);
            capture_shrink(capture, record->limit);
            *record->kept += capture_kept(capture);
        }
    }
}

void record_output(struct record *record, size_t step, unsigned stream, const char *data, size_t length)
{
    struct capture **capture = &step_at(record, step)->streams[stream];
    if (!*capture) {
        *capture = xcalloc(1, sizeof(**capture));
        (*capture)->limit = record->limit;
    }
    *record->kept -= capture_kept(*capture);
    capture_add(*capture, data, length);
    *record->kept += capture_kept(*capture);
    while (*record->kept > RECORDS_LIMIT && record->limit > LEAST_LIMIT)
        halve(record);
}

void record_step_end(struct record *record, size_t step, const struct step_end *end)
{
    struct kept_step *kept = step_at(record, step);
    step_end_free(&kept->end);
    kept->ended = true;
    kept->end = step_end_copy(end);
}

static void replay_stream(const struct capture *capture, struct frame frame, struct evbuffer *output)
{
    for (uint64_t told = 0; told < capture->total;) {
        uint64_t offset = told;
        size_t run = capture_run(capture, &offset, &frame.payload);
        frame.type = FRAME_GAP;
        if (offset > told)
            frame_write_count(output, frame, offset - told);
        frame.type = FRAME_OUTPUT;
        frame.length = MIN(run, FRAME_CHUNK);
        if (run > 0)
            frame_write(output, &frame);
        told = offset + frame.length;
    }
}

void record_replay(const struct record *record, uint32_t job, struct evbuffer *output)
{
    for (uint8_t step = 0; step < REQUEST_MOST_STEPS; step++) {
        const struct kept_step *kept = record->steps[step];
        for (uint8_t stream = 0; kept && stream < STEP_MOST_STREAMS; stream++)
            if (kept->streams[stream])
                replay_stream(kept->streams[stream],
                              (struct frame){.job = job, .step = step, .stream = stream}, output);
        if (kept && kept->ended)
            step_end_write(output, job, step, &kept->end);
    }
}

void record_free(struct record *record)
{
    for (size_t step = 0; record && step < REQUEST_MOST_STEPS; step++) {
        struct kept_step *kept = record->steps[step];
        if (!kept)
            continue;
        for (size_t stream = 0; stream < STEP_MOST_STREAMS; stream++) {
            if (!kept->streams[stream])
                continue;
            *record->kept -= capture_kept(kept->streams[stream]);
            capture_free(kept->streams[stream]);
            free(kept->streams[stream]);
        }
        step_end_free(&kept->end);
        free(kept);
    }
    free(record);
}

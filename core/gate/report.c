#include "core/gate/report.h"

#include "core/gate/journal.h"
#include "core/gate/record.h"
#include "core/gate/spool.h"

#include <stdlib.h>

#define SPOOL_RETRY_MS 60000
#define FLEET_CHUNK 32000 /* the router holds a part of a frame for every host that prints */

const struct result result_never_started = {
    .outcome = OUTCOME_NOT_STARTED,
    .message = {"the link ended before the job started on this host, so it did not run; send it again"},
};
const struct result result_not_kept = {
    .outcome = OUTCOME_LOST,
    .message =
        {"this host has kept no result of the job; check there whether it ran before you send it again"},
};

struct report {
    struct runtime *runtime;
    struct attach name;
    struct peer *link;
    uint32_t number;
    bool paced;
    int64_t credit;
    struct record *record; /* NULL once it is spooled or released */
    struct result result;
    int64_t finished_at;
    int64_t spool_failed_at;
    bool has_file;
    bool released;
};

struct report *report_new(struct runtime *runtime, const struct attach *name, struct peer *link,
                          uint32_t number, bool paced)
{
    struct report *report = xcalloc(1, sizeof(*report));
    report->runtime = runtime;
    report->name = *name;
    report->link = link;
    report->number = number;
    report->paced = paced;
    report->credit = FRAME_WINDOW;
    report->record = record_new(&runtime->kept_bytes);
    return report;
}

static void drop_record(struct report *report)
{
    record_free(report->record);
    report->record = NULL;
}

void report_free(struct report *report)
{
    drop_record(report);
    free(report);
}

const struct attach *report_name(const struct report *report)
{
    return &report->name;
}

struct peer *report_link(const struct report *report)
{
    return report->link;
}

uint32_t report_number(const struct report *report)
{
    return report->number;
}

void report_attach(struct report *report, struct peer *link, uint32_t number)
{
    report->link = link;
    report->number = number;
    report->paced = false;
    if (report->record)
        record_replay(report->record, number, peer_output(link));
    if (report->record && report->finished_at != 0)
        result_write(peer_output(link), number, &report->result);
    if (!report->record && !spool_replay(report->runtime->spool, &report->name, number, peer_output(link)))
        result_write(peer_output(link), number, &result_not_kept);
}

void report_detach(struct report *report)
{
    report->link = NULL;
}

void report_unspool(struct report *report)
{
    if (report->has_file)
        spool_remove(report->runtime->spool, &report->name);
    report->has_file = false;
}

void report_release(struct report *report)
{
    report->released = true;
    report_detach(report);
    report_unspool(report);
    drop_record(report);
}

bool report_is_released(const struct report *report)
{
    return report->released;
}

void report_output(struct report *report, size_t step, unsigned stream, const char *data, size_t length)
{
    struct frame frame = {
        .type = FRAME_OUTPUT, .job = report->number, .step = (uint8_t)step, .stream = (uint8_t)stream};
    for (size_t sent = 0; report->link && sent < length; sent += frame.length) {
        frame.payload = data + sent;
        frame.length = MIN(length - sent, report->paced ? FRAME_CHUNK : FLEET_CHUNK);
        peer_send(report->link, &frame);
    }
    report->credit -= (int64_t)length;
    if (report->record && length > 0)
        record_output(report->record, step, stream, data, length);
}

void report_step_end(struct report *report, size_t step, const struct step_end *end)
{
    if (report->link)
        step_end_write(peer_output(report->link), report->number, step, end);
    if (report->record)
        record_step_end(report->record, step, end);
}

void report_result(struct report *report, const struct result *result)
{
    report->result = *result;
    report->finished_at = now_ms();
    if (report->link)
        result_write(peer_output(report->link), report->number, result);
}

bool report_has_room(const struct report *report)
{
    return !report->link || (!peer_is_full(report->link) && (!report->paced || report->credit > 0));
}

void report_add_credit(struct report *report, uint64_t bytes)
{
    report->credit = MIN(report->credit + (int64_t)bytes, (int64_t)FRAME_COUNT_LIMIT);
}

int64_t report_age_ms(const struct report *report)
{
    return report->finished_at != 0 ? now_ms() - report->finished_at : -1;
}

/* `last_step` is one that the record lacks, or SIZE_MAX. */
static bool write_file(struct report *report, size_t last_step, const struct result *result)
{
    struct problem problem;
    struct evbuffer *frames = allocated(evbuffer_new());
    record_replay(report->record, 0, frames);
    if (last_step != SIZE_MAX)
        step_end_write(frames, 0, last_step, &(struct step_end){.stage_count = 1});
    result_write(frames, 0, result);
    bool written = spool_write(report->runtime->spool, &report->name, frames, &problem);
    evbuffer_free(frames);
    if (!written && report->spool_failed_at == 0)
        journal_write(report->runtime->journal, report->name.token, "not spooled: %s", problem.text);
    report->spool_failed_at = written ? 0 : now_ms();
    report->has_file |= written;
    return written;
}

bool report_spool(struct report *report)
{
    bool resting = report->spool_failed_at != 0 && now_ms() - report->spool_failed_at < SPOOL_RETRY_MS;
    if (report->record && !resting && write_file(report, SIZE_MAX, &report->result))
        drop_record(report);
    return !report->record;
}

void report_foresee_reboot(struct report *report, size_t step)
{
    if (report->record)
        write_file(report, step, &(struct result){.outcome = OUTCOME_OK, .rebooting = true});
    if (report->link)
        peer_flush(report->link);
}

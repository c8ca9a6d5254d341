#include "core/router/page.h"

#include "core/base/text.h"
#include "core/router/output.h"

#include <inttypes.h>

/* Adds the stream's bytes for as long as they join up. Among all streams, it begins at `base`. */
static void extend_page(struct buf *data, uint64_t *start, size_t length, const struct capture *capture,
                        uint64_t base)
{
    while (data->len < length && *start + data->len >= base && *start + data->len < base + capture->total) {
        const char *bytes = NULL;
        uint64_t wanted = *start + data->len - base;
        uint64_t found = wanted;
        size_t run = capture_run(capture, &found, &bytes);
        if (found != wanted && data->len > 0)
            return;
        *start += found - wanted;
        buf_add(data, bytes, MIN(run, length - data->len));
    }
}

bool page_read(json_object *reply, struct buf *data, const struct run *run, const struct page *page,
               struct problem *problem)
{
    uint64_t start = page->offset;
    uint64_t size = 0;
    for (size_t step = 0; step < run->step_count; step++) {
        size_t last = page->of_stderr ? run->job->shapes[step].stages : 0;
        for (size_t i = page->of_stderr ? 1 : 0; i <= last; i++) {
            const struct capture *capture = &output_stream(run, step, i)->capture;
            extend_page(data, &start, page->length, capture, size);
            size += capture->total;
        }
    }
    js_set_string(reply, "phase", run->state == RUN_DONE ? "done" : job_phase_name(run->job));
    js_set_int(reply, "offset", (int64_t)start);
    js_set_int(reply, "size", (int64_t)size);
    if (page->offset > size)
        return fail(problem, "offset %" PRIu64 " is past the end: that host's %s has %" PRIu64 " byte%s%s",
                    page->offset, page->of_stderr ? "stderr" : "stdout", size, plural(size),
                    run->state == RUN_DONE ? "" : " so far");
    return true;
}

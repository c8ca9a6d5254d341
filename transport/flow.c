#include "transport/flow.h"

#include <string.h>

#define ERRORS_KEPT (2 * KIB)

void flow_report(struct flow *flow, bool *flag)
{
    *flag = true;
    event_active(flow->news, 0, 0);
}

void keep_last_errors(struct buf *errors, const char *data, size_t length)
{
    size_t taken = MIN(length, ERRORS_KEPT);
    buf_add(errors, data + length - taken, taken);
    if (errors->len <= ERRORS_KEPT)
        return;
    memmove(errors->data, errors->data + errors->len - ERRORS_KEPT, ERRORS_KEPT);
    buf_truncate(errors, ERRORS_KEPT);
}

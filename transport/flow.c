#include "transport/flow.h"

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
    buf_drop_front(errors, errors->len - MIN(errors->len, ERRORS_KEPT));
}

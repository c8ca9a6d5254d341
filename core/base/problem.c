#include "core/base/problem.h"

#include "core/base/text.h"

#include <string.h>

void problem_set(struct problem *problem, const char *format, ...)
{
    struct buf raw = {};
    struct buf valid = {};
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&raw, format, arguments);
    va_end(arguments);
    text_repair(&valid, raw.data, MIN(raw.len, 2 * sizeof(problem->text)));
    buf_truncate(&valid, text_cut(valid.data, valid.len, sizeof(problem->text) - 1));
    memcpy(problem->text, buf_text(&valid), valid.len + 1);
    buf_free(&raw);
    buf_free(&valid);
}

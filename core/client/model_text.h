/* Results for a model: the verdict first, within a budget of bytes, with the call that shows what was cut. */
#pragma once

#include "core/base/json.h"

#define MODEL_BUDGET 24000
#define MODEL_LEAST_BUDGET 8000
#define MODEL_MOST_BUDGET 64000 /* within the page that the router sends by default */

/* For a folded reply. `epilogue`, a line or "", counts against the budget. */
void model_result(struct buf *out, json_object *reply, const char *epilogue, size_t budget);
/* For the reply to a `wait` with the page that starts at `offset`. */
void model_page(struct buf *out, json_object *reply, uint64_t offset, bool of_stderr, size_t budget);
/* Cuts a text at a line's end so that it fits the budget, with `remark` as its last line if anything went. */
void model_cut(struct buf *text, size_t budget, const char *remark);

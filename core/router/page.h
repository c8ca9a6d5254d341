/* Paging through one host's output, where the streams of its steps read as one. */
#pragma once

#include "core/router/job.h"

/* Puts the page's bytes in `data`, and its place in `reply`. Fails if the offset is past the end. */
bool page_read(json_object *reply, struct buf *data, const struct run *run, const struct page *page,
               struct problem *problem);

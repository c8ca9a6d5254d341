/* The static gates that this machine can put on hosts. Each is read once, however many hosts get it. */
#pragma once

#include "core/base/buf.h"
#include "core/base/problem.h"
#include "transport/transport.h"

struct gate_image {
    struct buf bytes;
    struct buf cksum;
};

/* `architecture` is what uname -m printed, on any host. The image lasts as long as the transport. */
const struct gate_image *gate_image_for(struct transport *transport, const char *architecture,
                                        struct problem *problem);
/* For map_free. */
void gate_image_free(void *image);

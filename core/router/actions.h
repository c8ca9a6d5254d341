/* From a client's line to what it asks for. */
#pragma once

#include "core/router/client.h"

/* As client_handler's on_line. */
void actions_serve(struct client *client, const char *line, size_t length, int fd);

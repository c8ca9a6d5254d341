/* What tells one machine, and one boot of it, from another. A gate says both in its hello. */
#pragma once

#include "core/wire/messages.h"

void read_boot_id(char boot_id[NAME_SIZE]);
/* Equal for two processes only if they share a running kernel and a host name's namespace. */
void machine_identity(char identity[NAME_SIZE]);

#pragma once

#include "core/base/command.h"

extern const struct command audit_command;

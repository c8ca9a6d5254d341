/* What a reader of a command might miss. These guard against habit; they are no boundary. */
#pragma once

#include "core/request/step.h"

/*
 * The shell or interpreter that one of the step's commands hands code to, in an argument or on its input,
 * also behind wrappers such as env. NULL if there is none.
 */
const char *step_inline_interpreter(const struct step *step);

/* Whether the new text of a write or an edit holds the secret's marker. */
bool step_holds_marker(const struct step *step);

/* The first argument that looks meant for a shell (a glob, a pipe sign, $VAR), yet is literal. Or NULL. */
const char *step_literal_shell_word(const struct step *step);

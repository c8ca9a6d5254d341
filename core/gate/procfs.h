/* What /proc tells of a process, even a root one or a zombie. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number) - 1))

struct process_facts {
    bool known; /* false if the process is gone, or /proc hides it */
    char name[16];
    pid_t parent;
    uint64_t child_faults; /* of the children that it has reaped, so 0 if it has reaped none */
    uint64_t caught;       /* the SIGNAL_BIT of each signal that it has a handler for */
};

struct process_facts process_facts(pid_t pid);

/* Whether its real group is known to differ from this process's. */
bool process_has_other_group(pid_t pid);

#include "core/wire/machine.h"

#include "core/base/files.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

void read_boot_id(char boot_id[NAME_SIZE])
{
    struct buf text = {};
    read_file("/proc/sys/kernel/random/boot_id", NAME_SIZE, &text);
    snprintf(boot_id, NAME_SIZE, "%.*s", (int)strspn(buf_text(&text), "0123456789abcdef-"), buf_text(&text));
    buf_free(&text);
}

void machine_identity(char identity[NAME_SIZE])
{
    char boot_id[NAME_SIZE];
    struct stat names = {};
    read_boot_id(boot_id);
    stat("/proc/self/ns/uts", &names);
    snprintf(identity, NAME_SIZE, "%.64s/%ju", boot_id, (uintmax_t)names.st_ino);
}

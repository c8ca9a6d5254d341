#include "core/base/system_path.h"

#include "core/base/mem.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

int program_check(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    return S_ISREG(status.st_mode) && (status.st_mode & 0111) ? 0 : ENOEXEC;
}

char *program_find(const char *name)
{
    for (const char *folder = SYSTEM_PATH; *folder; folder += *folder == ':') {
        size_t length = strcspn(folder, ":");
        char *path = xasprintf("%.*s/%s", (int)length, folder, name);
        if (program_check(path) == 0)
            return path;
        free(path);
        folder += length;
    }
    return NULL;
}

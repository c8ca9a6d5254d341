#include "core/client/source.h"

#include "core/base/encode.h"
#include "core/client/reply.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct source_file {
    int fd;
    char *name;
    json_object *write_step;
    off_t size, hashed;
    struct sha256_ctx digest;
    uint8_t block[256 * KIB];
};

static bool open_named(json_object *write_step, struct source_file **opened, struct problem *problem)
{
    const char *path = "";
    if (!js_get_plain(write_step, "source", PATH_MAX, &path, problem))
        return false;
    struct source_file *file = *opened = xcalloc(1, sizeof(*file));
    file->write_step = write_step;
    sha256_init(&file->digest);

    struct stat status;
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (file->fd < 0 || fstat(file->fd, &status) != 0)
        return fail(problem, "cannot read the source %s: %s", path, strerror(errno));
    if (!S_ISREG(status.st_mode))
        return fail(problem, "the source %s is not a regular file; put it in one first, as tar does", path);
    file->size = status.st_size;
    file->name = realpath(path, NULL);
    if (!file->name)
        file->name = xstrdup(path);
    return true;
}

bool source_open(json_object *request, struct source_file **file, struct problem *problem)
{
    for (size_t i = 0; i < js_length(js_member(request, "steps", json_type_array)); i++) {
        json_object *write_step = js_member(field_item(request, "steps", i), "write", json_type_object);
        if (!json_object_object_get(write_step, "source"))
            continue;
        if (*file)
            return fail(problem, "only one step of a request may have a \"source\"");
        if (!open_named(write_step, file, problem))
            return false;
    }
    return true;
}

bool source_hash_some(struct source_file *file, bool *done, struct problem *problem)
{
    ssize_t got = pread(file->fd, file->block, sizeof(file->block), file->hashed);
    if (got < 0)
        return fail(problem, "cannot read the source %s: %s", file->name, strerror(errno));
    sha256_update(&file->digest, (size_t)got, file->block);
    file->hashed += got;
    *done = got == 0;
    if (*done ? file->hashed != file->size : file->hashed > file->size)
        return fail(problem, "the size of %s changed while it was read; send a copy that stays still",
                    file->name);
    if (!*done)
        return true;

    char hex[SHA256_HEX_SIZE];
    sha256_finish_hex(hex, &file->digest);
    json_object *source = js_set(file->write_step, "source", js_object());
    js_set_string(source, "name", file->name);
    js_set_int(source, "size", file->size);
    js_set_string(source, "sha256", hex);
    return true;
}

int source_descriptor(const struct source_file *file)
{
    return file ? file->fd : -1;
}

void source_close(struct source_file *file)
{
    if (!file)
        return;
    if (file->fd >= 0)
        close(file->fd);
    free(file->name);
    free(file);
}

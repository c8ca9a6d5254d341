#include "core/gate/file_policy.h"

#include "core/base/paths.h"
#include "hostsdb/allowlist.h"
#include "hostsdb/document.h"
#include "hostsdb/policy.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

void policy_files_list(struct strlist *paths, const char *config)
{
    strlist_add(paths, SYSTEM_POLICY_PATH);
    strlist_add(paths, ALLOWLIST_PATH);
    char *own = config_path(DOCUMENT_NAME, &(struct problem){});
    if (own)
        strlist_adopt(paths, own);
    if (config[0])
        strlist_add(paths, config);
}

static void add_plain_spelling(struct buf *out, const char *path)
{
    for (size_t length = 0; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", 2) == 0)
            buf_truncate(out, out->len > 0 ? (size_t)(strrchr(out->data, '/') - out->data) : 0);
        else if (length > 1 || path[0] != '.')
            buf_printf(out, "/%.*s", (int)length, path);
    }
}

bool policy_files_check(const struct step *step, struct problem *problem)
{
    if (!step->file.path)
        return true;
    struct buf path = {};
    add_plain_spelling(&path, step->file.path);
    bool named = strcmp(buf_text(&path), ALLOWLIST_PATH) == 0 ||
                 fnmatch("*/fleetgate/" DOCUMENT_NAME, buf_text(&path), 0) == 0;
    buf_free(&path);
    return !named || fail(problem,
                          "%.600s is one of fleetgate's own policy files, which no file step may touch; the "
                          "operator changes them, with `fleetgate deploy` or `fleetgate secret-allow`",
                          step->file.path);
}

#include "hostsdb/document.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "hostsdb/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <unistr.h>

bool document_read(const char *path, bool required, uid_t owner, struct buf *text, struct stat *status,
                   struct problem *problem)
{
    *status = (struct stat){};
    if (!required && lstat(path, status) != 0 && (errno == ENOENT || errno == ENOTDIR)) {
        buf_puts(text, "{}");
        return true;
    }
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return fail(problem, "cannot read %s: %s; check its path and mode", path, strerror(errno));
    bool good = file_is_trusted(fd, path, owner, problem);
    if (good && (fstat(fd, status) != 0 || !read_all(fd, DOCUMENT_LIMIT, text)))
        good = fail(problem, "cannot read %s: %s", path,
                    errno == EFBIG ? "it is larger than the limit of 4 MiB" : strerror(errno));
    close(fd);
    return good;
}

struct reader {
    json_tokener *tokener;
    const char *text;
    size_t length;
    size_t at; /* json-c has seen this much */
};

static bool feed(json_tokener *tokener, const char *text, size_t length)
{
    json_object_put(json_tokener_parse_ex(tokener, text, (int)length));
    return json_tokener_get_error(tokener) == json_tokener_continue;
}

static bool fail_syntax(const struct reader *reader, struct problem *problem)
{
    enum json_tokener_error error = json_tokener_get_error(reader->tokener);
    if (error == json_tokener_success ||
        (error == json_tokener_error_parse_array && reader->tokener->depth == 0))
        return fail(problem, "broken JSON: text follows the end of the object; check the braces");
    return fail(problem, "broken JSON: %s", json_tokener_error_desc(error));
}

/*
 * json-c lets the last of two equal keys win, and overlooks the end of a comment that has two stars. Either
 * could drop a line of policy, so it gets the text in pieces, and its state is looked at after each.
 */
static bool feed_piece(struct reader *reader, struct problem *problem)
{
    json_tokener *tokener = reader->tokener;
    const char *piece = reader->text + reader->at;
    size_t length = 1;
    while (reader->at + length < reader->length && !strchr(":/", piece[length - 1]))
        length++;
    if (!feed(tokener, piece, length)) {
        reader->at += json_tokener_get_parse_end(tokener);
        return fail_syntax(reader, problem);
    }
    reader->at += length;

    const struct json_tokener_srec *level = &tokener->stack[tokener->depth];
    if (level->state == json_tokener_state_comment && length >= 3 &&
        memcmp(piece + length - 3, "**/", 3) == 0)
        feed(tokener, "*/", 2);
    if (level->state == json_tokener_state_eatws && level->saved_state == json_tokener_state_object_value &&
        json_object_object_get_ex(level->current, level->obj_field_name, NULL))
        return fail(problem, "the key \"%.80s\" appears twice in one object; keep one",
                    level->obj_field_name);
    return true;
}

static bool check_encoding(struct reader *reader, struct problem *problem)
{
    const char *bad = (const char *)u8_check((const uint8_t *)reader->text, reader->length);
    if (!bad)
        bad = memchr(reader->text, '\0', reader->length);
    if (!bad)
        return true;
    reader->at = (size_t)(bad - reader->text);
    return fail(problem, "the text is not UTF-8; save the file as UTF-8");
}

/* The text is read as the inside of an array, so that json-c also judges all that follows the object. */
static json_object *read_object(struct reader *reader, struct problem *problem)
{
    feed(reader->tokener, "[", 1);
    while (reader->at < reader->length)
        if (!feed_piece(reader, problem))
            return NULL;
    json_object *values = json_tokener_parse_ex(reader->tokener, "\n]", 2);
    json_object *object = js_length(values) == 1 ? json_object_array_get_idx(values, 0) : NULL;
    object = json_object_is_type(object, json_type_object) ? json_object_get(object) : NULL;
    if (!values)
        problem_set(problem, "broken JSON: the file ends inside an object, a string or a comment");
    else if (!object)
        problem_set(problem, "expected one JSON object, in braces; {} is the least");
    json_object_put(values);
    return object;
}

static json_object *parse_mended(const char *text, size_t length, struct problem *problem)
{
    struct reader reader = {allocated(json_tokener_new()), text, length, text_bom_length(text, length)};
    json_object *object = check_encoding(&reader, problem) ? read_object(&reader, problem) : NULL;
    json_tokener_free(reader.tokener);
    if (object)
        return object;
    size_t line = 1;
    for (size_t at = 0; at < reader.at && at + 1 < length; at++)
        line += text[at] == '\n';
    problem_set(problem, "line %zu: %s", line, problem->text);
    return NULL;
}

json_object *document_parse(const char *text, size_t length, struct problem *problem)
{
    struct buf mended = {};
    json_object *object = js_mend_escapes(&mended, text, length)
                              ? parse_mended(mended.data, mended.len, problem)
                              : parse_mended(text, length, problem);
    buf_free(&mended);
    return object;
}

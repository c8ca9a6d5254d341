#include "core/request/describe.h"

#include "core/base/encode.h"
#include "core/base/text.h"

#include <string.h>

static void add_word(struct buf *out, const char *word, size_t end)
{
    if (out->len <= end)
        text_quote(out, word, strnlen(word, end - out->len + 1));
}

static void cut_at(struct buf *out, size_t end)
{
    if (out->len <= end)
        return;
    buf_truncate(out, end);
    buf_puts(out, "...");
}

static void add_step(struct buf *out, const struct step *step, size_t end)
{
    if (step->file.path) {
        buf_printf(out, "%s ", step_kind_name(step->kind));
        add_word(out, step->file.path, end);
    }
    for (size_t stage = 0; stage < step->stage_count; stage++) {
        for (size_t i = 0; i < step->stages[stage].count && out->len <= end; i++) {
            buf_puts(out, i > 0 ? " " : stage > 0 ? " | " : "");
            add_word(out, step->stages[stage].items[i], end);
        }
    }
}

void describe_step(struct buf *out, const struct step *step, size_t most)
{
    size_t end = out->len + most;
    add_step(out, step, end);
    cut_at(out, end);
}

void describe_request(struct buf *out, const struct request *request, size_t most)
{
    const struct request_fields *fields = request_fields(request);
    size_t end = out->len + most;
    for (size_t i = 0; i < fields->step_count && out->len <= end; i++) {
        buf_puts(out, i > 0 ? "; " : "");
        add_step(out, &fields->steps[i], end);
    }
    cut_at(out, end);
}

static json_object *set_digest(json_object *json, const char *key, uint64_t size, const char *sha256)
{
    json_object *digest = js_set(json, key, js_object());
    js_set_int(digest, "size", (int64_t)size);
    js_set_string(digest, "sha256", sha256);
    return digest;
}

static void set_text(json_object *json, const char *key, struct text text)
{
    if (!text.data)
        return;
    char sha256[SHA256_HEX_SIZE];
    sha256_hex(sha256, text.data, text.len);
    set_digest(json, key, text.len, sha256);
}

static void set_list(json_object *json, const char *key, const struct strlist *list)
{
    if (list->count > 0)
        js_set(json, key, js_strings(list->items, list->count));
}

static void set_file(json_object *json, const struct file_step *file)
{
    js_set_string(json, "path", file->path);
    if (file->offset > 0)
        js_set_int(json, "offset", (int64_t)file->offset);
    if (file->length > 0)
        js_set_int(json, "length", (int64_t)file->length);
    set_text(json, "content", file->content);
    set_text(json, "old", file->old_text);
    set_text(json, "new", file->new_text);
    if (file->source.name)
        js_set_string(set_digest(json, "source", file->source.size, file->source.sha256), "name",
                      file->source.name);
    if (file->mode >= 0) {
        struct buf mode = {};
        buf_printf(&mode, "%04o", (unsigned)file->mode);
        js_set_string(json, "mode", mode.data);
        buf_free(&mode);
    }
    js_set_string(json, "owner", file->owner);
    set_list(json, "validate", &file->validate);
    set_list(json, "check", &file->check);
}

static json_object *step_for_audit(const struct step *step)
{
    json_object *json = js_object();
    js_set_string(json, "kind", step_kind_name(step->kind));
    js_set_bool(json, "privileged", step->privileged);
    js_set_string(json, "run_as", step->run_as);
    set_list(json, "env", &step->env);
    js_set_string(json, "cwd", step->cwd);
    set_text(json, "stdin", step->input);
    if (step->keep_going)
        js_set_bool(json, "keep_going", true);
    if (step->takes_secret)
        js_set_bool(json, "takes_secret", true);
    if (step->file.path) {
        set_file(json, &step->file);
        return json;
    }
    json_object *pipeline = js_set(json, "pipeline", js_array());
    for (size_t i = 0; i < step->stage_count; i++)
        js_append(pipeline, js_strings(step->stages[i].items, step->stages[i].count));
    return json;
}

json_object *describe_steps_for_audit(const struct request *request)
{
    const struct request_fields *fields = request_fields(request);
    json_object *steps = js_array();
    for (size_t i = 0; i < fields->step_count; i++)
        js_append(steps, step_for_audit(&fields->steps[i]));
    return steps;
}

#include "tests/fuzz/support.h"

#include "core/base/text.h"
#include "core/request/describe.h"

#include <unistr.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz((struct text){(const char *)data, size});
    return 0;
}

unsigned char take_byte(struct text *input)
{
    if (input->len == 0)
        return 0;
    input->len--;
    return (unsigned char)*input->data++;
}

struct text take_line(struct text *input)
{
    struct text line = {input->data, 0};
    while (input->len > 0 && take_byte(input) != '\n')
        line.len++;
    return line;
}

char *take_string(struct text *input)
{
    struct text line = take_line(input);
    return xstrndup(line.data, line.len);
}

bool is_harmless(const char *text)
{
    static const ucs4_t harmful[][2] = {
        {0, 8},           {0x0A, 0x1F},     {0x7F, 0x9F},     {0xAD, 0xAD},     {0x061C, 0x061C},
        {0x200B, 0x200F}, {0x2028, 0x202E}, {0x2060, 0x206F}, {0xFEFF, 0xFEFF}, {0xE0000, 0xE007F},
    };
    ucs4_t character = 0;
    int used = 0;
    for (; text && (used = u8_strmbtouc(&character, (const uint8_t *)text)) > 0; text += used)
        for (size_t i = 0; i < COUNT_OF(harmful) && character >= harmful[i][0]; i++)
            if (character <= harmful[i][1])
                return false;
    return used == 0;
}

bool is_printable_ascii(const char *text, size_t length)
{
    for (size_t at = 0; at < length; at++)
        if (text[at] < ' ' || text[at] > '~')
            return false;
    return true;
}

void check_refusal(const struct problem *problem)
{
    size_t length = strnlen(problem->text, sizeof(problem->text));
    assert(length > 0 && length < sizeof(problem->text));
    assert(text_is_utf8(problem->text, length));
}

struct request *parse_request(struct text text)
{
    struct problem problem = {""};
    json_object *json = js_parse(text.data, text.len, &problem);
    struct request *request = json ? request_validate(json, &problem) : NULL;
    json_object_put(json);
    if (!request)
        check_refusal(&problem);
    return request;
}

static json_object *what_runs(const struct request *request)
{
    const struct request_fields *fields = request_fields(request);
    json_object *json = js_object();
    js_set(json, "steps", describe_steps_for_audit(request));
    js_set_string(json, "id", fields->id);
    js_set_string(json, "secret", fields->secret_label);
    js_set_bool(json, "fd", fields->secret_on_fd);
    js_set_bool(json, "agent", fields->forward_agent);
    js_set_int(json, "action", fields->action);
    js_set_int(json, "time_limit", fields->time_limit);
    return json;
}

bool runs_the_same(const struct request *one, const struct request *other)
{
    json_object *first = what_runs(one);
    json_object *second = what_runs(other);
    bool same = json_object_equal(first, second);
    json_object_put(first);
    json_object_put(second);
    return same;
}

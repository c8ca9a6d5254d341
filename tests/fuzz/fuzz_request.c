/* A line from a client. What is accepted keeps C6 and C8, and reaches the gate unchanged (C1). */
#include "core/request/describe.h"
#include "core/wire/messages.h"
#include "tests/fuzz/support.h"

static void check_words(const struct strlist *words)
{
    for (size_t i = 0; i < words->count; i++)
        assert(is_harmless(words->items[i]));
}

static void check_step(const struct step *step)
{
    bool is_file_step = step->kind != STEP_COMMAND && step->kind != STEP_REBOOT;
    assert(is_file_step ? step->file.path[0] == '/' : step->stage_count > 0);
    assert(step->stage_count <= STEP_MOST_STAGES);
    assert(!step->cwd || step->cwd[0] == '/');
    assert(!step->run_as || (step->privileged && step->run_as[0] != '-' && step->run_as[0] != '#'));
    assert(is_harmless(step->cwd) && is_harmless(step->run_as) && is_harmless(step->file.path));
    assert(is_harmless(step->file.owner) && is_harmless(step->file.source.name));
    assert(step->file.mode <= 07777);
    check_words(&step->env);
    for (size_t i = 0; i < step->env.count; i++)
        assert(strncmp(step->env.items[i], "LD_", 3) != 0 && strncmp(step->env.items[i], "PATH=", 5) != 0);
    for (size_t i = 0; i < step_command_count(step); i++) {
        const struct strlist *argv = step_command(step, i);
        assert(argv->count > 0 && argv->items[0][0] != '\0' && argv->items[0][0] != '-');
        check_words(argv);
    }
}

static void check_fields(const struct request *request)
{
    const struct request_fields *fields = request_fields(request);
    assert(fields->id[0] && is_harmless(fields->id) && is_harmless(fields->job));
    assert(is_harmless(fields->reason) && is_harmless(fields->session) && is_harmless(fields->requester));
    assert(is_harmless(fields->secret_label));
    assert((fields->action == ACTION_EXEC) == (fields->step_count > 0));
    assert(fields->step_count <= REQUEST_MOST_STEPS);
    check_words(&fields->hosts);
    bool takes_secret = false;
    for (const struct step *step = fields->steps; step && step < fields->steps + fields->step_count; step++) {
        check_step(step);
        takes_secret |= step->takes_secret;
        assert(!step->privileged || !(request_is_grantable(request) || fields->forward_agent));
    }
    assert(takes_secret == (fields->secret_label != NULL));
    assert(!takes_secret || !request_is_grantable(request));
}

static void check_way_to_gate(struct request *request)
{
    struct buf payload = {};
    struct order order = {request, "0123456789abcdef0123456789abcdef", .session = 1};
    struct problem problem;
    order_print(&payload, &order);
    assert(order_read(&(struct frame){.payload = payload.data, .length = payload.len}, &order, &problem));
    assert(runs_the_same(request, order.request));
    request_free(order.request);
    buf_free(&payload);
}

/* No field is known by a part of its name. */
static void check_longer_name(struct text line)
{
    const char *end = line.len > 2 && line.data[1] == '"' ? memchr(line.data + 2, '"', line.len - 2) : NULL;
    if (!end)
        return;
    struct buf changed = {};
    size_t before = (size_t)(end - line.data);
    buf_add(&changed, line.data, before);
    buf_printf(&changed, "\\u%04zx", line.len % 8);
    buf_add(&changed, end, line.len - before);
    assert(!parse_request((struct text){changed.data, changed.len}));
    buf_free(&changed);
}

void fuzz(struct text input)
{
    struct request *request = parse_request(input);
    if (!request)
        return;
    check_fields(request);
    check_longer_name(input);
    if (request_fields(request)->action == ACTION_EXEC)
        check_way_to_gate(request);
    struct buf line = {};
    size_t most = input.len % 100;
    describe_request(&line, request, most);
    assert(line.len <= most + strlen("...") && is_printable_ascii(line.data, line.len));
    buf_free(&line);
    request_free(request);
}

#include "transport/script.h"

#include "core/base/clock.h"
#include "core/base/system_path.h"
#include "core/base/text.h"
#include "transport/link.h"
#include "transport/shared.h"

#include <stdlib.h>
#include <string.h>

#define DEADLINE_SECONDS 120
#define OUTPUT_LIMIT (5 * MIB)
#define MARK "fleetgate-script-begins"
#define CKSUM_POLYNOMIAL 0x04C11DB7U

/* Reads alike in sh, csh and fish. The script is the first line of input, so that only sh ever parses it. */
#define COMMAND "exec /bin/sh -c 'IFS= read -r script && eval \"$(printf %b \"$script\")\"'"

/* Unread input is drained at the end, so that an early failure is not taken for a broken link. */
const char script_helpers[] =
    "PATH=" SYSTEM_PATH ":$PATH\n"
    "LC_ALL=C; export PATH LC_ALL; umask 077; temporary=; exec 2>&1\n"
    "trap 'test -z \"$temporary\" || rm -f \"$temporary\" 2>/dev/null; cat >/dev/null' EXIT\n"
    "trap 'exit 1' HUP PIPE TERM XFSZ\n"
    "fail() { printf '%s\\n' \"$1\"; exit 1; }\n"
    "try() { what=$1; shift; why=$(\"$@\" 2>&1) || fail \"cannot $what: ${why##*: }\"; }\n"
    "store() { cat >\"$temporary\"; }\n"
    "receive() {\n"
    "    try \"write $1\" store\n"
    "    test \"$(cksum <\"$temporary\")\" = \"$2\" || fail \"cannot write $1: its checksum is wrong\"\n"
    "    sync \"$temporary\" 2>/dev/null\n"
    "}\n";

struct script {
    struct link *link;
    struct event *deadline;
    script_done *done;
    void *arg;
};

void script_cancel(struct script *script)
{
    link_free(script->link);
    event_free(script->deadline);
    free(script);
}

/* Takes over `output`. */
static void finish(struct script *script, enum outcome outcome, int exit_code, struct buf *output)
{
    script_done *done = script->done;
    void *arg = script->arg;
    script_cancel(script);
    done(arg, &(struct script_result){outcome, exit_code, buf_text(output), output->len});
    buf_free(output);
}

static void on_deadline(evutil_socket_t, short, void *arg)
{
    struct buf message = {};
    buf_printf(&message, "the host did not finish within %d s of login; check it with ssh", DEADLINE_SECONDS);
    finish(arg, OUTCOME_LOST, -1, &message);
}

static void on_open(void *arg)
{
    struct script *script = arg;
    timer_start(script->deadline, DEADLINE_SECONDS * 1000);
}

static void on_input(void *arg)
{
    struct script *script = arg;
    if (evbuffer_get_length(link_input(script->link)) <= OUTPUT_LIMIT)
        return;
    struct buf message = {};
    buf_puts(&message, "the host sent more than the limit of 5 MiB; check its login scripts");
    finish(script, OUTCOME_LOST, -1, &message);
}

static void on_end(void *arg, const struct link_end *end)
{
    struct script *script = arg;
    struct evbuffer *input = link_input(script->link);
    ev_ssize_t mark = evbuffer_search(input, MARK "\n", strlen(MARK "\n"), NULL).pos;
    evbuffer_drain(input, mark < 0 ? 0 : (size_t)mark + strlen(MARK "\n"));
    size_t length = evbuffer_get_length(input);
    const char *output = length > 0 ? (const char *)evbuffer_pullup(input, -1) : "";

    struct buf text = {};
    enum outcome outcome = end->outcome;
    if (outcome != OUTCOME_OK) {
        buf_puts(&text, end->message);
    } else if (mark < 0) {
        outcome = OUTCOME_NOT_STARTED;
        buf_printf(&text,
                   "the login did not start /bin/sh; check the account's shell and any forced command. "
                   "It said: %.*s%.300s",
                   (int)text_cut(output, length, 300), output, end->message);
    } else if (end->exit_code < 0) {
        outcome = OUTCOME_LOST;
        buf_puts(&text, "the link was cut before the end; try again");
    } else {
        buf_add(&text, output, length);
    }
    finish(script, outcome, end->exit_code, &text);
}

static void add_as_one_line(struct buf *line, const char *text)
{
    for (; *text; text++) {
        if (*text == '\n' || *text == '\\')
            buf_putc(line, '\\');
        buf_putc(line, *text == '\n' ? 'n' : *text);
    }
}

struct script *script_run(struct transport *transport, struct route *route, const char *text,
                          const struct buf *input, script_done *done, void *arg)
{
    static const struct link_handler handler = {.on_open = on_open, .on_input = on_input, .on_end = on_end};
    struct script *script = xcalloc(1, sizeof(*script));
    script->done = done;
    script->arg = arg;
    script->deadline = allocated(evtimer_new(transport->base, on_deadline, script));
    script->link = link_open(transport, route, COMMAND, &handler, script);

    struct buf line = {};
    add_as_one_line(&line, script_helpers);
    add_as_one_line(&line, "echo " MARK "\n");
    add_as_one_line(&line, text);
    buf_putc(&line, '\n');
    struct evbuffer *output = link_output(script->link);
    if (evbuffer_add(output, line.data, line.len) != 0 ||
        (input && input->len > 0 && evbuffer_add_reference(output, input->data, input->len, NULL, NULL) != 0))
        allocated(NULL);
    buf_free(&line);
    link_finish_output(script->link);
    return script;
}

bool script_field(const char *output, const char *key, struct buf *value)
{
    size_t key_length = strlen(key);
    for (const char *line = output; *line;) {
        size_t length = strcspn(line, "\n");
        if (strncmp(line, key, key_length) == 0 && line[key_length] == ' ') {
            buf_add(value, line + key_length + 1, length - key_length - 1);
            return true;
        }
        line += length + (line[length] == '\n');
    }
    return false;
}

static uint32_t crc_add(uint32_t crc, uint8_t byte)
{
    crc ^= (uint32_t)byte << 24;
    for (int bit = 0; bit < 8; bit++)
        crc = (crc << 1) ^ ((crc >> 31) * CKSUM_POLYNOMIAL);
    return crc;
}

void script_cksum(struct buf *out, const struct buf *data)
{
    uint32_t crc = 0;
    for (size_t i = 0; i < data->len; i++)
        crc = crc_add(crc, (uint8_t)data->data[i]);
    for (size_t length = data->len; length > 0; length >>= 8)
        crc = crc_add(crc, (uint8_t)length);
    buf_printf(out, "%u %zu", (unsigned)~crc, data->len);
}

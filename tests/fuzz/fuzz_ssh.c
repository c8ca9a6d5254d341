/* The output of `ssh -G`, then a form feed and known_hosts (C11). */
#include "tests/fuzz/support.h"
#include "transport/known_hosts.h"

#define KEY "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"

static void check_expansion(const char *text, const struct settings *settings)
{
    if (!text)
        return;
    const struct tokens tokens = {settings, "alias", "operator", "/home/operator"};
    char *command = expand_command(text, &tokens);
    char *path = expand_path(text, &tokens);
    assert(strchr(text, '%') || (command && strcmp(command, text) == 0));
    assert(strpbrk(text, "~$") || (command ? path && strcmp(path, command) == 0 : !path));
    free(command);
    free(path);
}

static void check_settings(const struct settings *settings)
{
    assert(settings->hostname[0] && settings->user[0] && settings->port > 0 && settings->port <= 65535);
    assert(settings->connect_timeout >= 0 && settings->least_rsa_bits >= 0);
    assert(!strchr(settings->hostname, '\n') && !strchr(settings->user, '\n'));
    for (size_t i = 0; i < settings->known_hosts_files.count; i++)
        assert(settings->known_hosts_files.items[i][0]);
    check_expansion(settings->proxy_command, settings);
    check_expansion(settings->identity_agent, settings);
    for (size_t i = 0; i < settings->identity_files.count; i++)
        check_expansion(settings->identity_files.items[i], settings);
}

static void check_algorithms(const struct known_host *known, const char *allowed)
{
    struct buf list = {};
    known_host_algorithms(known, allowed, &list);
    assert(!strstr(buf_text(&list), "-cert-"));
    for (char *rest = list.data; rest;)
        assert(strstr(allowed, strsep(&rest, ",")));
    buf_free(&list);
}

/* No text hides a revocation that follows it, or undoes one that stands before it. */
static void check_revocation(struct text file, const char *name)
{
    static const char lines[] = "\n* " KEY "\n@revoked * " KEY "\n";
    bool comes_first = file.len % 2 == 0;
    struct buf text = {};
    buf_puts(&text, comes_first ? lines : "");
    buf_add(&text, file.data, file.len);
    buf_puts(&text, comes_first ? "" : lines);
    struct known_host known = {};
    struct problem problem;
    known_host_scan(&known, name, text.data, text.len);
    assert(known.trusted.count > 0);
    ssh_key key = known.trusted.keys[comes_first ? 0 : known.trusted.count - 1];
    assert(!known_host_accepts(&known, key, &problem));
    known_host_free(&known);
    buf_free(&text);
}

static void check_known_hosts(struct text file, const struct settings *settings)
{
    struct known_host known = {};
    struct problem problem;
    known_host_scan(&known, settings->hostname, file.data, file.len);
    for (size_t i = 0; i < known.trusted.count; i++)
        assert(known.revoked.count > 0 || known_host_accepts(&known, known.trusted.keys[i], &problem));
    for (size_t i = 0; i < known.revoked.count; i++)
        assert(!known_host_accepts(&known, known.revoked.keys[i], &problem));
    check_algorithms(&known, settings->host_key_algorithms);
    known_host_free(&known);
    check_revocation(file, settings->hostname);
}

void fuzz(struct text input)
{
    struct text printed = {input.data, 0};
    while (input.len > 0 && take_byte(&input) != '\f')
        printed.len++;
    struct settings settings;
    struct problem problem = {""};
    if (settings_parse(printed.data, printed.len, &settings, &problem)) {
        check_settings(&settings);
        if (input.len > 0)
            check_known_hosts(input, &settings);
    } else {
        check_refusal(&problem);
    }
    settings_free(&settings);
}

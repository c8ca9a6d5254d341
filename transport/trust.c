#include "transport/trust.h"

#include "transport/errand.h"
#include "transport/openssh.h"

#include <stdlib.h>

struct trust {
    struct transport *transport;
    struct route *route;
    struct errand *errand;
    trust_checked *checked;
    void *arg;

    bool passed;
    const struct hop *stranger;
    struct known_host known;
    struct problem problem;
};

static bool load_hop(struct trust *trust, const struct hop *hop, struct known_host *known)
{
    if (!known_host_load(known, &hop->settings, &trust->problem))
        return false;
    if (known->trusted.count == 0 && !known->openssh_may_accept)
        trust->stranger = hop;
    return !trust->stranger;
}

static void read_known_hosts(void *arg)
{
    struct trust *trust = arg;
    trust->passed = load_hop(trust, trust->route->host, &trust->known);
    for (const struct hop *jump = trust->route->host->via; jump && trust->passed; jump = jump->via) {
        struct known_host known;
        trust->passed = load_hop(trust, jump, &known);
        known_host_free(&known);
    }
}

static void name_stranger(struct trust *trust)
{
    bool is_jump = trust->stranger != trust->route->host;
    struct buf command = {};
    openssh_advice(trust->transport, trust->stranger, is_jump, &command);
    problem_set(
        &trust->problem,
        "%s%s is not in known_hosts. To add it, the operator runs `%s` once, and checks the fingerprint",
        is_jump ? "the host key of its jump host " : "its host key",
        is_jump ? trust->stranger->name.host : "", buf_text(&command));
    buf_free(&command);
}

static void destroy(void *arg)
{
    struct trust *trust = arg;
    known_host_free(&trust->known);
    route_free(trust->route);
    free(trust);
}

static void report(void *arg)
{
    struct trust *trust = arg;
    if (trust->stranger)
        name_stranger(trust);
    trust->checked(trust->arg, trust->passed ? &trust->known : NULL, trust->problem.text);
    destroy(trust);
}

struct trust *trust_check(struct transport *transport, struct route *route, trust_checked *checked, void *arg)
{
    static const struct errand_kind reading = {POOL_COMPUTE, read_known_hosts, report, destroy};
    struct trust *trust = xcalloc(1, sizeof(*trust));
    *trust =
        (struct trust){.transport = transport, .route = route_hold(route), .checked = checked, .arg = arg};
    trust->errand = errand_run(transport->errands, &reading, trust);
    return trust;
}

void trust_cancel(struct trust *trust)
{
    if (trust)
        errand_abandon(trust->errand);
}

#include "core/router/freshness.h"

#include "core/base/encode.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#define CLOCK_SLACK 60
#define DIGEST_BYTES 16
#define USUAL_SHARE 16 /* a generation may end once it holds this fraction of the most ids */

/* Ids are kept in two generations. The older goes only once each request in it would fail the time check. */
struct freshness {
    time_t router_start;
    size_t most_ids;
    void *older;
    void *newer;
    size_t newer_count;
    time_t newer_since;
};

static int compare_digests(const void *one, const void *other)
{
    return memcmp(one, other, DIGEST_BYTES);
}

struct freshness *freshness_new(time_t router_start, size_t most_ids)
{
    struct freshness *freshness = xcalloc(1, sizeof(*freshness));
    *freshness = (struct freshness){router_start, most_ids, .newer_since = router_start};
    return freshness;
}

static bool check_time(const struct freshness *freshness, time_t time, time_t now, struct problem *problem)
{
    if (time < now - CLOCK_SLACK || time > now + CLOCK_SLACK)
        return fail(problem, "\"time\" is %lld s %s, over the limit of %d s; send the present time, in UTC",
                    llabs((long long)time - now), time < now ? "in the past" : "in the future", CLOCK_SLACK);
    if (time < freshness->router_start)
        return fail(problem,
                    "\"time\" is older than this router, so this may be a replay; send the present time");
    return true;
}

static bool remember_id(struct freshness *freshness, const char *id, time_t now, struct problem *problem)
{
    uint8_t digest[DIGEST_BYTES];
    sha256_prefix(digest, sizeof(digest), id, strlen(id));
    if (tfind(digest, &freshness->newer, compare_digests) ||
        tfind(digest, &freshness->older, compare_digests))
        return fail(problem, REPEATED_ID);

    if (freshness->newer_count >= freshness->most_ids / USUAL_SHARE &&
        now - freshness->newer_since > 2L * CLOCK_SLACK) {
        tdestroy(freshness->older, free);
        freshness->older = freshness->newer;
        freshness->newer = NULL;
        freshness->newer_count = 0;
        freshness->newer_since = now;
    }
    if (freshness->newer_count == freshness->most_ids)
        return fail(problem, "too many requests came in the last two minutes; try again shortly");
    allocated(tsearch(memcpy(xcalloc(1, sizeof(digest)), digest, sizeof(digest)), &freshness->newer,
                      compare_digests));
    freshness->newer_count++;
    return true;
}

bool freshness_check(struct freshness *freshness, const struct request_fields *request, time_t now,
                     struct problem *problem)
{
    return (!request->has_time || check_time(freshness, request->time, now, problem)) &&
           remember_id(freshness, request->id, now, problem);
}

void freshness_free(struct freshness *freshness)
{
    tdestroy(freshness->older, free);
    tdestroy(freshness->newer, free);
    free(freshness);
}

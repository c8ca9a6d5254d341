#include "core/router/fold.h"

#include "core/router/output.h"
#include "core/router/run.h"
#include "hostsdb/hostset.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#define ORDER(one, other) (((one) > (other)) - ((one) < (other)))

char *fold_hosts(const struct job *job, bool (*wanted)(const struct run *run), size_t *count)
{
    struct strlist picked = {};
    FOR_EACH_RUN (run, job)
        if (wanted(run))
            strlist_add(&picked, run->name);
    char *folded = picked.count > 0 ? hostset_fold(&picked) : NULL;
    if (count)
        *count = picked.count;
    strlist_free(&picked);
    return folded;
}

char *group_hosts(const struct group *group)
{
    const struct job *job = group->first->job;
    return group->names.count == job->run_count ? xstrdup(job->hosts) : hostset_fold(&group->names);
}

static int compare_text(const char *one, const char *other)
{
    return strcmp(one ? one : "", other ? other : "");
}

static int compare_step_ends(const struct step_result *one, const struct step_result *other)
{
    const struct step_end *a = &one->end;
    const struct step_end *b = &other->end;
    int order = ORDER(one->ended, other->ended);
    order = order ? order : memcmp(a->stages, b->stages, a->stage_count * sizeof(a->stages[0]));
    order = order ? order : ORDER(a->not_started, b->not_started);
    order = order ? order : ORDER(a->file_state, b->file_state);
    order = order ? order : ORDER(a->file_size, b->file_size);
    order = order ? order : compare_text(a->file_path, b->file_path);
    return order ? order : compare_text(a->message, b->message);
}

int compare_endings(const struct run *one, const struct run *other)
{
    int order = ORDER(one->state == RUN_DONE, other->state == RUN_DONE);
    if (order == 0 && one->state == RUN_DONE) {
        order = ORDER(one->outcome, other->outcome);
        order = order ? order : compare_text(one->message, other->message);
    }
    order = order ? order : ORDER(one->step_count, other->step_count);
    for (size_t step = 0; order == 0 && step < one->step_count; step++)
        order = compare_step_ends(&one->steps[step], &other->steps[step]);
    return order;
}

int compare_results(const struct run *one, const struct run *other)
{
    int order = compare_endings(one, other);
    for (size_t step = 0; order == 0 && step < one->step_count; step++)
        for (size_t i = 0; order == 0 && i <= one->job->shapes[step].stages; i++)
            order = output_compare(output_stream(one, step, i), output_stream(other, step, i));
    return order;
}

struct node {
    run_order *compare;
    struct group group;
};

static int compare_nodes(const void *one, const void *other)
{
    const struct node *a = one;
    const struct node *b = other;
    return a->compare(a->group.first, b->group.first);
}

/* Hosts that ran and failed tell the most; then those that never got to run. */
static int rank(const struct run *run)
{
    if (run_failed(run))
        return run->leg_count > 0 ? 0 : 1;
    return run->state == RUN_DONE ? 3 : 2;
}

static void keep_node(void *)
{
}

struct group *fold_groups(const struct job *job, run_order *compare, size_t *count)
{
    struct node *nodes = xcalloc(job->run_count, sizeof(*nodes));
    void *tree = NULL;
    *count = 0;
    FOR_EACH_RUN (run, job) {
        struct node *fresh = &nodes[*count];
        *fresh = (struct node){compare, {.first = run_result(run)}};
        struct node *node = *(struct node **)allocated(tsearch(fresh, &tree, compare_nodes));
        *count += node == fresh;
        strlist_add(&node->group.names, run->name);
    }
    tdestroy(tree, keep_node);

    struct group *groups = xcalloc(*count, sizeof(*groups));
    size_t placed = 0;
    for (int wanted = 0; placed < *count; wanted++)
        for (size_t i = 0; i < *count; i++)
            if (rank(nodes[i].group.first) == wanted)
                groups[placed++] = nodes[i].group;
    free(nodes);
    return groups;
}

void groups_free(struct group *groups, size_t count)
{
    for (size_t i = 0; i < count; i++)
        strlist_free(&groups[i].names);
    free(groups);
}

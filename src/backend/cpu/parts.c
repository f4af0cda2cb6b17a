/* Loops whose parts stay with their threads. The pool's tasks serve only as tickets: each is good
 * for one part, the thread's own if nobody has taken it. */
#include <stdatomic.h>

#include "backend/cpu/grow.h"
#include "base/memory.h"

struct QW_ALIGNED(64) qw_part_claim {
    atomic_bool is_taken;
};

typedef struct claiming {
    qw_part_claim *claims;
    int32_t n_parts;
    qw_task_fn *part;
    void *context;
} claiming;

qw_status qw_cpu_create_claims(qw_cpu_workspace *workspace, qw_error *err) {
    return QW_MALLOC_ALIGNED(&workspace->claims, qw_pool_size(workspace->base.backend->pool), err);
}

static void claim_part(void *context, int64_t ticket, int32_t thread) {
    (void)ticket;
    const claiming *job = context;
    int32_t part = thread % job->n_parts;
    while (job->claims[part].is_taken || atomic_exchange(&job->claims[part].is_taken, true))
        part = (part + job->n_parts - 1) % job->n_parts;
    job->part(job->context, part, thread);
}

void qw_cpu_run_parts(qw_cpu_workspace *workspace, int32_t n_parts, qw_task_fn *part,
                      void *context) {
    claiming job = {workspace->claims, n_parts, part, context};
    for (int32_t i = 0; i < n_parts; i++)
        atomic_store_explicit(&job.claims[i].is_taken, false, memory_order_relaxed);
    qw_pool_run(workspace->base.backend->pool, n_parts, claim_part, &job);
}

/* The back ends that work on a Dataset while it is built, one for each device that is needed. */
#ifndef QW_DATASET_BUILD_BACKENDS_H
#define QW_DATASET_BUILD_BACKENDS_H

#include "backend/choose.h"
#include "input/table.h"
#include "params/params.h"

/* The cards that get rows, as many that give them, and the CPU. */
enum { QW_MAX_WORKERS = 2 * QW_MAX_GPUS + 1 };

typedef struct qw_crew {
    const qw_params *params;
    qw_backend *workers[QW_MAX_WORKERS]; /* the first is the CPU's */
    int32_t count;
} qw_crew;

qw_status qw_crew_start(qw_crew *crew, const qw_params *params, qw_error *err);

/* Accepts a crew that is all zeros. */
void qw_crew_end(qw_crew *crew);

/* Starts the device's worker if there is none yet. */
qw_status qw_crew_worker(qw_crew *crew, int32_t gpu, qw_backend **out, qw_error *err);

/* Waits for all the workers, even if one fails. */
qw_status qw_crew_wait(qw_crew *crew, qw_error *err);

static inline qw_pool *qw_crew_pool(const qw_crew *crew) {
    return crew->workers[0]->pool;
}

/* qw_source_open(), with the checks that a table on a GPU needs there; CSC becomes CSR there too.
 * The source is closed before the crew ends. */
qw_status qw_crew_open(qw_crew *crew, qw_source *source, const qw_table *table,
                       const qw_schema *schema, qw_error *err);

/* The device that a source lies on. */
static inline int32_t qw_source_device(const qw_source *source) {
    return source->place.on_gpu ? source->place.gpu : QW_CPU;
}

#endif

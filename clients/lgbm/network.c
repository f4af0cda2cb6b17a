/* The link to other machines, which LightGBM keeps for each thread. */
#include <stdio.h>

#include "adapter.h"

/* The exchanges that a caller can bring. Sizes are in bytes. */
typedef void reduce_fn(const char *from, char *into, int item_size, int32_t size);
typedef void reduce_scatter_fn(char *input, int32_t input_size, int item_size,
                               const int32_t *block_starts, const int32_t *block_sizes,
                               int n_blocks, char *output, int32_t output_size,
                               reduce_fn *const *reduce);
typedef void all_gather_fn(char *input, int32_t input_size, const int32_t *block_starts,
                           const int32_t *block_sizes, int n_blocks, char *output,
                           int32_t output_size);

typedef struct exchanges {
    reduce_scatter_fn *reduce_scatter;
    all_gather_fn *all_gather;
    int n_ranks;
    int32_t blocks[]; /* the starts, then the sizes */
} exchanges;

static _Thread_local qw_cluster *cluster;

qw_cluster *thread_cluster(void) {
    return cluster;
}

int LGBM_NetworkFree(void) {
    qw_cluster_free(cluster);
    cluster = NULL;
    return 0;
}

int LGBM_NetworkInit(const char *machines, int local_listen_port, int listen_time_out,
                     int num_machines) {
    char *text;
    char *params = NULL;
    LGBM_NetworkFree();
    if (num_machines <= 1) return 0;
    NEED(machines);
    const size_t size_bytes = strlen(machines) + 128;
    CHECK(ALLOCATE(&text, (int64_t)size_bytes));
    (void)snprintf(text, size_bytes,
                   "machines=\"%s\" local_listen_port=%d time_out=%d num_machines=%d", machines,
                   local_listen_port, listen_time_out, num_machines);
    int outcome = with_verbosity(text, &params);
    if (!outcome) outcome = result(qw_cluster_join(params, NULL, &cluster, ERR));
    free(text);
    free(params);
    return outcome;
}

static void set_equal_blocks(exchanges *link, int32_t size_bytes) {
    for (int rank = 0; rank < link->n_ranks; rank++) {
        link->blocks[rank] = rank * size_bytes;
        link->blocks[link->n_ranks + rank] = size_bytes;
    }
}

static bool gather(void *context, const void *own, size_t size_bytes, void *all) {
    exchanges *link = context;
    const int32_t size = (int32_t)size_bytes;
    set_equal_blocks(link, size);
    link->all_gather((char *)own, size, link->blocks, link->blocks + link->n_ranks, link->n_ranks,
                     all, size * link->n_ranks);
    return true;
}

/* The caller's buffers need not be aligned. */
static void add_integers(const char *from, char *into, int item_size, int32_t size) {
    for (int32_t at = 0; at < size; at += item_size) {
        uint64_t terms[2];
        memcpy(&terms[0], from + at, sizeof *terms);
        memcpy(&terms[1], into + at, sizeof *terms);
        terms[0] += terms[1];
        memcpy(into + at, &terms[0], sizeof *terms);
    }
}

static bool sum_scatter(void *context, int64_t *values, size_t count, int64_t *own) {
    static reduce_fn *const reduce = add_integers;
    exchanges *link = context;
    const int32_t size = (int32_t)(count * sizeof *values);
    set_equal_blocks(link, size);
    link->reduce_scatter((char *)values, size * link->n_ranks, sizeof *values, link->blocks,
                         link->blocks + link->n_ranks, link->n_ranks, (char *)own, size, &reduce);
    return true;
}

int LGBM_NetworkInitWithFunctions(int num_machines, int rank, void *reduce_scatter_ext_fun,
                                  void *allgather_ext_fun) {
    exchanges *link;
    LGBM_NetworkFree();
    if (num_machines <= 1) return 0;
    NEED(reduce_scatter_ext_fun, allgather_ext_fun);
    CHECK(allocate_bytes((void *)&link, 1,
                         sizeof *link + 2 * (size_t)num_machines * sizeof *link->blocks));
    memcpy((void *)&link->reduce_scatter, (void *)&reduce_scatter_ext_fun,
           sizeof link->reduce_scatter);
    memcpy((void *)&link->all_gather, (void *)&allgather_ext_fun, sizeof link->all_gather);
    link->n_ranks = num_machines;
    const qw_collectives collectives = {rank, num_machines, link, gather, sum_scatter, free};
    return result(qw_cluster_adopt(&collectives, &cluster, ERR));
}

/* A block's work on all the nodes of its tree: sets of them, and their buckets of priority. */
#ifndef QW_KERNELS_RESIDENT_NODES_CUH
#define QW_KERNELS_RESIDENT_NODES_CUH

#include "backend/cuda/kernels/resident/team.cuh"

/* Whole warps at a time. */
#define EACH_NODE(node, n_nodes)                                                         \
    QW_NO_UNROLL for (int32_t node = (int32_t)threadIdx.x; node - qw_lane() < (n_nodes); \
                      node += QW_RESIDENT_THREADS)

/* ---- Sets ----------------------------------------------------------------------------------- */

/* For a warp of EACH_NODE. */
QW_INLINE void put_in_set(uint32_t *set, int32_t node, bool is_in) {
    const uint32_t word = qw_ballot(is_in);
    if (qw_lane() == 0) set[node / QW_WARP] = word;
}

/* For a warp: how many nodes are in the words before `end`. */
QW_INLINE int32_t count_in_words(const uint32_t *set, int32_t end) {
    int32_t count = 0;
    QW_UNROLL
    for (int32_t k = 0; k < QW_RESIDENT_MAX_NODES / 32 / QW_WARP; k++) {
        const int32_t word = k * QW_WARP + qw_lane();
        count += word < end ? qw_popcount(set[word]) : 0;
    }
    return qw_warp_sum(count);
}

/* For a warp of EACH_NODE. */
QW_INLINE int32_t count_before(const uint32_t *set, int32_t node) {
    return count_in_words(set, node / QW_WARP) +
           qw_popcount(set[node / QW_WARP] & qw_lanes_below());
}

QW_INLINE void set_chosen(int32_t node, bool is_in) {
    put_in_set(state()->chosen, node, is_in);
}

QW_INLINE bool is_chosen(int32_t node) {
    return qw_bit(state()->chosen, node);
}

QW_INLINE int32_t count_chosen(int32_t n_nodes) {
    return count_in_words(state()->chosen, (n_nodes + QW_WARP - 1) / QW_WARP);
}

/* ---- Buckets -------------------------------------------------------------------------------- */

enum { NO_BUCKET = QW_RESIDENT_BUCKETS - 1 };

QW_INLINE uint8_t *buckets_of(const qw_resident_args *args) {
    return (uint8_t *)(tallies_of(args) + QW_RESIDENT_BUCKETS);
}

QW_INLINE void clear_buckets(const qw_resident_args *args) {
    if (threadIdx.x >= QW_RESIDENT_THREADS - QW_RESIDENT_BUCKETS)
        tallies_of(args)[QW_RESIDENT_THREADS - 1 - threadIdx.x] = 0;
}

/* How far a priority lies below `top`. */
QW_INLINE int32_t bucket_of(uint32_t top, uint32_t priority, int32_t shift) {
    return (int32_t)QW_MIN((top - QW_MIN(priority, top)) >> shift, NO_BUCKET - 1);
}

QW_INLINE void put_in_bucket(const qw_resident_args *args, int32_t node, int32_t bucket) {
    buckets_of(args)[node] = (uint8_t)bucket;
    if (bucket != NO_BUCKET) qw_atomic_add(&tallies_of(args)[bucket], 1U);
}

/* For a warp: the nodes in each bucket and those before it. A lane has consecutive buckets. */
typedef struct bucket_counts {
    int32_t through[QW_RESIDENT_BUCKETS / QW_WARP];
} bucket_counts;

#define EACH_BUCKET QW_UNROLL for (int32_t k = 0; k < QW_RESIDENT_BUCKETS / QW_WARP; k++)

QW_INLINE bucket_counts count_buckets(const qw_resident_args *args) {
    const uint32_t *own = tallies_of(args) + qw_lane() * (QW_RESIDENT_BUCKETS / QW_WARP);
    bucket_counts counts;
    int32_t of_lane = 0;
    EACH_BUCKET counts.through[k] = of_lane += (int32_t)own[k];
    const int32_t n_before = qw_warp_scan(of_lane) - of_lane;
    EACH_BUCKET counts.through[k] += n_before;
    return counts;
}

/* The first bucket that, with those before it, holds so many nodes; or more than NO_BUCKET. */
QW_INLINE int32_t bucket_with(const bucket_counts *counts, int32_t n_nodes) {
    int32_t n_short = 0;
    EACH_BUCKET n_short += counts->through[k] < n_nodes;
    return qw_warp_sum(n_short);
}

QW_INLINE int32_t nodes_before(const bucket_counts *counts, int32_t bucket) {
    int32_t count = 0;
    EACH_BUCKET if (qw_lane() * (QW_RESIDENT_BUCKETS / QW_WARP) + k < bucket) count =
        counts->through[k];
    return qw_warp_max(count);
}

#endif

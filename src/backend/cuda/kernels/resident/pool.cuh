/* A team's histograms. Each split takes one for its lighter child: at first a fresh one, and then
 * one of a node that the tree will never reach. Every block hands them out alike. */
#ifndef QW_KERNELS_RESIDENT_POOL_CUH
#define QW_KERNELS_RESIDENT_POOL_CUH

#include "backend/cuda/kernels/resident/nodes.cuh"

QW_INLINE uint16_t *reclaimed_of(const qw_resident_args *args) {
    return (uint16_t *)shared_at(args->places.reclaimed);
}

/* For the split that has the child `left`. Where max_depth bounds the leaves, the fresh ones last
 * until no child is searched. */
QW_INLINE int32_t new_histogram(const qw_resident_args *args, int32_t left) {
    const int32_t pair = qw_pair_of(left);
    if (pair < args->n_histograms || args->takes_all) return pair;
    return reclaimed_of(args)[pair - args->n_histograms];
}

QW_INLINE int32_t count_spare_histograms(const qw_resident_args *args, int32_t n_nodes) {
    return args->n_histograms + state()->n_reclaimed - qw_pair_of(n_nodes);
}

/* For the whole block. Takes the histograms of the childless nodes past a bucket, other than
 * `next`, and their gains too, so that they are not split even in vain. */
QW_INLINE void reclaim_histograms(const qw_resident_args *args, int32_t n_nodes, int32_t last,
                                  int32_t next) {
    qw_resident_node *nodes = nodes_of(args);
    uint32_t *lost = state()->lost;
    const int32_t n_earlier = state()->n_reclaimed;
    EACH_NODE(node, n_nodes)
    put_in_set(lost, node,
               node < n_nodes && node != next && buckets_of(args)[node] > last &&
                   !nodes[node].left && nodes[node].histogram != QW_NO_NUMBER);
    qw_sync_block();
    EACH_NODE(node, n_nodes) {
        const int32_t place = n_earlier + count_before(lost, node);
        if (node == n_nodes - 1) state()->n_reclaimed = place + qw_bit(lost, node);
        if (!qw_bit(lost, node)) continue;
        reclaimed_of(args)[place] = nodes[node].histogram;
        nodes[node].histogram = QW_NO_NUMBER;
        nodes[node].best.gain = 0;
    }
    qw_sync_block();
}

#endif

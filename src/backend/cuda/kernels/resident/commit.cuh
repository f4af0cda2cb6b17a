/* Committing splits. As in train/grow/, only this decides what enters the tree, and it follows
 * best-first order exactly. */
#ifndef QW_KERNELS_RESIDENT_COMMIT_CUH
#define QW_KERNELS_RESIDENT_COMMIT_CUH

#include "backend/cuda/kernels/resident/nodes.cuh"
#include "backend/cuda/kernels/sweep.cuh"

QW_INLINE uint32_t high_word(uint64_t gain) {
    return (uint32_t)(gain >> 32);
}

/* ---- Leaves --------------------------------------------------------------------------------- */

QW_INLINE qw_resident_leaf *leaves_of(const qw_resident_args *args) {
    return (qw_resident_leaf *)shared_at(args->places.leaves);
}

QW_INLINE qw_resident_leaf leaf_of(const qw_resident_args *args, int32_t node, int32_t number) {
    const qw_offer best = nodes_of(args)[node].best;
    const qw_resident_leaf leaf = {
        best.gain,
        ((uint32_t)best.place << QW_LEAF_BITS | (uint32_t)number) << QW_NODE_BITS | (uint32_t)node};
    return leaf;
}

QW_INLINE qw_resident_leaf first_of(qw_resident_leaf a, qw_resident_leaf b) {
    return QW_SPLITS_FIRST(a.gain, a.order, b.gain, b.order) ? a : b;
}

QW_INLINE qw_resident_leaf first_in_warp(qw_resident_leaf own) {
    const uint64_t gain = warp_greatest(own.gain);
    const qw_resident_leaf first = {gain, qw_warp_min(own.gain == gain ? own.order : ~0U)};
    return first;
}

/* For one warp, whose lanes each keep some of the leaves. */
QW_INLINE bool is_tied(const qw_resident_args *args, int32_t n_leaves, uint64_t gain) {
    int32_t n_equal = 0;
    for (int32_t leaf = qw_lane(); leaf < n_leaves; leaf += QW_WARP)
        n_equal += leaves_of(args)[leaf].gain == gain;
    return qw_warp_sum(n_equal) > 1;
}

/* For one warp. Commits every split whose turn has come and whose children are known. The leaves
 * are in groups of 32: lane l knows the first of group l, and keeps the l-th leaf of each. Gives
 * up, with false, at a tie that only the leaves' true numbers could break. */
QW_INLINE bool try_committing(const qw_resident_args *args) {
    qw_resident_leaf *leaves = leaves_of(args);
    qw_resident_node *nodes = nodes_of(args);
    const qw_resident_leaf none = {0, ~0U};
    int32_t n_leaves = state()->n_leaves;
    uint64_t least_gain = state()->least_gain;
    int32_t next = -1;
    qw_resident_leaf of_group = n_leaves ? state()->firsts[qw_lane()] : none;
    if (n_leaves == 0 && qw_lane() == 0) of_group = leaves[0] = leaf_of(args, 0, 0);
    qw_resident_leaf first = first_in_warp(of_group);
    QW_NO_UNROLL
    for (n_leaves = QW_MAX(n_leaves, 1); n_leaves < args->max_leaves && first.gain; n_leaves++) {
        const int32_t node = (int32_t)(first.order & ((1 << QW_NODE_BITS) - 1));
        const int32_t number = (int32_t)(first.order >> QW_NODE_BITS & ((1 << QW_LEAF_BITS) - 1));
        const int32_t beside = (number & -QW_WARP) + qw_lane();
        const int32_t left = nodes[node].left;
        qw_resident_leaf own = beside < n_leaves ? leaves[beside] : none;
        if (!state()->has_true_numbers && is_tied(args, n_leaves, first.gain)) return false;
        if (!left) {
            next = node;
            break;
        }
        const qw_resident_leaf on_left = leaf_of(args, left, number);
        const qw_resident_leaf on_right = leaf_of(args, left + 1, n_leaves);
        if (beside == number) own = leaves[number] = on_left;
        if (qw_lane() == n_leaves % QW_WARP) leaves[n_leaves] = on_right;
        if (qw_lane() == 0) nodes[node].number = (uint16_t)(n_leaves - 1);
        least_gain = QW_MIN(least_gain, first.gain);
        if (qw_lane() == number / QW_WARP) of_group = none;
        if (qw_lane() == n_leaves / QW_WARP) of_group = first_of(of_group, on_right);
        const qw_resident_leaf of_changed = first_in_warp(own);
        first = first_in_warp(first_of(own, of_group));
        if (qw_lane() == number / QW_WARP) of_group = first_of(of_group, of_changed);
    }
    state()->firsts[qw_lane()] = of_group;
    qw_sync_warp();
    if (qw_lane() > 0) return true;
    state()->n_leaves = n_leaves;
    state()->least_gain = least_gain;
    state()->next = next;
    return true;
}

/* For one warp. After such a tie it starts again from the root, one split at a time. */
QW_INLINE void commit_splits(const qw_resident_args *args) {
    while (!try_committing(args)) {
        qw_sync_warp();
        for (int32_t node = qw_lane(); node < state()->n_nodes; node += QW_WARP)
            nodes_of(args)[node].number = QW_NO_NUMBER;
        if (qw_lane() == 0) state()->n_leaves = 0, state()->has_true_numbers = true;
        qw_sync_warp();
    }
}

/* Commits the chosen nodes at once. They must be those that best-first growth splits first, in
 * whatever order, so their leaves get numbers that are not the true ones. Needs no leaves yet. */
QW_INLINE void commit_chosen(const qw_resident_args *args) {
    qw_resident_node *nodes = nodes_of(args);
    const qw_resident_leaf none = {0, ~0U};
    if (!is_chosen(0)) return;
    EACH_NODE(node, state()->n_nodes) {
        const int32_t number = count_before(state()->chosen, node);
        if (node >= state()->n_nodes || !is_chosen(node)) continue;
        nodes[node].number = (uint16_t)number;
        for (int32_t child = nodes[node].left; child < nodes[node].left + 2; child++) {
            if (is_chosen(child)) continue;
            const int32_t leaf = qw_atomic_add(&state()->n_leaves, 1);
            leaves_of(args)[leaf] = leaf_of(args, child, leaf);
        }
    }
    if (threadIdx.x == 0) state()->has_true_numbers = false;
    qw_sync_block();
    EACH_NODE(leaf, QW_WARP * QW_WARP) {
        const qw_resident_leaf first =
            first_in_warp(leaf < state()->n_leaves ? leaves_of(args)[leaf] : none);
        if (qw_lane() == 0) state()->firsts[leaf / QW_WARP] = first;
    }
}

#endif

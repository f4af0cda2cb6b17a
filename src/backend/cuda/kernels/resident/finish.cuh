/* A grown tree: its report to the host, and the values of its leaves. */
#ifndef QW_KERNELS_RESIDENT_FINISH_CUH
#define QW_KERNELS_RESIDENT_FINISH_CUH

#include "backend/cuda/kernels/resident/commit.cuh"

QW_INLINE void report_split(const qw_resident_args *args, int32_t index) {
    const qw_resident_trees *out = &args->out;
    const qw_resident_node *node = &nodes_of(args)[index];
    const qw_offer best = node->best;
    const qw_word_feature feature = features_of(args)[best.place];
    const qw_offer_children children = args->teams.children[offer_index(args, index, best.place)];
    const int64_t at = (int64_t)state()->tree * out->max_splits + node->number;
    const qw_resident_split split = {children.sums[0],
                                     {children.outputs[0], children.outputs[1]},
                                     qw_bits_double(best.gain),
                                     {feature.feature, best.threshold, best.default_left},
                                     index,
                                     node->left,
                                     best.lists_left};
    out->splits[at] = split;
    if (index == 0) out->trees[state()->tree].sum = qw_sum_add(children.sums[0], children.sums[1]);
}

/* A warp to a split. */
QW_INLINE void report_sets(const qw_resident_args *args) {
    const qw_resident_trees *out = &args->out;
    for (int32_t index = state()->block * N_WARPS + qw_warp(); index < state()->n_nodes;
         index += args->n_team_blocks * N_WARPS) {
        const qw_resident_node *node = &nodes_of(args)[index];
        if (node->number == QW_NO_NUMBER) continue;
        const qw_word_feature feature = features_of(args)[node->best.place];
        const uint32_t *set = set_of(args, offer_index(args, index, node->best.place));
        const int64_t at = (int64_t)state()->tree * out->max_splits + node->number;
        for (int32_t word = qw_lane(); feature.is_categorical && 32 * word < feature.n_bins;
             word += QW_WARP)
            out->sets[at * out->n_set_words + word] = set[word];
    }
}

/* What a childless node adds to its rows' scores: nodes that were split in vain have the value of
 * the leaf above them. */
QW_INLINE double value_of(const qw_resident_args *args, int32_t node) {
    const qw_resident_node *nodes = nodes_of(args);
    if (nodes[0].number == QW_NO_NUMBER) return 0;
    while (nodes[nodes[node].parent].number == QW_NO_NUMBER) node = nodes[node].parent;
    const int32_t parent = nodes[node].parent;
    const qw_offer_children *children =
        &args->teams.children[offer_index(args, parent, nodes[parent].best.place)];
    return qw_scaled_output(children->outputs[node - nodes[parent].left], args->rate, 0);
}

QW_INLINE void finish_tree(const qw_resident_args *args) {
    const bool reports = state()->block == args->n_team_blocks - 1;
    qw_resident_node *nodes = nodes_of(args);
    const int32_t n_splits =
        args->takes_all ? state()->n_nodes / 2 : QW_MAX(state()->n_leaves - 1, 0);
    QW_FOR_EACH_IN_BLOCK(node, state()->n_nodes) {
        if (!nodes[node].left)
            nodes[node].best.gain = qw_double_bits(value_of(args, node));
        else if (reports && nodes[node].number != QW_NO_NUMBER)
            report_split(args, node);
    }
    if (args->out.n_set_words) report_sets(args);
    if (reports && threadIdx.x == QW_RESIDENT_THREADS - 1) {
        qw_resident_tree *tree = &args->out.trees[state()->tree];
        tree->scales = state()->scales;
        tree->n_splits = n_splits;
        tree->outcome = state()->outcome;
    }
    const bool is_full = !args->takes_all && n_splits + 1 == args->max_leaves;
    if (threadIdx.x == 0)
        state()->floor =
            is_full
                ? high_word(qw_double_bits(qw_bits_double(state()->least_gain) * args->patience))
                : 0;
    qw_sync_block();
}

#endif

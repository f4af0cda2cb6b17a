/* Planning waves. Every block does this alike, on its own table of nodes, so no plan is ever sent.
 *
 * As in train/grow/, only committing decides what enters the tree, and it follows best-first order
 * exactly. The rest guesses which nodes that order will reach; train/grow/lookahead.c has an
 * example. */
#ifndef QW_KERNELS_RESIDENT_PLAN_CUH
#define QW_KERNELS_RESIDENT_PLAN_CUH

#include "backend/cuda/kernels/resident/team.cuh"
#include "backend/cuda/kernels/sweep.cuh"

enum {
    OFFERS_AT_ONCE = 4,
    BUCKET_SHIFT = 16, /* 16 buckets to an octave of gains */
    NO_BUCKET = QW_RESIDENT_BUCKETS - 1,
};

QW_INLINE qw_resident_leaf *leaves_of(const qw_resident_args *args) {
    return (qw_resident_leaf *)shared_at(args->places.leaves);
}

QW_INLINE void plant_root(const qw_resident_args *args) {
    if (threadIdx.x != QW_RESIDENT_THREADS - 1) return;
    state()->n_nodes = state()->n_tasks = 1;
    state()->first_child = 0;
    state()->searches = true;
    const qw_resident_node root = {{0}, 0, counts_of(args)[0], 0, 0, QW_NO_NUMBER, 0};
    nodes_of(args)[0] = root;
    tasks_of(args)[0].searches = tasks_of(args)[0].lists_left = true;
    tasks_of(args)[0].depth = 0;
    state()->n_leaves = 0;
    state()->least_gain = ~(uint64_t)0;
}

/* ---- Offers --------------------------------------------------------------------------------- */

/* A node's best offer from every `n_lanes`-th feature. */
QW_INLINE qw_offer best_offer(const qw_resident_args *args, int32_t node, int32_t first,
                              int32_t n_lanes) {
    const qw_offer *offers = args->teams.offers + offer_index(args, node, 0);
    const qw_offer none = {0};
    qw_offer best = none;
    QW_NO_UNROLL
    for (; first < args->n_offered; first += OFFERS_AT_ONCE * n_lanes) {
        qw_offer loaded[OFFERS_AT_ONCE];
        QW_UNROLL
        for (int32_t k = 0, place = first; k < OFFERS_AT_ONCE; k++, place += n_lanes)
            loaded[k] = place < args->n_offered ? offers[place] : none;
        QW_UNROLL
        for (int32_t k = 0; k < OFFERS_AT_ONCE; k++)
            if (loaded[k].gain > best.gain) best = loaded[k];
    }
    return best;
}

/* Gives each of the wave's children its best offer, with as many lanes for each as there are. */
QW_INLINE void collect_offers(const qw_resident_args *args) {
    const int32_t n_new = state()->n_nodes - state()->first_child;
    const int32_t lanes_shift = n_new <= N_WARPS ? 5 : n_new <= 2 * N_WARPS ? 4 : 3;
    const int32_t n_lanes = 1 << lanes_shift;
    for (int32_t at = (int32_t)threadIdx.x; at - qw_lane() < n_new << lanes_shift;
         at += QW_RESIDENT_THREADS) {
        const int32_t child = at >> lanes_shift;
        const bool is_searched = child < n_new && tasks_of(args)[child / 2].searches;
        const int32_t first = is_searched ? at & (n_lanes - 1) : args->n_offered;
        const qw_offer own = best_offer(args, state()->first_child + child, first, n_lanes);
        uint64_t gain = own.gain;
        int32_t place = own.place;
        for (int32_t step = 1; step < n_lanes; step *= 2) {
            const uint64_t other_gain = qw_shuffle_xor(gain, step);
            const int32_t other_place = qw_shuffle_xor(place, step);
            if (other_gain > gain || (other_gain == gain && other_place < place))
                gain = other_gain, place = other_place;
        }
        if (gain && own.gain == gain && own.place == place)
            nodes_of(args)[state()->first_child + child].best = own;
    }
}

/* ---- Committing ----------------------------------------------------------------------------- */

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

/* For one warp. Commits every split whose turn has come and whose children are known. The leaves
 * are in groups of 32: lane l knows the first of group l, and keeps the l-th leaf of each. */
QW_INLINE void commit_splits(const qw_resident_args *args) {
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
    if (qw_lane() > 0) return;
    state()->n_leaves = n_leaves;
    state()->least_gain = least_gain;
    state()->next = next;
}

/* ---- Choosing ------------------------------------------------------------------------------- */

QW_INLINE uint32_t high_word(uint64_t gain) {
    return (uint32_t)(gain >> 32);
}

/* How far a priority lies below that of the next node, which is the highest. */
QW_INLINE int32_t bucket_of(const qw_resident_args *args, uint32_t priority) {
    const uint32_t top = high_word(nodes_of(args)[state()->next].best.gain);
    return (int32_t)QW_MIN((top - QW_MIN(priority, top)) >> BUCKET_SHIFT, NO_BUCKET - 1);
}

/* A node's priority is the least gain on the way down to it from the committed tree. Gives the
 * bucket of that, or NO_BUCKET if the node has no split to offer. */
QW_INLINE int32_t node_bucket(const qw_resident_args *args, int32_t node) {
    const qw_resident_node *nodes = nodes_of(args);
    if (node >= state()->n_nodes || !nodes[node].best.gain || nodes[node].number != QW_NO_NUMBER)
        return NO_BUCKET;
    uint32_t priority = high_word(nodes[node].best.gain);
    while (node > 0 && nodes[node = nodes[node].parent].number == QW_NO_NUMBER)
        priority = QW_MIN(priority, high_word(nodes[node].best.gain));
    return bucket_of(args, priority);
}

/* The first bucket that, with those before it, holds a node for each split still to be made. */
QW_INLINE int32_t last_bucket(const qw_resident_args *args, const uint32_t *counts) {
    enum { EACH = QW_RESIDENT_BUCKETS / QW_WARP };
    int32_t through[EACH];
    int32_t own = 0;
    QW_UNROLL
    for (int32_t k = 0; k < EACH; k++) through[k] = own += (int32_t)counts[qw_lane() * EACH + k];
    const int32_t n_wanted = args->max_leaves - state()->n_leaves - (qw_warp_scan(own) - own);
    int32_t n_short = 0;
    QW_UNROLL
    for (int32_t k = 0; k < EACH; k++) n_short += through[k] < n_wanted;
    n_short = qw_warp_sum(n_short);
    const bool is_above_floor =
        high_word(nodes_of(args)[state()->next].best.gain) >= state()->floor;
    return QW_MIN(n_short, is_above_floor ? bucket_of(args, state()->floor) : NO_BUCKET - 1);
}

/* Whole warps at a time. */
#define EACH_NODE(node, n_nodes)                                                         \
    QW_NO_UNROLL for (int32_t node = (int32_t)threadIdx.x; node - qw_lane() < (n_nodes); \
                      node += QW_RESIDENT_THREADS)

/* Sets a bit for each node that is worth splitting beside the next one. */
QW_INLINE void choose_ahead(const qw_resident_args *args) {
    uint32_t *counts = scratch_of(args);
    uint8_t *buckets = (uint8_t *)(counts + QW_RESIDENT_BUCKETS);
    EACH_NODE(node, state()->n_nodes) {
        const int32_t bucket = node_bucket(args, node);
        const bool is_open =
            bucket != NO_BUCKET && !nodes_of(args)[node].left && node != state()->next;
        buckets[node] = (uint8_t)(is_open ? bucket : NO_BUCKET);
        if (bucket != NO_BUCKET) qw_atomic_add(&counts[bucket], 1U);
    }
    qw_sync_block();
    if (qw_warp() * QW_WARP >= state()->n_nodes) return;
    const int32_t last = last_bucket(args, counts);
    EACH_NODE(node, state()->n_nodes) {
        const uint32_t chosen = qw_ballot(buckets[node] <= last);
        if (qw_lane() == 0) state()->chosen[node / QW_WARP] = chosen;
    }
}

QW_INLINE void choose_all(const qw_resident_args *args) {
    const qw_resident_node *nodes = nodes_of(args);
    EACH_NODE(node, state()->n_nodes) {
        const uint32_t chosen =
            qw_ballot(node < state()->n_nodes && nodes[node].best.gain && !nodes[node].left);
        if (qw_lane() == 0) state()->chosen[node / QW_WARP] = chosen;
    }
}

/* How many nodes are chosen in the words before `end`. */
QW_INLINE int32_t count_chosen(int32_t end) {
    int32_t count = 0;
    QW_UNROLL
    for (int32_t k = 0; k < QW_RESIDENT_MAX_NODES / 32 / QW_WARP; k++) {
        const int32_t word = k * QW_WARP + qw_lane();
        count += word < end ? qw_popcount(state()->chosen[word]) : 0;
    }
    return qw_warp_sum(count);
}

/* The lighter child gets a new histogram, and the other its parent's. */
QW_INLINE void add_task(const qw_resident_args *args, int32_t first_child, int32_t number,
                        int32_t index, bool is_last_split) {
    qw_resident_node *node = &nodes_of(args)[index];
    const qw_offer best = node->best;
    const int32_t left = first_child + 2 * number;
    const bool searches = !is_last_split && best.depth + 1 < args->max_depth;
    const qw_resident_task task = {features_of(args)[best.place],
                                   0,
                                   0,
                                   node->first,
                                   (uint16_t)index,
                                   (uint16_t)(best.depth + 1),
                                   best.threshold,
                                   best.default_left,
                                   best.lists_left,
                                   searches};
    tasks_of(args)[number] = task;
    node->left = (uint16_t)left;
    if (args->takes_all) node->number = (uint16_t)(left / 2);
    QW_UNROLL
    for (int32_t side = 0; side < 2; side++) {
        const int32_t histogram = side == !best.lists_left ? qw_pair_of(left) : node->histogram;
        const qw_resident_node child = {
            {0}, 0, 0, (uint16_t)index, 0, QW_NO_NUMBER, (uint16_t)histogram};
        nodes_of(args)[left + side] = child;
    }
    if (searches) state()->searches = true;
}

/* Sets the tasks of the next wave, and says whether there are any. Working ahead always leaves room
 * in the table for the splits that remain. */
QW_INLINE bool plan_wave(const qw_resident_args *args) {
    const int32_t n_nodes = state()->n_nodes;
    int32_t n_splits = args->max_tasks;
    int32_t limit = args->max_tasks;
    int32_t next = -1;
    if (args->takes_all) {
        choose_all(args);
    } else {
        if (qw_warp() == 0) commit_splits(args);
        if (threadIdx.x >= QW_RESIDENT_THREADS - QW_RESIDENT_BUCKETS)
            scratch_of(args)[QW_RESIDENT_THREADS - 1 - threadIdx.x] = 0;
        qw_sync_block();
        next = state()->next;
        if (next < 0) return false;
        n_splits = args->max_leaves - state()->n_leaves;
        limit = QW_MIN(QW_MIN(limit, n_splits), (args->max_nodes - n_nodes) / 2 - n_splits + 1);
        choose_ahead(args);
    }
    if (threadIdx.x == 0) state()->searches = false;
    qw_sync_block();
    const int32_t n_sure = next >= 0;
    EACH_NODE(node, n_nodes) {
        const uint32_t chosen = state()->chosen[node / QW_WARP];
        const int32_t turn =
            n_sure + count_chosen(node / QW_WARP) + qw_popcount(chosen & qw_lanes_below());
        if (node == next || (chosen >> qw_lane() & 1 && turn < limit))
            add_task(args, n_nodes, node == next ? 0 : turn, node, n_sure && n_splits == 1);
    }
    if (qw_warp() == N_WARPS - 1) {
        const int32_t n_tasks = n_sure + count_chosen((n_nodes + QW_WARP - 1) / QW_WARP);
        if (qw_lane() == 0) {
            state()->n_tasks = QW_MIN(n_tasks, limit);
            state()->first_child = n_nodes;
            state()->n_nodes = n_nodes + 2 * state()->n_tasks;
        }
    }
    qw_sync_block();
    return state()->n_tasks > 0;
}

/* ---- Finishing ------------------------------------------------------------------------------ */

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
        const uint32_t *set = set_of(args, index, node->best.place);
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
        tree->is_declined = state()->is_declined;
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

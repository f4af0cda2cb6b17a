/* Planning waves. Every block does this alike, on its own table of nodes, so no plan is ever sent.
 *
 * A node's priority is the least gain on the way down to it, and best-first growth reaches nodes in
 * the order of their priorities; train/grow/lookahead.c has an example. Here they are only counted
 * in buckets. Committing one split after another is slow, so planning starts rough: it commits
 * nothing, and splits the nodes of the buckets that a tree has room for. When all of those are
 * split, the full buckets are committed at once, and the few splits left go one by one. */
#ifndef QW_KERNELS_RESIDENT_PLAN_CUH
#define QW_KERNELS_RESIDENT_PLAN_CUH

#include "backend/cuda/kernels/resident/commit.cuh"
#include "backend/cuda/kernels/resident/pool.cuh"

enum {
    FINE_SHIFT = 14, /* 64 buckets to an octave of gains, where the floor shows where to look */
    COARSE_SHIFT = 16,
    FLOOR_BUCKET = 96,
    REACH_BUCKETS = 32, /* how far a wave goes once nothing is left above the floor */
};

QW_INLINE void plant_root(const qw_resident_args *args) {
    if (threadIdx.x != QW_RESIDENT_THREADS - 1) return;
    state()->n_nodes = state()->n_tasks = 1;
    state()->first_child = state()->n_reclaimed = 0;
    state()->searches = true;
    const qw_resident_node root = {{0}, 0, counts_of(args)[0], 0, 0, QW_NO_NUMBER, 0};
    nodes_of(args)[0] = root;
    tasks_of(args)[0].way.searches = tasks_of(args)[0].way.lists_left = true;
    tasks_of(args)[0].depth = 0;
    state()->n_leaves = 0;
    state()->is_rough = state()->has_true_numbers = true;
    state()->least_gain = ~(uint64_t)0;
}

/* ---- Offers --------------------------------------------------------------------------------- */

/* Gives each of the wave's children its best offer: of equal ones, that of the first feature. */
QW_INLINE void collect_offers(const qw_resident_args *args) {
    const int32_t node = state()->first_child + (int32_t)threadIdx.x;
    if (node >= state()->n_nodes) return;
    const qw_resident_lead lead = *lead_of(args, node);
    if (!lead.gain) return;
    const qw_offer *offer =
        args->teams.offers +
        offer_index(args, node, (int32_t)(~lead.rough % QW_RESIDENT_MAX_FEATURES));
    qw_offer best = *offer;
    while (best.gain != lead.gain) best = *++offer;
    nodes_of(args)[node].best = best;
}

/* ---- Choosing ------------------------------------------------------------------------------- */

/* Chooses the childless nodes up to a bucket, or with `are_split` the others. */
QW_INLINE void choose_through(const qw_resident_args *args, int32_t last, bool are_split) {
    const int32_t n_nodes = state()->n_nodes;
    EACH_NODE(node, n_nodes)
    set_chosen(node, node < n_nodes && buckets_of(args)[node] <= QW_MIN(last, NO_BUCKET - 1) &&
                         (nodes_of(args)[node].left != 0) == are_split);
}

/* Gives the new nodes their buckets, and returns the first that has a childless node. */
QW_INLINE int32_t rank_roughly(const qw_resident_args *args) {
    const qw_resident_node *nodes = nodes_of(args);
    const uint32_t floor = state()->floor;
    const uint32_t top =
        floor ? floor + (FLOOR_BUCKET << FINE_SHIFT) : high_word(nodes[0].best.gain);
    const int32_t shift = floor ? FINE_SHIFT : COARSE_SHIFT;
    int32_t first_open = NO_BUCKET;
    QW_FOR_EACH_IN_BLOCK(node, state()->n_nodes) {
        if (node >= state()->first_child) {
            const uint64_t gain = nodes[node].best.gain;
            const int32_t of_parent = node ? buckets_of(args)[nodes[node].parent] : 0;
            put_in_bucket(args, node,
                          gain ? QW_MAX(bucket_of(top, high_word(gain), shift), of_parent)
                               : NO_BUCKET);
        }
        if (!nodes[node].left) first_open = QW_MIN(first_open, buckets_of(args)[node]);
    }
    first_open = qw_warp_min(first_open);
    if (qw_lane() == 0) state()->first_open[qw_warp()] = first_open;
    qw_sync_block();
    return qw_warp_min(state()->first_open[qw_lane() % N_WARPS]);
}

/* Chooses nodes, and returns how many of them may be split. With 0, rough planning is over, and
 * what it is sure of is committed. That also happens if the last bucket is crowded, as when all
 * that lies below a poor split has its priority. */
QW_INLINE int32_t choose_roughly(const qw_resident_args *args) {
    const int32_t n_splits = args->max_leaves - 1;
    const int32_t first_open = rank_roughly(args);
    int32_t last = NO_BUCKET - 1;
    int32_t end_sure = first_open;
    int32_t limit = (args->max_nodes - state()->n_nodes) / 2 - n_splits;
    if (state()->n_nodes >= n_splits || limit < args->max_tasks) {
        const bucket_counts counts = count_buckets(args);
        const int32_t filling = bucket_with(&counts, n_splits);
        const bool is_crowded = bucket_with(&counts, n_splits + n_splits / 4 + 4) == filling;
        last = QW_MIN(last, filling - is_crowded);
        end_sure = QW_MIN(end_sure, filling);
        limit += nodes_before(&counts, end_sure);
    }
    const bool goes_on = first_open <= last && limit > 0;
    const int32_t reach = !state()->floor              ? last
                          : first_open <= FLOOR_BUCKET ? FLOOR_BUCKET
                                                       : first_open + REACH_BUCKETS;
    choose_through(args, goes_on ? QW_MIN(last, reach) : end_sure - 1, !goes_on);
    if (goes_on) return limit;
    qw_sync_block();
    commit_chosen(args);
    if (threadIdx.x == 0) state()->is_rough = false;
    qw_sync_block();
    return 0;
}

/* The bucket of the least gain on the way down from the committed tree. */
QW_INLINE int32_t node_bucket(const qw_resident_args *args, uint32_t top, int32_t node) {
    const qw_resident_node *nodes = nodes_of(args);
    if (!nodes[node].best.gain || nodes[node].number != QW_NO_NUMBER) return NO_BUCKET;
    uint32_t priority = high_word(nodes[node].best.gain);
    while (node > 0 && nodes[node = nodes[node].parent].number == QW_NO_NUMBER)
        priority = QW_MIN(priority, high_word(nodes[node].best.gain));
    return bucket_of(top, priority, COARSE_SHIFT);
}

/* Chooses the nodes that are worth splitting beside the next one, which has the top priority. */
QW_INLINE void choose_ahead(const qw_resident_args *args) {
    const uint32_t top = high_word(nodes_of(args)[state()->next].best.gain);
    QW_FOR_EACH_IN_BLOCK(node, state()->n_nodes) {
        put_in_bucket(args, node, node_bucket(args, top, node));
        if (node == state()->next) buckets_of(args)[node] = NO_BUCKET;
    }
    qw_sync_block();
    const bucket_counts counts = count_buckets(args);
    const int32_t last = bucket_with(&counts, args->max_leaves - state()->n_leaves);
    const int32_t reach =
        top >= state()->floor ? bucket_of(top, state()->floor, COARSE_SHIFT) : last;
    choose_through(args, QW_MIN(last, reach), false);
}

QW_INLINE void choose_all(const qw_resident_args *args) {
    const qw_resident_node *nodes = nodes_of(args);
    EACH_NODE(node, state()->n_nodes)
    set_chosen(node, node < state()->n_nodes && nodes[node].best.gain && !nodes[node].left);
}

/* The lighter child gets a new histogram, and the other its parent's. */
QW_INLINE void add_task(const qw_resident_args *args, int32_t first_child, int32_t number,
                        int32_t index, bool is_last_split) {
    qw_resident_node *node = &nodes_of(args)[index];
    const qw_offer best = node->best;
    const int32_t left = first_child + 2 * number;
    const bool searches = !is_last_split && best.depth + 1 < args->max_depth;
    const qw_word_feature feature = features_of(args)[best.place];
    const qw_resident_way way = {first_word_of(args, feature),
                                 (uint16_t)bytes_of(feature),
                                 best.threshold,
                                 best.default_left,
                                 feature.missing_bin,
                                 best.lists_left,
                                 searches,
                                 feature.is_categorical ? offer_index(args, index, best.place)
                                                        : -1};
    const qw_resident_task task = {
        way, 0, 0, node->first, (uint16_t)index, (uint16_t)(best.depth + 1)};
    tasks_of(args)[number] = task;
    node->left = (uint16_t)left;
    if (args->takes_all) node->number = (uint16_t)(left / 2);
    QW_UNROLL
    for (int32_t side = 0; side < 2; side++) {
        const int32_t histogram =
            side == !best.lists_left ? new_histogram(args, left) : node->histogram;
        const qw_resident_node child = {
            {0}, 0, 0, (uint16_t)index, 0, QW_NO_NUMBER, (uint16_t)histogram};
        nodes_of(args)[left + side] = child;
    }
    if (searches) state()->searches = true;
}

/* Lowers a limit on the wave's splits to the histograms that can be had. A node is past hope if
 * those of earlier buckets would fill the tree. */
QW_INLINE int32_t fit_pool(const qw_resident_args *args, int32_t n_nodes, int32_t limit,
                           int32_t next) {
    const int32_t n_spare = count_spare_histograms(args, n_nodes);
    if (n_spare >= limit || n_spare >= (next >= 0) + count_chosen(n_nodes)) return limit;
    const bucket_counts counts = count_buckets(args);
    const int32_t last = bucket_with(&counts, args->max_leaves - QW_MAX(state()->n_leaves, 1));
    reclaim_histograms(args, n_nodes, QW_MIN(last, NO_BUCKET - 1), next);
    return QW_MIN(limit, count_spare_histograms(args, n_nodes));
}

/* Sets the tasks of the next wave, and says whether there are any. Working ahead always leaves room
 * in the table for the splits that remain. */
QW_INLINE bool plan_wave(const qw_resident_args *args) {
    const int32_t n_nodes = state()->n_nodes;
    int32_t n_splits = args->max_tasks;
    int32_t limit = args->takes_all ? args->max_tasks : 0;
    int32_t next = -1;
    if (args->takes_all)
        choose_all(args);
    else if (state()->is_rough)
        limit = choose_roughly(args);
    if (limit == 0) {
        if (qw_warp() == 0) commit_splits(args);
        clear_buckets(args);
        qw_sync_block();
        next = state()->next;
        if (next < 0) return false;
        n_splits = args->max_leaves - state()->n_leaves;
        limit = QW_MIN(n_splits, (args->max_nodes - n_nodes) / 2 - n_splits + 1);
        choose_ahead(args);
    }
    limit = QW_MIN(limit, args->max_tasks);
    if (threadIdx.x == 0) state()->searches = false;
    qw_sync_block();
    const int32_t n_sure = next >= 0;
    if (!args->takes_all) limit = fit_pool(args, n_nodes, limit, next);
    if (limit == 0) {
        if (threadIdx.x == 0) state()->outcome = QW_RESIDENT_LACKS_HISTOGRAMS;
        qw_sync_block();
        return false;
    }
    EACH_NODE(node, n_nodes) {
        const int32_t turn = n_sure + count_before(state()->chosen, node);
        if (node == next || (is_chosen(node) && turn < limit))
            add_task(args, n_nodes, node == next ? 0 : turn, node, n_sure && n_splits == 1);
    }
    if (qw_warp() == N_WARPS - 1) {
        const int32_t n_tasks = n_sure + count_chosen(n_nodes);
        if (qw_lane() == 0) {
            state()->n_tasks = QW_MIN(n_tasks, limit);
            state()->first_child = n_nodes;
            state()->n_nodes = n_nodes + 2 * state()->n_tasks;
        }
    }
    qw_sync_block();
    return state()->n_tasks > 0;
}

#endif

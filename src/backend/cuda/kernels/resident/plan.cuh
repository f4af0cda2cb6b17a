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

enum {
    OFFERS_AT_ONCE = 4,
    BUCKET_SHIFT = 15, /* 32 buckets to an octave of gains */
    FLOOR_BUCKET = QW_RESIDENT_BUCKETS / 2,
    NO_BUCKET = QW_RESIDENT_BUCKETS - 1,
};

QW_INLINE void plant_root(const qw_resident_args *args) {
    if (threadIdx.x != QW_RESIDENT_THREADS - 1) return;
    state()->n_nodes = state()->n_tasks = 1;
    state()->first_child = 0;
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
        const bool is_searched = child < n_new && tasks_of(args)[child / 2].way.searches;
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

/* ---- Choosing ------------------------------------------------------------------------------- */

QW_INLINE uint8_t *buckets_of(const qw_resident_args *args) {
    return (uint8_t *)(tallies_of(args) + QW_RESIDENT_BUCKETS);
}

QW_INLINE void clear_buckets(const qw_resident_args *args) {
    if (threadIdx.x >= QW_RESIDENT_THREADS - QW_RESIDENT_BUCKETS)
        tallies_of(args)[QW_RESIDENT_THREADS - 1 - threadIdx.x] = 0;
}

/* How far a priority lies below `top`. */
QW_INLINE int32_t bucket_of(uint32_t top, uint32_t priority) {
    return (int32_t)QW_MIN((top - QW_MIN(priority, top)) >> BUCKET_SHIFT, NO_BUCKET - 1);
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
        floor ? floor + (FLOOR_BUCKET << BUCKET_SHIFT) : high_word(nodes[0].best.gain);
    int32_t first_open = NO_BUCKET;
    QW_FOR_EACH_IN_BLOCK(node, state()->n_nodes) {
        if (node >= state()->first_child) {
            const uint64_t gain = nodes[node].best.gain;
            const int32_t of_parent = node ? buckets_of(args)[nodes[node].parent] : 0;
            put_in_bucket(args, node,
                          gain ? QW_MAX(bucket_of(top, high_word(gain)), of_parent) : NO_BUCKET);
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
    const bucket_counts counts = count_buckets(args);
    const int32_t filling = bucket_with(&counts, n_splits);
    const bool is_crowded = bucket_with(&counts, n_splits + n_splits / 4 + 4) == filling;
    const int32_t last = QW_MIN(filling - is_crowded, NO_BUCKET - 1);
    const int32_t end_sure = QW_MIN(first_open, filling);
    const int32_t n_unsure = n_splits - nodes_before(&counts, end_sure);
    const int32_t limit = (args->max_nodes - state()->n_nodes) / 2 - n_unsure;
    const bool goes_on = first_open <= last && limit > 0;
    const int32_t reach = !state()->floor              ? last
                          : first_open <= FLOOR_BUCKET ? FLOOR_BUCKET
                                                       : first_open + args->xstep;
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
    return bucket_of(top, priority);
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
    const int32_t reach = top >= state()->floor ? bucket_of(top, state()->floor) : last;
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
    EACH_NODE(node, n_nodes) {
        const int32_t turn = n_sure + count_chosen_before(node);
        if (node == next || (is_chosen(node) && turn < limit))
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

#endif

/* Sharing a wave among the blocks. An item is one feature of one task. A block takes its items a
 * pass at a time, as many as fit its scratch. */
#ifndef QW_KERNELS_RESIDENT_SHARE_CUH
#define QW_KERNELS_RESIDENT_SHARE_CUH

#include "backend/cuda/kernels/resident/team.cuh"

/* Takes in the counts of a task's children, and gives what each of its items costs. */
QW_INLINE int32_t count_children(const qw_resident_args *args, int32_t task) {
    if (task >= state()->n_tasks || !tasks_of(args)[task].way.searches) return 0;
    qw_resident_node *nodes = nodes_of(args);
    const int32_t child = listed_child(args, task);
    if (child == 0) return args->set_ends[0] + args->item_overhead;
    const qw_resident_node *parent = &nodes[tasks_of(args)[task].node];
    const int32_t count = counts_of(args)[qw_pair_of(child)];
    nodes[child].first = parent->first;
    nodes[child].count = count;
    nodes[sibling_of(child)].first = parent->first + count;
    nodes[sibling_of(child)].count = parent->count - count;
    return count + args->item_overhead;
}

/* For one warp. The items lie on a line, task after task, each as long as it costs, and the line is
 * cut into equal shares. Say a task of cost 3 and one of cost 1 have 6 features each, and there are
 * 4 blocks: the first three get 2 items of the first task, and the last all 6 of the second. */
QW_INLINE void cut_line(const qw_resident_args *args) {
    const int32_t n_features = args->n_offered;
    const int32_t n_blocks = args->n_team_blocks;
    const qw_resident_task *tasks = tasks_of(args);
    int32_t total = 0;
    QW_NO_UNROLL
    for (int32_t task = qw_lane(); task < state()->n_tasks; task += QW_WARP)
        total += tasks[task].place;
    total = qw_warp_sum(total);
    const float share = (float)total / (float)n_blocks;
    int32_t n_before[2] = {0, 0};
    QW_NO_UNROLL
    for (int32_t first = 0, start = 0; first < state()->n_tasks; first += QW_WARP) {
        const bool is_task = first + qw_lane() < state()->n_tasks;
        const int32_t cost = is_task ? tasks[first + qw_lane()].place : 0;
        const int32_t end = start + qw_warp_scan(cost);
        QW_UNROLL
        for (int32_t k = 0; k < 2; k++) {
            const float past = (float)(state()->block + k) * share - (float)(end - cost);
            const float count =
                qw_fast_divide(past * (float)n_features, (float)cost + 1e-3F) + 0.5F;
            const bool is_end = state()->block + k == n_blocks;
            const int32_t own = (int32_t)fminf(fmaxf(count, 0), (float)n_features);
            n_before[k] += !is_task ? 0 : is_end ? n_features : own;
        }
        start = qw_shuffle(end, QW_WARP - 1);
    }
    const int32_t first_item = qw_warp_sum(n_before[0]);
    const int32_t end_item = qw_warp_sum(n_before[1]);
    if (qw_lane() == 0) state()->first_item = first_item, state()->end_item = end_item;
}

/* For one warp. Near the root there are far fewer items than blocks. Several blocks then sum a part
 * of the rows of each, if that saves more than it costs to add up the parts. */
QW_INLINE void share_items(const qw_resident_args *args) {
    const int32_t n_items = state()->n_tasks * args->n_offered;
    int32_t n_parts = 1;
    if (2 * n_items <= args->n_team_blocks) {
        const int32_t cost = qw_lane() < state()->n_tasks ? tasks_of(args)[qw_lane()].place : 0;
        const int32_t n_rows = qw_warp_max(cost) - args->item_overhead;
        n_parts = QW_MIN(args->n_team_blocks / n_items, QW_RESIDENT_MAX_PARTS);
        if (n_rows * (n_parts - 1) < args->shared_rows * n_parts) n_parts = 1;
    }
    if (qw_lane() == 0) state()->n_parts = n_parts, state()->part = 0;
    if (n_parts == 1) {
        cut_line(args);
    } else if (qw_lane() == 0) {
        state()->part = state()->block % n_parts;
        state()->first_item = QW_MIN(state()->block / n_parts, n_items);
        state()->end_item = QW_MIN(state()->first_item + 1, n_items);
    }
}

/* ---- Passes --------------------------------------------------------------------------------- */

typedef qw_resident_item item;

typedef struct pass {
    item own; /* lane i of every warp describes item i */
    int32_t n_items;
    int32_t n_words;
} pass;

QW_INLINE item item_of(const pass *work, int32_t index) {
    const item theirs = {qw_shuffle(work->own.task, index), qw_shuffle(work->own.place, index),
                         qw_shuffle(work->own.first_word, index)};
    return theirs;
}

/* The items that fit from `*first` on, which it moves past them. None only when all are done. */
QW_INLINE pass next_pass(const qw_resident_args *args, int32_t *first) {
    const int32_t end = state()->end_item;
    pass work = {{0, 0, 0}, 0, 0};
    while (work.n_items == 0 && *first < end) {
        const int32_t index = QW_MIN(*first + qw_lane(), end - 1);
        const int32_t task = index / args->n_offered;
        const int32_t place = index - task * args->n_offered;
        const int32_t n_words = qw_item_words(features_of(args)[place], args->counts_rows);
        const int32_t end_word = qw_warp_scan(n_words);
        const bool fits = *first + qw_lane() < end && qw_lane() < args->max_items &&
                          end_word <= args->scratch_words && tasks_of(args)[task].way.searches;
        const item own = {task, place, end_word - n_words};
        work.own = own;
        work.n_items = qw_lowest_bit(qw_ballot(!fits));
        work.n_words = qw_shuffle(own.first_word, work.n_items);
        *first += work.n_items ? work.n_items : args->n_offered - qw_shuffle(place, 0);
    }
    return work;
}

#endif

/* Histograms in shared memory.
 *
 * An item is one feature of one task. A block sums all the rows of its items and searches them
 * where they lie, so no histogram is ever added up in global memory. It takes them a pass at a
 * time, as many as fit. */
#ifndef QW_KERNELS_RESIDENT_SUM_CUH
#define QW_KERNELS_RESIDENT_SUM_CUH

#include "backend/cuda/kernels/resident/rows.cuh"

enum {
    SUMMING_WARPS = N_WARPS - 1, /* the last prepares the searches meanwhile */
    SUMMED_AT_ONCE = 4,
    CHUNK_ROWS = SUMMED_AT_ONCE * QW_WARP,
};

/* ---- Sharing out the items ------------------------------------------------------------------ */

/* Takes in the counts of a task's children, and gives what each of its items costs. */
QW_INLINE int32_t count_children(const qw_resident_args *args, int32_t task) {
    if (task >= state()->n_tasks || !tasks_of(args)[task].searches) return 0;
    qw_resident_node *nodes = nodes_of(args);
    const int32_t child = listed_child(args, task);
    if (child == 0) return 1;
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
QW_INLINE void share_items(const qw_resident_args *args) {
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

/* The items from `first` on that fit. There are none if that one's task has no search. */
QW_INLINE pass pass_from(const qw_resident_args *args, int32_t first, int32_t end) {
    const int32_t index = QW_MIN(first + qw_lane(), end - 1);
    const int32_t task = index / args->n_offered;
    const int32_t place = index - task * args->n_offered;
    const int32_t n_words = qw_item_words(features_of(args)[place], args->counts_rows);
    const int32_t end_word = qw_warp_scan(n_words);
    const bool fits = first + qw_lane() < end && qw_lane() < args->max_items &&
                      end_word <= args->scratch_words && tasks_of(args)[task].searches;
    const int32_t n_items = qw_lowest_bit(qw_ballot(!fits));
    const pass work = {
        {task, place, end_word - n_words}, n_items, qw_shuffle(end_word - n_words, n_items)};
    return work;
}

/* ---- Summing -------------------------------------------------------------------------------- */

/* Rows of a list, or of the root, that one lane holds. */
typedef struct chunk {
    uint32_t words[SUMMED_AT_ONCE];
    qw_gradient gradients[SUMMED_AT_ONCE];
} chunk;

typedef struct list {
    const int32_t *rows; /* NULL for the root's, which are all */
    const qw_gradient *gradients;
    const uint32_t *words;
    int32_t count;
} list;

#define EACH_SUMMED QW_UNROLL for (int32_t k = 0; k < SUMMED_AT_ONCE; k++)

QW_INLINE void load_rows(const list *from, int32_t first, int32_t *rows) {
    EACH_SUMMED {
        const int32_t at = first + k * QW_WARP;
        rows[k] = at >= from->count ? 0 : from->rows ? from->rows[at] : at;
    }
}

QW_INLINE chunk load_chunk(const list *from, int32_t first, const int32_t *rows) {
    const qw_gradient none = {0, qw_as_float(NO_HESSIAN)};
    chunk loaded;
    EACH_SUMMED {
        const int32_t at = first + k * QW_WARP;
        loaded.gradients[k] = at < from->count ? from->gradients[at] : none;
        loaded.words[k] = at < from->count ? qw_load_constant(from->words + rows[k]) : 0;
    }
    return loaded;
}

/* The low half of g is signed, so that small sums of either sign carry nothing. Say it holds
 * 0x7FFFFFF0 and a row adds 0x20: it wraps to -0x7FFFFFF0, and the high half gains 1. */
QW_INLINE void add_to_feature(const qw_resident_args *args, item at, const chunk *rows,
                              const qw_sum *values) {
    const qw_word_feature feature = features_of(args)[at.place];
    const int32_t n_slots = qw_bin_slots(feature.n_bins);
    const int32_t stride = n_slots + QW_CROWD_SLOTS;
    const int32_t spread = feature.n_bins <= QW_FEW_BINS ? QW_FEW_BINS_SHIFT : 0;
    const int32_t copy = qw_lane() & ((1 << spread) - 1);
    uint32_t *slots[SUMMED_AT_ONCE];
    uint32_t high_g[SUMMED_AT_ONCE];
    uint32_t high_h[SUMMED_AT_ONCE];
    uint32_t carries = 0;
    EACH_SUMMED {
        const int32_t bin = bin_in(rows->words[k], feature);
        const bool is_out = qw_float_bits(rows->gradients[k].h) == NO_HESSIAN;
        const bool is_aside = is_out | (bin == feature.crowded_bin);
        slots[k] = scratch_of(args) + at.first_word +
                   (is_aside ? n_slots + qw_lane() : (bin << spread) + copy);
        high_g[k] = qw_atomic_add(slots[k], (uint32_t)values[k].g);
        high_h[k] = qw_atomic_add(slots[k] + stride, (uint32_t)values[k].h);
    }
    if (args->counts_rows) {
        EACH_SUMMED qw_atomic_add(slots[k] + QW_PLANE_COUNT * stride,
                                  (uint32_t)(qw_float_bits(rows->gradients[k].h) != NO_HESSIAN));
    }
    EACH_SUMMED {
        high_g[k] = (uint32_t)((uint64_t)(values[k].g + (high_g[k] ^ 0x80000000U)) >> 32);
        high_h[k] = (uint32_t)((uint64_t)(values[k].h + high_h[k]) >> 32);
        carries |= high_g[k] | high_h[k];
    }
    if (!carries) return;
    EACH_SUMMED {
        qw_atomic_add(slots[k] + QW_PLANE_HIGH_G * stride, high_g[k]);
        qw_atomic_add(slots[k] + QW_PLANE_HIGH_H * stride, high_h[k]);
    }
}

QW_INLINE list list_of(const qw_resident_args *args, item at) {
    const uint32_t *words = words_of(args, features_of(args)[at.place]);
    const qw_resident_node *node = &nodes_of(args)[listed_child(args, at.task)];
    const int64_t first = team_rows(args) + node->first;
    const list of_root = {NULL, args->gradients + (int64_t)state()->own_class * args->n_rows, words,
                          args->set_ends[0]};
    const list of_child = {args->teams.list_rows + first, args->teams.list_gradients + first, words,
                           node->count};
    return state()->first_child ? of_child : of_root;
}

/* Items `first` to `end - 1` are of one task and in one word. The warp takes every so many chunks
 * of their rows, and has the next on its way while it adds one. */
QW_INLINE void sum_run(const qw_resident_args *args, const pass *work, int32_t first, int32_t end,
                       list from, int32_t first_chunk) {
    enum { STEP = SUMMING_WARPS * CHUNK_ROWS };
    const qw_scales scales = state()->scales;
    int32_t at = first_chunk * CHUNK_ROWS + qw_lane();
    int32_t rows[SUMMED_AT_ONCE];
    load_rows(&from, at, rows);
    chunk next = load_chunk(&from, at, rows);
    load_rows(&from, at + STEP, rows);
    while (at - qw_lane() < from.count) {
        const chunk own = next;
        at += STEP;
        if (at - qw_lane() < from.count) {
            next = load_chunk(&from, at, rows);
            load_rows(&from, at + STEP, rows);
        }
        qw_sum values[SUMMED_AT_ONCE];
        EACH_SUMMED {
            values[k].g = qw_round_float(qw_scaled(&scales.g, own.gradients[k].g));
            values[k].h = qw_round_float(qw_scaled(&scales.h, own.gradients[k].h));
        }
        QW_NO_UNROLL
        for (int32_t i = first; i < end; i++) add_to_feature(args, item_of(work, i), &own, values);
    }
}

/* The chunks of all the runs are dealt to the warps in turn. */
QW_INLINE void sum_pass(const qw_resident_args *args, const pass *work) {
    const int32_t key = work->own.task << 16 | features_of(args)[work->own.place].word;
    const int32_t key_before = qw_shuffle_up(key, 1);
    uint32_t starts =
        qw_ballot(qw_lane() <= work->n_items &&
                  (qw_lane() == 0 || qw_lane() == work->n_items || key != key_before));
    int32_t first_chunk = qw_warp();
    while (starts & (starts - 1)) {
        const int32_t first = qw_lowest_bit(starts);
        starts &= starts - 1;
        const list from = list_of(args, item_of(work, first));
        const int32_t n_chunks = (from.count + CHUNK_ROWS - 1) / CHUNK_ROWS;
        if (first_chunk < n_chunks)
            sum_run(args, work, first, qw_lowest_bit(starts), from, first_chunk);
        first_chunk = (first_chunk + SUMMING_WARPS - n_chunks % SUMMING_WARPS) % SUMMING_WARPS;
    }
}

/* ---- Reading slots -------------------------------------------------------------------------- */

/* The sums of some rows, and their true count if there is a plane for it. */
typedef struct tally {
    qw_sum sum;
    int32_t count;
} tally;

QW_INLINE tally tally_add(tally a, tally b) {
    const tally sum = {qw_sum_add(a.sum, b.sum), a.count + b.count};
    return sum;
}

QW_INLINE tally tally_subtract(tally a, tally b) {
    const tally difference = {qw_sum_subtract(a.sum, b.sum), a.count - b.count};
    return difference;
}

QW_INLINE tally tally_of(uint32_t g, uint32_t h, uint32_t high_g, uint32_t high_h, uint32_t count) {
    const tally own = {
        {(int64_t)((uint64_t)high_g << 32) + (int32_t)g, (int64_t)((uint64_t)high_h << 32 | h)},
        (int32_t)count};
    return own;
}

QW_INLINE tally read_slot(const qw_resident_args *args, const uint32_t *slot, int32_t stride) {
    return tally_of(slot[0], slot[stride], slot[QW_PLANE_HIGH_G * stride],
                    slot[QW_PLANE_HIGH_H * stride],
                    args->counts_rows ? slot[QW_PLANE_COUNT * stride] : 0);
}

QW_INLINE tally tally_of_warp(tally own) {
    const tally all = {{qw_warp_sum(own.sum.g), qw_warp_sum(own.sum.h)}, qw_warp_sum(own.count)};
    return all;
}

/* For a warp: the sum of an item's slots from `first` on. */
QW_INLINE tally sum_slots(const qw_resident_args *args, item at, int32_t first) {
    const int32_t stride = qw_bin_slots(features_of(args)[at.place].n_bins) + QW_CROWD_SLOTS;
    tally own = {{0, 0}, 0};
    QW_NO_UNROLL
    for (int32_t slot = first + qw_lane(); slot < stride; slot += QW_WARP)
        own = tally_add(own, read_slot(args, scratch_of(args) + at.first_word + slot, stride));
    return tally_of_warp(own);
}

#endif

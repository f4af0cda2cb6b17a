/* Histograms in shared memory. A block searches its items where it has summed them, so no histogram
 * is added up in global memory. */
#ifndef QW_KERNELS_RESIDENT_SUM_CUH
#define QW_KERNELS_RESIDENT_SUM_CUH

#include "backend/cuda/kernels/resident/rows.cuh"
#include "backend/cuda/kernels/resident/slots.cuh"

enum { SUMMED_AT_ONCE = QW_RESIDENT_SPARE_ROWS / QW_WARP, CHUNK_ROWS = QW_RESIDENT_SPARE_ROWS };

#define EACH_SUMMED QW_UNROLL for (int32_t k = 0; k < SUMMED_AT_ONCE; k++)

/* Entries `first` to `end - 1` of a list. Past them lie others, which are safe to follow. */
typedef struct list {
    const int32_t *rows; /* NULL for the root's, which are all */
    const qw_gradient *gradients;
    const uint32_t *words;
    int32_t first;
    int32_t end;
    uint32_t first_word;
} list;

/* The entries of a chunk that one lane holds. */
typedef struct chunk {
    uint32_t words[SUMMED_AT_ONCE];
    qw_gradient gradients[SUMMED_AT_ONCE];
} chunk;

/* The same, ready to be added. A row that is past the end or out of the bag adds zeros. */
typedef struct addends {
    uint32_t words[SUMMED_AT_ONCE];
    qw_sum values[SUMMED_AT_ONCE];
    bool are_absent[SUMMED_AT_ONCE];
    bool is_large; /* some value does not fit a low half */
    uint32_t lane_bytes;
} addends;

/* Where an item's rows go, in shared memory. Lane i of every warp has that of item i. */
typedef struct target {
    uint32_t address;
    uint32_t plane_bytes;
    int32_t crowded_bin;
    uint32_t bytes; /* with the size of a bin's slots in the upper half */
} target;

QW_INLINE void load_rows(const list *from, int32_t at, int32_t *rows) {
    EACH_SUMMED rows[k] = at + k * QW_WARP;
    if (from->rows) EACH_SUMMED rows[k] = qw_global(from->rows + at)[k * QW_WARP];
}

QW_INLINE void load_chunk(const list *from, int32_t at, const int32_t *rows, chunk *out) {
    EACH_SUMMED {
        out->gradients[k] = qw_global(from->gradients + at)[k * QW_WARP];
        out->words[k] = qw_load_constant(from->words + (from->first_word + (uint32_t)rows[k]));
    }
}

QW_INLINE addends addends_of(const chunk *rows, const qw_scales *scales, int32_t n_left,
                             uint32_t lane_bytes) {
    addends out;
    float largest = 0;
    out.lane_bytes = lane_bytes;
    EACH_SUMMED {
        const qw_gradient none = {0, qw_as_float(NO_HESSIAN)};
        const qw_gradient own = k * QW_WARP < n_left ? rows->gradients[k] : none;
        out.words[k] = rows->words[k];
        const qw_gradient scaled = {qw_scaled(&scales->g, own.g), qw_scaled(&scales->h, own.h)};
        out.values[k].g = qw_round_float(scaled.g);
        out.values[k].h = qw_round_float(scaled.h);
        largest = fmaxf(largest, fmaxf(fabsf(scaled.g), scaled.h));
        out.are_absent[k] = qw_float_bits(own.h) == NO_HESSIAN;
    }
    out.is_large = largest >= 0x1p31F;
    return out;
}

/* The low half of g is signed, so that small sums of either sign carry nothing. Say it holds
 * 0x7FFFFFF0 and a row adds 0x20: it wraps to -0x7FFFFFF0, and the high half gains 1. */
QW_INLINE void add_to_item(const qw_resident_args *args, const target *targets, int32_t index,
                           const addends *rows) {
    const uint32_t bytes = qw_shuffle(targets->bytes, index);
    const int32_t crowded_bin = qw_shuffle(targets->crowded_bin, index);
    const uint32_t plane = qw_shuffle(targets->plane_bytes, index);
    const uint32_t address = qw_shuffle(targets->address, index);
    const uint32_t bin_bytes = bytes >> 16;
    const uint32_t first = address + (rows->lane_bytes & (bin_bytes - 1));
    const uint32_t aside = address + plane + rows->lane_bytes - QW_CROWD_SLOTS * sizeof(uint32_t);
    uint32_t slots[SUMMED_AT_ONCE];
    uint32_t old_g[SUMMED_AT_ONCE];
    uint32_t old_h[SUMMED_AT_ONCE];
    bool wraps = rows->is_large;
    uint32_t signs = 0; /* the top bit is set if some g wraps */
    EACH_SUMMED {
        const uint32_t bin = qw_byte_perm(rows->words[k], 0, bytes);
        slots[k] =
            (rows->are_absent[k] | ((int32_t)bin == crowded_bin)) ? aside : first + bin * bin_bytes;
    }
    EACH_SUMMED {
        old_g[k] = qw_atomic_add(qw_shared_word(slots[k]), (uint32_t)rows->values[k].g);
        old_h[k] = qw_atomic_add(qw_shared_word(slots[k] + plane), (uint32_t)rows->values[k].h);
    }
    if (args->counts_rows) {
        EACH_SUMMED qw_atomic_add(qw_shared_word(slots[k] + QW_PLANE_COUNT * plane),
                                  (uint32_t)!rows->are_absent[k]);
    }
    EACH_SUMMED {
        const uint32_t g = (uint32_t)rows->values[k].g;
        const uint32_t h = (uint32_t)rows->values[k].h;
        signs |= (old_g[k] ^ (old_g[k] + g)) & (g ^ (old_g[k] + g));
        wraps |= old_h[k] > ~h;
    }
    if (QW_USUALLY(!wraps & ((int32_t)signs >= 0))) return;
    EACH_SUMMED {
        const uint64_t g = (uint64_t)(rows->values[k].g + (old_g[k] ^ 0x80000000U));
        const uint64_t h = (uint64_t)(rows->values[k].h + old_h[k]);
        qw_atomic_add(qw_shared_word(slots[k] + QW_PLANE_HIGH_G * plane), (uint32_t)(g >> 32));
        qw_atomic_add(qw_shared_word(slots[k] + QW_PLANE_HIGH_H * plane), (uint32_t)(h >> 32));
    }
}

/* The block's part of a task's rows, with the first column of words. */
QW_INLINE list list_of(const qw_resident_args *args, int32_t task) {
    const qw_resident_node *node = &nodes_of(args)[listed_child(args, task)];
    const list of_root = {NULL,
                          args->gradients + (int64_t)state()->own_class * args->n_rows,
                          args->words,
                          0,
                          args->set_ends[0],
                          0};
    const list of_child = {args->teams.list_rows + team_rows(args),
                           args->teams.list_gradients + team_rows(args),
                           args->words,
                           node->first,
                           node->first + node->count,
                           0};
    list own = state()->first_child ? of_child : of_root;
    if (QW_USUALLY(state()->n_parts == 1)) return own;
    const int32_t n_rows = ((own.end - own.first) / state()->n_parts / QW_WARP + 1) * QW_WARP;
    own.first = QW_MIN(own.first + state()->part * n_rows, own.end);
    own.end = QW_MIN(own.first + n_rows, own.end);
    return own;
}

/* Items `first` to `end - 1` are of one task and in one word. The warp takes every so many chunks
 * of their rows. While it adds one, the next is on its way, and so are the rows of the one after.
 */
QW_INLINE void sum_run(const qw_resident_args *args, const target *targets, int32_t first,
                       int32_t end, list from, int32_t first_chunk) {
    enum { STEP = SUMMING_WARPS * CHUNK_ROWS };
    const qw_scales scales = state()->scales;
    const int32_t last = from.end + qw_lane();
    /* Through a shuffle, or the compiler would look the lane up again for every item. */
    const uint32_t lane_bytes =
        qw_shuffle((uint32_t)qw_lane() * (uint32_t)sizeof(uint32_t), qw_lane());
    int32_t at = from.first + first_chunk * CHUNK_ROWS + qw_lane();
    int32_t rows[SUMMED_AT_ONCE];
    chunk next;
    load_rows(&from, at, rows);
    load_chunk(&from, at, rows, &next);
    if (at + STEP < last) load_rows(&from, at + STEP, rows);
    QW_NO_UNROLL
    do {
        const addends own = addends_of(&next, &scales, from.end - at, lane_bytes);
        at += STEP;
        if (at < last) load_chunk(&from, at, rows, &next);
        if (at + STEP < last) load_rows(&from, at + STEP, rows);
        int32_t index = first;
        QW_NO_UNROLL
        do add_to_item(args, targets, index, &own);
        while (++index < end);
    } while (at < last);
}

/* The chunks of all the runs are dealt to the warps in turn. Lane i looks up where the run that
 * starts at item i comes in that deal, so a warp spends nothing on runs that it has no part in. */
QW_INLINE void sum_pass(const qw_resident_args *args, const pass *work) {
    const qw_word_feature feature = features_of(args)[work->own.place];
    const uint32_t n_copies = feature.n_bins <= QW_FEW_BINS ? 1 << QW_FEW_BINS_SHIFT : 1;
    const target targets = {
        qw_shared_address(scratch_of(args) + work->own.first_word),
        (qw_bin_slots(feature.n_bins) + QW_CROWD_SLOTS) * (uint32_t)sizeof(uint32_t),
        feature.crowded_bin, bytes_of(feature) | n_copies * (uint32_t)sizeof(uint32_t) << 16};
    const int32_t key = work->own.task << 16 | feature.word;
    const bool is_new = qw_shuffle_up(key, 1) != key || qw_lane() == 0;
    const bool is_start = is_new && qw_lane() < work->n_items;
    const uint32_t ends = qw_ballot(is_start) | 1U << work->n_items;
    const list own = list_of(args, work->own.task);
    const int32_t n_chunks = is_start ? (own.end - own.first + CHUNK_ROWS - 1) / CHUNK_ROWS : 0;
    const uint32_t n_dealt = (uint32_t)(qw_warp_scan(n_chunks) - n_chunks);
    int32_t first_chunk = qw_warp() - (int32_t)(n_dealt % SUMMING_WARPS);
    if (first_chunk < 0) first_chunk += SUMMING_WARPS;
    for (uint32_t runs = qw_ballot(first_chunk < n_chunks); runs; runs &= runs - 1) {
        const int32_t first = qw_lowest_bit(runs);
        const list from = {own.rows,
                           own.gradients,
                           own.words,
                           qw_shuffle(own.first, first),
                           qw_shuffle(own.end, first),
                           qw_shuffle(first_word_of(args, feature), first)};
        sum_run(args, &targets, first, first + 1 + qw_lowest_bit(ends >> (first + 1)), from,
                qw_shuffle(first_chunk, first));
    }
}

#endif

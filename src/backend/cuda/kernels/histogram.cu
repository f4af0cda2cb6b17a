/* Histograms: exact 64-bit sums, gathered in 32-bit cells of shared memory.
 *
 * A thread adds one row. At step j, lane l takes column j XOR l, and a cell's bank is its column,
 * so the lanes of a warp never meet in a bank. Whatever does not fit a cell, because the cell wraps
 * or the value is an outlier, goes straight to the total in global memory. */
#include "backend/cuda/grow_args.h"
#include "backend/cuda/kernels/device.cuh"

/* Cells of g start in the middle of their range, so that they seldom wrap either way. */
#define G_START 0x80000000U

/* Some of one task's rows in one strip, and the part of their gradients that is being summed. It
 * holds copies, since the compiler must assume that every atomic changes what is in memory. */
typedef struct segment {
    const qw_histogram_args *args;
    qw_strip strip;
    const int32_t *rows;
    qw_sum *totals;   /* of the strip's plane */
    uint32_t *shared; /* for each code: n_banks cells of g, then as many of h */
    int32_t tree;
    int32_t first;
    int32_t end;
    int32_t shift; /* of the part within the whole value */
} segment;

QW_INLINE void count_rare(const segment *at, int32_t path) {
    if (at->args->rare_paths) qw_atomic_add(&at->args->rare_paths[path], (int64_t)1);
}

QW_INLINE qw_sum row_value(const segment *at, int32_t row) {
    const qw_sum one = {0, 1};
    if (at->strip.counts_rows) return one;
    const qw_tree_gradients *tree = &at->args->trees[at->tree];
    const float2 pair = qw_load_constant((const float2 *)tree->values + row);
    const qw_gradient gradient = {pair.x, pair.y};
    qw_sum value = qw_gradient_scale(&tree->scales, gradient);
    if (at->args->sums_halves) {
        const int64_t mask = at->shift ? -1 : (1 << QW_LOW_HALF_BITS) - 1;
        value.g = value.g >> at->shift & mask;
        value.h = value.h >> at->shift & mask;
    }
    return value;
}

QW_INLINE qw_code_range range_of(const segment *at, uint32_t column) {
    return qw_global(at->strip.columns)[column];
}

/* Adds to a total in global memory. Some codes, and all those of padding, stand for no cell. */
QW_INLINE void add_to_total(const segment *at, qw_code_range range, int32_t code, bool is_h,
                            int64_t value) {
    if (value == 0 || code < range.first_code || code >= range.n_codes) return;
    qw_sum *cell = qw_global(at->totals) + (range.first_cell + code);
    qw_atomic_add(is_h ? &cell->h : &cell->g, (int64_t)((uint64_t)value << at->shift));
}

/* Sends on what the cells at `offset` lost when `value` was added to their `old` contents. */
QW_INLINE void carry(const segment *at, uint32_t offset, qw_sum old, qw_sum value) {
    const qw_sum sum = qw_sum_add(old, value);
    const int64_t high = ~(int64_t)0xFFFFFFFF;
    if (((sum.g | sum.h) & high) == 0) return;
    const uint32_t cell = offset / sizeof(uint32_t);
    const int32_t code = (int32_t)(at->strip.n_banks == QW_WARP ? cell / 64 : cell / 32);
    const qw_code_range range = range_of(at, cell & (at->strip.n_columns - 1));
    add_to_total(at, range, code, false, sum.g & high);
    add_to_total(at, range, code, true, sum.h & high);
    const bool fits = value.g == (int32_t)value.g && value.h == (int32_t)value.h;
    count_rare(at, fits ? QW_RARE_WRAPS : QW_RARE_OUTLIERS);
}

/* Loads a row so that byte j of `words` is the code of column j XOR lane. */
QW_INLINE void load_row(const uint4 *row, uint32_t lane, int32_t n_words, uint32_t *words) {
    QW_UNROLL
    for (int32_t i = 0; i < n_words; i += 4) {
        const uint4 half = qw_load_constant(row + (n_words == 8 ? i / 4 ^ lane / 16 : 0));
        words[i] = half.x, words[i + 1] = half.y, words[i + 2] = half.z, words[i + 3] = half.w;
    }
    QW_UNROLL
    for (int32_t bit = 1; bit <= 2; bit *= 2) {
        QW_UNROLL
        for (int32_t i = 0; i < n_words; i++) {
            if (i & bit) continue;
            const uint32_t low = words[i];
            const uint32_t high = words[i | bit];
            words[i] = lane / 4 & bit ? high : low;
            words[i | bit] = lane / 4 & bit ? low : high;
        }
    }
    QW_UNROLL
    for (int32_t i = 0; i < n_words; i++)
        words[i] = qw_byte_perm(words[i], 0, 0x3210 ^ lane % 4 * 0x1111);
}

/* With 16 columns and 32 banks, each half of the warp has its own copy of the cells. */
QW_INLINE void add_row(const segment *at, int32_t row, int32_t n_words, int32_t n_banks) {
    const uint32_t lane = (uint32_t)qw_lane() % n_banks;
    uint32_t words[8];
    load_row((const uint4 *)(at->strip.codes + (int64_t)row * at->strip.stride), lane, n_words,
             words);
    const qw_sum value = row_value(at, row);

    /* A cell wraps if its old value lies outside these limits. */
    const uint32_t g = (uint32_t)value.g;
    const uint32_t h = (uint32_t)value.h;
    const uint32_t g_least = value.g < 0 ? -g : 0;
    const uint32_t g_most = value.g < 0 ? ~0U : ~g;
    const bool is_odd = value.g != (int32_t)g || value.h != h;

    QW_UNROLL
    for (int32_t i = 0; i < n_words; i++) {
        uint32_t offsets[4];
        uint32_t old_g[4];
        uint32_t old_h[4];
        QW_UNROLL
        for (int32_t k = 0; k < 4; k++) {
            /* One instruction puts the code in byte 1 and the lane's place in byte 0. */
            const uint32_t scale = QW_WARP / n_banks;
            const uint32_t place = qw_byte_perm(words[i], lane * 4 * scale, 0x5504 | k << 4);
            offsets[k] = place / scale ^ (i * 4 + k) * 4;
            uint32_t *cell = (uint32_t *)((char *)at->shared + offsets[k]);
            old_g[k] = qw_atomic_add(cell, g);
            old_h[k] = qw_atomic_add(cell + n_banks, h);
        }
        const uint32_t least_g = QW_MIN(QW_MIN(old_g[0], old_g[1]), QW_MIN(old_g[2], old_g[3]));
        const uint32_t most_g = QW_MAX(QW_MAX(old_g[0], old_g[1]), QW_MAX(old_g[2], old_g[3]));
        const uint32_t most_h = QW_MAX(QW_MAX(old_h[0], old_h[1]), QW_MAX(old_h[2], old_h[3]));
        if (QW_USUALLY(!(is_odd | (least_g < g_least) | (most_g > g_most) | (most_h > ~h))))
            continue;
        QW_UNROLL
        for (int32_t k = 0; k < 4; k++) {
            const qw_sum old = {old_g[k], old_h[k]};
            carry(at, offsets[k], old, value);
        }
    }
}

QW_INLINE void add_rows(const segment *at, int32_t n_words, int32_t n_banks) {
    const int32_t *rows = at->rows;
    uint32_t i = (uint32_t)at->first + threadIdx.x;
    int32_t row = rows && i < (uint32_t)at->end ? qw_load_constant(rows + i) : (int32_t)i;
    while (i < (uint32_t)at->end) {
        i += QW_HISTOGRAM_THREADS;
        const int32_t next =
            rows && i < (uint32_t)at->end ? qw_load_constant(rows + i) : (int32_t)i;
        add_row(at, row, n_words, n_banks);
        row = next;
    }
}

/* A warp sends g and h of 4 codes of 4 columns: runs of 64 bytes, at the price of bank conflicts.
 */
QW_INLINE void flush(const segment *at) {
    const int32_t n_columns = at->strip.n_columns;
    const int32_t n_banks = at->strip.n_banks;
    const bool is_h = threadIdx.x & 1;
    const int32_t column = (int32_t)threadIdx.x / 8 & (n_columns - 1);
    const int32_t turn_threads = n_columns == QW_SLAB_COLUMNS ? 256 : 128;
    const qw_code_range range = range_of(at, (uint32_t)column);
    const int64_t start = is_h ? 0 : G_START;
    for (int32_t code = (int32_t)(threadIdx.x / turn_threads * 4 + threadIdx.x / 2 % 4);
         code < range.n_codes; code += QW_HISTOGRAM_THREADS / turn_threads * 4) {
        const uint32_t *cell = at->shared + (code * 2 + is_h) * n_banks + column;
        int64_t value = cell[0] - start;
        if (n_columns < n_banks) value += cell[n_columns] - start;
        add_to_total(at, range, code, is_h, value);
    }
}

QW_INLINE void clear_totals(const segment *at) {
    const qw_sum zero = {0, 0};
    for (int32_t i = qw_warp(); i < at->strip.n_columns; i += QW_HISTOGRAM_THREADS / QW_WARP) {
        const qw_code_range range = range_of(at, (uint32_t)i);
        qw_sum *cells = qw_global(at->totals) + range.first_cell;
        for (int32_t code = range.first_code + qw_lane(); code < range.n_codes; code += QW_WARP)
            cells[code] = zero;
    }
}

QW_INLINE void sum_segment(segment *at) {
    const qw_strip *strip = &at->strip;
    const int32_t last_shift = at->args->sums_halves && !strip->counts_rows ? QW_LOW_HALF_BITS : 0;
    for (at->shift = 0; at->shift <= last_shift; at->shift += QW_LOW_HALF_BITS) {
        QW_FOR_EACH_IN_BLOCK(i, strip->n_codes * strip->n_banks / 2) {
            const uint32_t start = i * 4 & strip->n_banks ? 0 : G_START;
            ((uint4 *)at->shared)[i] = make_uint4(start, start, start, start);
        }
        qw_sync_block();
        if (strip->n_columns == QW_SLAB_COLUMNS)
            add_rows(at, 8, 32);
        else if (strip->n_banks == QW_WARP)
            add_rows(at, 4, 32);
        else
            add_rows(at, 4, 16);
        qw_sync_block();
        flush(at);
        qw_sync_block();
    }
}

/* ---- Sharing out the work ------------------------------------------------------------------- */

/* The wave is laid out as a line, task after task and strip after strip, and cut into equal shares.
 * This is the length of one strip of a task. */
QW_INLINE int64_t span_of(const qw_histogram_args *args, int32_t task) {
    return task < args->n_tasks && args->tasks[task].cells ? args->counts[task] + QW_FLUSH_ROWS : 0;
}

/* The block's share, measured from the start of the task that it begins in. */
typedef struct share {
    int64_t from;
    int64_t to;
    int32_t task;
} share;

QW_INLINE share find_share(const qw_histogram_args *args) {
    int64_t total = 0;
    for (int32_t i = qw_lane(); i < args->n_tasks; i += QW_WARP) total += span_of(args, i);
    total = qw_warp_sum(total) * args->n_strips;
    const int64_t length = QW_MAX(qw_divide_up(total, gridDim.x), QW_MIN_SHARE_ROWS);
    share own = {length * blockIdx.x, 0, 0};
    for (; own.task < args->n_tasks;) {
        const int64_t end = qw_warp_scan64(span_of(args, own.task + qw_lane())) * args->n_strips;
        const int32_t n_before = qw_popcount(qw_ballot(end <= own.from));
        if (n_before > 0) own.from -= qw_shuffle(end, n_before - 1);
        own.task += n_before;
        if (n_before < QW_WARP) break;
    }
    own.to = own.from + length;
    return own;
}

/* Adds each listed row's gradients to its task's histogram.
 * Mapping: persistent blocks, each with an equal share of the wave; thread = row.
 * Traffic: for each row and strip, 32 B of codes, 8 B of gradients and 4 B of index.
 * Shared:  qw_strip_shared_bytes() of the largest strip.
 * Order:   integer sums, so scheduling cannot change the result.
 * Needs:   histograms zeroed, but for whole tasks. A strip of such a task goes to the block in
 *          whose share it starts, which zeroes it just in time, while it can stay in the cache. */
QW_KERNEL(qw_build_histograms, qw_histogram_args, QW_HISTOGRAM_THREADS, 2) {
    QW_SHARED_DYNAMIC(uint32_t, shared);
    QW_SHARED(share, own);
    if (qw_warp() == 0) {
        const share found = find_share(&args);
        if (qw_lane() == 0) own = found;
    }
    qw_sync_block();
    int64_t passed = 0;
    for (int32_t task = own.task; task < args.n_tasks && passed < own.to; task++) {
        const int64_t span = span_of(&args, task);
        if (span == 0) continue;
        const int32_t first_strip = task == own.task ? (int32_t)(own.from / span) : 0;
        passed += first_strip * span;
        for (int32_t i = first_strip; i < args.n_strips && passed < own.to; i++, passed += span) {
            const int32_t n_rows = (int32_t)args.counts[task];
            const qw_device_task *built = &args.tasks[task];
            segment at = {&args, args.strips[i], built->rows, NULL, shared, built->tree, 0, 0, 0};
            at.totals = built->cells + at.strip.first_cell;
            at.first = (int32_t)QW_MIN(QW_MAX(own.from - passed, 0), n_rows);
            at.end = (int32_t)QW_MIN(own.to - passed, n_rows);
            if (built->is_whole) {
                if (passed < own.from) continue;
                at.end = n_rows;
                clear_totals(&at);
            }
            if (at.first == at.end) continue;
            if (at.first > 0 && threadIdx.x == 0) count_rare(&at, QW_RARE_SHARED);
            sum_segment(&at);
        }
    }
}

/* Adds the sparse store's cells, which are too many and too seldom hit for shared memory.
 * Mapping: blockIdx.y = task; 8 lanes = row.
 * Traffic: for each stored cell, 4 B in and two atomic additions.
 * Needs:   histograms zeroed. */
QW_KERNEL(qw_build_sparse_histograms, qw_sparse_histogram_args, QW_SPARSE_THREADS, 0) {
    const qw_device_task *task = &args.tasks[blockIdx.y];
    if (!task->cells) return;
    const qw_tree_gradients *tree = &args.trees[task->tree];
    QW_FOR_EACH(item, args.counts[blockIdx.y] * QW_SPARSE_ROW_LANES) {
        const int64_t index = item / QW_SPARSE_ROW_LANES;
        const int64_t row = task->rows ? task->rows[index] : index;
        const int64_t end = args.offsets[row + 1];
        qw_sum value = {0, 1};
        if (!args.counts_rows) value = qw_gradient_scale(&tree->scales, tree->values[row]);
        /* Neighbouring lanes add a cell's two halves, which then travel as one sector. */
        for (int64_t i = args.offsets[row] + item % QW_SPARSE_ROW_LANES / 2; i < end;
             i += QW_SPARSE_ROW_LANES / 2) {
            qw_sum *cell = qw_global(task->cells) + args.first_cell + args.cells[i];
            qw_atomic_add(item & 1 ? &cell->h : &cell->g, item & 1 ? value.h : value.g);
        }
    }
}

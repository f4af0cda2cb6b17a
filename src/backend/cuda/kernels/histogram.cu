/* Histograms: exact 64-bit sums, gathered in 32-bit cells of shared memory.
 *
 * A thread adds one row. At step j, lane l takes column j XOR l, and a cell's bank is its column,
 * so the lanes of a warp never meet in a bank. Whatever does not fit a cell, because the cell wraps
 * or the value is an outlier, waits in the block's carries in global memory until the flush.
 *
 * The first steps of four lanes. No column, and so no bank, stands twice in a step:
 *
 *              lane 0  lane 1  lane 2  lane 5
 *     step 0      0       1       2       5
 *     step 1      1       0       3       4
 *     step 2      2       3       0       7
 *
 * With 32 banks a code's cells take 256 bytes, so the cell of g is at (code << 8 | column * 4), and
 * that of h 128 bytes on. Say lane 5 finds the code 0x9C at step 2. The selector 0x5504 | 2 << 4
 * reads, from its lowest digit up: 4, the low byte of lane * 4 (0x14); 2, the word's third code;
 * 5 and 5, a byte of zeros. That makes 0x9C14, and XOR step * 4 makes 0x9C1C: code 0x9C, column 7.
 *
 * If that cell of h held 0xFFFFFFF0 and the row adds 0x20, it is left with 0x10. The atomic gave
 * the old value, so the thread sees the wrap, adds 2^32 to the cell's carry and sets bit 7 of
 * has_carry[0x9C]. The flush then sends 2^32 + 0x10. */
#include "backend/cuda/grow_args.h"
#include "backend/cuda/kernels/device.cuh"
#include "backend/cuda/kernels/weave.cuh"

/* Cells of g start in the middle of their range, so that they seldom wrap either way. */
#define G_START 0x80000000U

/* Some of one task's rows in one strip, and the part of their gradients that is to be summed. */
typedef struct segment {
    qw_strip strip;
    weave order;
    const int32_t *rows;
    qw_sum *totals; /* of the strip's plane; NULL when the block has finished */
    int32_t tree;
    int32_t first;
    int32_t end;
    int32_t shift;   /* of the part within the whole value */
    bool overwrites; /* nothing else has added to its totals, or will meanwhile */
} segment;

/* What adding rows needs. It is a copy, because the compiler must assume that every atomic changes
 * what is in memory. */
typedef struct adder {
    const qw_histogram_args *args;
    segment at;
    uint32_t *cells;     /* shared; for each code, n_banks cells of g and then as many of h */
    uint32_t *has_carry; /* shared; for each code, a bit for each column */
} adder;

QW_INLINE void count_rare(const qw_histogram_args *args, int32_t path) {
    if (args->rare_paths) qw_atomic_add(&args->rare_paths[path], (int64_t)1);
}

QW_INLINE int64_t *carries_of(const qw_histogram_args *args, uint32_t code, uint32_t column) {
    return args->carries + (blockIdx.x * QW_STRIP_WORDS + (column * QW_MAX_CODES + code) * 2);
}

QW_INLINE qw_sum row_value(const adder *self, int32_t row) {
    const qw_sum one = {0, 1};
    if (self->at.strip.counts_rows) return one;
    const qw_tree_gradients *tree = &self->args->trees[self->at.tree];
    const float2 pair = qw_load_constant((const float2 *)tree->values + row);
    qw_sum value = {qw_round_float(qw_scaled(&tree->scales.g, pair.x)),
                    qw_round_float(qw_scaled(&tree->scales.h, pair.y))};
    if (self->args->sums_halves) {
        const int64_t mask = self->at.shift ? -1 : (1 << QW_LOW_HALF_BITS) - 1;
        value.g = value.g >> self->at.shift & mask;
        value.h = value.h >> self->at.shift & mask;
    }
    return value;
}

/* Keeps what a code's cells lost when `value` was added to their `old` contents. */
QW_INLINE void carry(const adder *self, uint32_t code, uint32_t column, qw_sum old, qw_sum value) {
    const int64_t high = ~(int64_t)0xFFFFFFFF;
    const qw_sum lost = {(old.g + value.g) & high, (old.h + value.h) & high};
    if ((lost.g | lost.h) == 0) return;
    int64_t *carries = carries_of(self->args, code, column);
    if (lost.g) qw_atomic_add(carries, lost.g);
    if (lost.h) qw_atomic_add(carries + 1, lost.h);
    qw_atomic_or(&self->has_carry[code], 1U << column);
    const bool fits = value.g == (int32_t)value.g && value.h == (int32_t)value.h;
    count_rare(self->args, fits ? QW_RARE_WRAPS : QW_RARE_OUTLIERS);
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
QW_INLINE void add_row(const adder *self, int32_t row, int32_t n_words, int32_t n_banks) {
    const uint32_t lane = (uint32_t)qw_lane() % n_banks;
    uint32_t words[8];
    load_row((const uint4 *)(self->at.strip.codes + (int64_t)row * self->at.strip.stride), lane,
             n_words, words);
    const qw_sum value = row_value(self, row);

    /* A cell wraps if its old value lies outside these limits. */
    const uint32_t g = (uint32_t)value.g;
    const uint32_t h = (uint32_t)value.h;
    const uint32_t g_least = value.g < 0 ? -g : 0;
    const uint32_t g_most = value.g < 0 ? ~0U : ~g;
    const bool is_odd = value.g != (int32_t)g || value.h != h;

    QW_UNROLL
    for (int32_t i = 0; i < n_words; i++) {
        uint32_t old_g[4];
        uint32_t old_h[4];
        QW_UNROLL
        for (int32_t k = 0; k < 4; k++) {
            /* One instruction puts the code in byte 1 and the lane's place in byte 0. */
            const uint32_t scale = QW_WARP / n_banks;
            const uint32_t place = qw_byte_perm(words[i], lane * 4 * scale, 0x5504 | k << 4);
            const uint32_t offset = place / scale ^ (i * 4 + k) * 4;
            uint32_t *cell = (uint32_t *)((char *)self->cells + offset);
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
            carry(self, words[i] >> k * 8 & 0xFF, ((i * 4 + k) ^ lane) % (n_words * 4), old, value);
        }
    }
}

/* `order` is in shared memory, to spare registers. */
QW_INLINE void add_rows(const adder *self, const weave *order, int32_t n_words, int32_t n_banks) {
    const int32_t *rows = self->at.rows;
    const uint32_t end = (uint32_t)self->at.end;
    uint32_t i = (uint32_t)self->at.first + threadIdx.x;
    int32_t row = rows && i < end ? qw_load_constant(rows + woven(order, i)) : (int32_t)i;
    while (i < end) {
        i += QW_HISTOGRAM_THREADS;
        const int32_t next =
            rows && i < end ? qw_load_constant(rows + woven(order, i)) : (int32_t)i;
        add_row(self, row, n_words, n_banks);
        row = next;
    }
}

QW_INLINE void clear_cells(const qw_strip *strip, uint32_t *cells, uint32_t *has_carry) {
    const uint32_t start = threadIdx.x * 4 & strip->n_banks ? 0 : G_START;
    QW_FOR_EACH_IN_BLOCK(i, strip->n_codes * strip->n_banks / 2)
    ((uint4 *)cells)[i] = make_uint4(start, start, start, start);
    QW_FOR_EACH_IN_BLOCK(code, strip->n_codes) has_carry[code] = 0;
}

/* A thread reads g or h of 4 columns at once, and a warp sends 4 codes of each: runs of 64 bytes.
 * Some codes, and all those of padding, stand for no cell. */
QW_INLINE void flush(const qw_histogram_args *args, const segment *at, const uint32_t *cells,
                     const uint32_t *has_carry) {
    const int32_t n_columns = at->strip.n_columns;
    const int32_t n_banks = at->strip.n_banks;
    const int32_t n_codes = at->strip.n_codes;
    const int32_t shift = at->shift;
    const bool overwrites = at->overwrites;
    const int32_t is_wide = n_columns == QW_SLAB_COLUMNS; /* so that warps work in pairs */
    const int32_t column = (qw_warp() & is_wide) * 16 + qw_lane() % 4 * 4;
    const int32_t is_h = qw_lane() / 4 % 2;
    qw_code_range ranges[4];
    QW_UNROLL
    for (int32_t k = 0; k < 4; k++) ranges[k] = qw_global(at->strip.columns)[column + k];
    int64_t *totals = (int64_t *)qw_global(at->totals) + is_h;
    const int64_t start = is_h ? 0 : (int64_t)G_START << (n_columns < n_banks);
    QW_NO_UNROLL
    for (int32_t code = (qw_warp() >> is_wide) * 4 + qw_lane() / 8; code < n_codes;
         code += (QW_HISTOGRAM_THREADS / QW_WARP >> is_wide) * 4) {
        const uint32_t *cell = cells + (code * 2 + is_h) * n_banks + column;
        const uint4 own = *(const uint4 *)cell;
        const uint4 copy =
            n_columns < n_banks ? *(const uint4 *)(cell + n_columns) : make_uint4(0, 0, 0, 0);
        const int64_t sums[4] = {(int64_t)own.x + copy.x, (int64_t)own.y + copy.y,
                                 (int64_t)own.z + copy.z, (int64_t)own.w + copy.w};
        const uint32_t carried = has_carry[code] >> column;
        QW_UNROLL
        for (int32_t k = 0; k < 4; k++) {
            int64_t value = sums[k] - start;
            if (carried >> k & 1)
                value += qw_atomic_exchange(carries_of(args, code, column + k) + is_h, (int64_t)0);
            if (code < ranges[k].first_code || code >= ranges[k].n_codes) continue;
            int64_t *total = totals + (int64_t)(ranges[k].first_cell + code) * 2;
            if (overwrites)
                *total = value;
            else if (value)
                qw_atomic_add(total, (int64_t)((uint64_t)value << shift));
        }
    }
}

/* ---- Sharing out the work ------------------------------------------------------------------- */

/* The wave is laid out as a line, task after task and strip after strip, and cut into equal shares.
 * This is the length of one strip of a task. */
QW_INLINE int64_t span_of(const qw_histogram_args *args, int32_t task) {
    return task < args->n_tasks && args->tasks[task].cells ? args->counts[task] + QW_FLUSH_ROWS : 0;
}

/* The block's share, measured from the start of the strip that it has come to. */
typedef struct share {
    int64_t from;
    int64_t to;
    int64_t length;
    int32_t task;
    int32_t strip;
} share;

/* For one warp. */
QW_INLINE share find_share(const qw_histogram_args *args) {
    int64_t total = 0;
    for (int32_t i = qw_lane(); i < args->n_tasks; i += QW_WARP) total += span_of(args, i);
    total = qw_warp_sum(total) * args->n_strips;
    const int64_t n_strands = qw_divide_up(total, (int64_t)gridDim.x * STRAND_ROWS);
    const int64_t length = QW_MAX(n_strands * STRAND_ROWS, QW_MIN_SHARE_ROWS);
    share own = {length * blockIdx.x, 0, length, 0, 0};
    for (int32_t n_before = QW_WARP; n_before == QW_WARP && own.task < args->n_tasks;) {
        const int64_t end = qw_warp_scan64(span_of(args, own.task + qw_lane())) * args->n_strips;
        n_before = qw_popcount(qw_ballot(end <= own.from));
        if (n_before > 0) own.from -= qw_shuffle(end, n_before - 1);
        own.task += n_before;
    }
    if (own.task < args->n_tasks) {
        own.strip = (int32_t)(own.from / span_of(args, own.task));
        own.from -= own.strip * span_of(args, own.task);
    }
    own.to = own.from + length;
    return own;
}

/* For one thread. A strip of a whole task goes to the block in whose share it starts. */
QW_INLINE void take_segment(const qw_histogram_args *args, share *own, segment *out) {
    out->totals = NULL;
    while (!out->totals && own->task < args->n_tasks && own->to > 0) {
        const qw_device_task task = args->tasks[own->task];
        const int64_t n_rows = args->counts[own->task];
        if (task.cells) {
            out->strip = args->strips[own->strip];
            out->strip.counts_rows |= task.counts_rows;
            out->rows = task.rows;
            out->tree = task.tree;
            out->first = (int32_t)QW_MIN(QW_MAX(own->from, 0), n_rows);
            out->end = (int32_t)(task.is_whole ? n_rows : QW_MIN(own->to, n_rows));
            out->shift = 0;
            out->order = weave_of(task.rows && !task.is_whole ? n_rows : 0, own->from, own->length);
            out->overwrites = out->first == 0 && out->end == n_rows;
            if (task.is_whole ? own->from <= 0 : out->first < out->end)
                out->totals = task.cells + out->strip.first_cell;
            own->from -= n_rows + QW_FLUSH_ROWS;
            own->to -= n_rows + QW_FLUSH_ROWS;
        }
        if (task.cells && ++own->strip < args->n_strips) continue;
        own->strip = 0;
        own->task++;
    }
    if (out->totals && !out->overwrites) count_rare(args, QW_RARE_SHARED);
}

QW_INLINE void next_segment(const qw_histogram_args *args, share *own, const segment *last,
                            segment *out) {
    if (!args->sums_halves || last->shift || last->strip.counts_rows) {
        take_segment(args, own, out);
        return;
    }
    *out = *last;
    out->shift = QW_LOW_HALF_BITS;
    out->overwrites = false;
}

/* Adds each listed row's gradients to its task's histogram.
 * Mapping: persistent blocks, each with an equal share of the wave; thread = row. The last thread,
 *          which has the fewest rows, looks up the next segment meanwhile.
 * Traffic: for each row and strip, 32 B of codes, 8 B of gradients and 4 B of index.
 * Shared:  qw_strip_shared_bytes() of the largest strip.
 * Order:   integer sums, so scheduling cannot change the result.
 * Needs:   histograms zeroed, but for whole tasks. */
QW_KERNEL(qw_build_histograms, qw_histogram_args, QW_HISTOGRAM_THREADS, 2) {
    QW_SHARED_DYNAMIC(uint32_t, cells);
    QW_SHARED_ARRAY(uint32_t, has_carry, QW_MAX_CODES);
    QW_SHARED_ARRAY(segment, segments, 2);
    QW_SHARED(share, own);
    const bool is_guide = threadIdx.x == QW_HISTOGRAM_THREADS - 1;
    if (qw_warp() == QW_HISTOGRAM_THREADS / QW_WARP - 1) {
        const share found = find_share(&args);
        if (is_guide) own = found;
        if (is_guide) take_segment(&args, &own, &segments[0]);
    }
    qw_sync_block();
    for (int32_t turn = 0; segments[turn].totals; turn ^= 1) {
        clear_cells(&segments[turn].strip, cells, has_carry);
        qw_sync_block();
        if (is_guide) next_segment(&args, &own, &segments[turn], &segments[turn ^ 1]);
        qw_sync_warp();
        const adder self = {&args, segments[turn], cells, has_carry};
        if (self.at.strip.n_columns == QW_SLAB_COLUMNS)
            add_rows(&self, &segments[turn].order, 8, 32);
        else if (self.at.strip.n_banks == QW_WARP)
            add_rows(&self, &segments[turn].order, 4, 32);
        else
            add_rows(&self, &segments[turn].order, 4, 16);
        qw_sync_block();
        flush(&args, &segments[turn], cells, has_carry);
        qw_sync_block();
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
        if (!args.counts_rows && !task->counts_rows)
            value = qw_gradient_scale(&tree->scales, tree->values[row]);
        /* Neighbouring lanes add a cell's two halves, which then travel as one sector. */
        for (int64_t i = args.offsets[row] + item % QW_SPARSE_ROW_LANES / 2; i < end;
             i += QW_SPARSE_ROW_LANES / 2) {
            qw_sum *cell = qw_global(task->cells) + args.first_cell + args.cells[i];
            qw_atomic_add(item & 1 ? &cell->h : &cell->g, item & 1 ? value.h : value.g);
        }
    }
}

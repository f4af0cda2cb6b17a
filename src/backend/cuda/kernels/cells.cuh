/* A block's part of a histogram: exact 64-bit sums, gathered in 32-bit cells of shared memory.
 *
 * A thread adds one row. At step j, lane l takes bank j XOR l, and a cell's bank is its column, so
 * the lanes of a warp never meet in a bank. Whatever does not fit a cell, because the cell wraps or
 * the value is an outlier, waits in the block's carries in global memory until the flush.
 *
 * The first steps of four lanes. No column, and so no bank, stands twice in a step:
 *
 *              lane 0  lane 1  lane 2  lane 5
 *     step 0      0       1       2       5
 *     step 1      1       0       3       4
 *     step 2      2       3       0       7
 *
 * With 32 banks a code's cells take 256 bytes: 32 of g, and then 32 of h. Say lane 5 finds the code
 * 0x9C at step 2. Its home is at 5 * 4 = 0x14, and XOR step * 4 makes 0x1C. One instruction picks
 * the code from its word and adds 256 times it. That makes 0x9C1C: code 0x9C, column 7.
 *
 * If that cell of h held 0xFFFFFFF0 and the row adds 0x20, it is left with 0x10. The atomic gave
 * the old value, so the thread sees the wrap, adds 2^32 to the cell's carry and sets bit 7 of
 * has_carry[0x9C]. The flush then sends 2^32 + 0x10.
 *
 * A strip of 16 or 8 columns fills the banks with copies of its cells, which the flush adds up.
 * With 16 banks, g lies in one half of the card's 32 and h in the other, so the upper half of a
 * warp adds h first. In a paired strip, codes 3 and 1 of columns 7 and 23 are code 0x13 of 7. */
#ifndef QW_KERNELS_CELLS_CUH
#define QW_KERNELS_CELLS_CUH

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
    uint32_t home;       /* the address of the lane's first cell, for step 0 and code 0 */
    uint32_t *has_carry; /* shared; for each code, a bit for each column */
} adder;

QW_INLINE void count_rare(const qw_histogram_args *args, int32_t path) {
    if (args->rare_paths) qw_atomic_add(&args->rare_paths[path], (int64_t)1);
}

QW_INLINE int64_t *carries_of(const qw_histogram_args *args, uint32_t code, uint32_t column) {
    return args->carries + ((column * gridDim.x + blockIdx.x) * QW_CARRY_WORDS + code * 2);
}

/* ---- Adding rows ---------------------------------------------------------------------------- */

/* The kind of strip that a loop over rows is compiled for. */
typedef struct shape {
    int32_t n_words; /* of codes that a thread adds */
    int32_t n_banks;
    bool is_paired;
} shape;

typedef struct loaded_row {
    uint32_t words[8];
    float2 gradient;
    int32_t row; /* -1 past the end: such a lane adds zeros, which keeps the warp together */
} loaded_row;

QW_INLINE const uint8_t *codes_of(const adder *self, int32_t row) {
    return self->at.strip.codes + (uint64_t)(uint32_t)row * self->at.strip.stride;
}

QW_INLINE const float2 *gradient_of(const adder *self, int32_t row) {
    return (const float2 *)self->args->trees[self->at.tree].values + row;
}

QW_INLINE loaded_row load_row(const adder *self, int32_t row, shape form) {
    const int32_t upper = qw_lane() / 16;
    loaded_row out = {{0}, {0, 0}, row};
    row = QW_MAX(row, 0);
    const uint8_t *codes = codes_of(self, row);
    if (form.n_words == 2) {
        const uint2 eight = qw_load_constant((const uint2 *)codes);
        out.words[0] = eight.x, out.words[1] = eight.y;
    }
    QW_UNROLL
    for (int32_t i = 0; i < (form.is_paired ? 2 : form.n_words / 4); i++) {
        const uint4 half =
            qw_load_constant((const uint4 *)codes + (form.n_words == 8 ? i ^ upper : i));
        uint32_t *words = out.words + 4 * i;
        words[0] = half.x, words[1] = half.y, words[2] = half.z, words[3] = half.w;
    }
    if (!self->at.strip.counts_rows) out.gradient = qw_load_constant(gradient_of(self, row));
    return out;
}

/* Makes byte j of `words` the code of column j XOR lane. */
QW_INLINE void arrange_codes(uint32_t *words, shape form) {
    const uint32_t lane = (uint32_t)qw_lane();
    QW_UNROLL
    for (int32_t i = 0; i < (form.is_paired ? 4 : 0); i++) words[i] += words[i + 4] * QW_PAIR_CODES;
    QW_UNROLL
    for (int32_t bit = 1; bit <= QW_MIN(2, form.n_words / 2); bit *= 2) {
        QW_UNROLL
        for (int32_t i = 0; i < form.n_words; i++) {
            if (i & bit) continue;
            const uint32_t low = words[i];
            const uint32_t high = words[i | bit];
            words[i] = lane / 4 & bit ? high : low;
            words[i | bit] = lane / 4 & bit ? low : high;
        }
    }
    QW_UNROLL
    for (int32_t i = 0; i < form.n_words; i++)
        words[i] = qw_byte_perm(words[i], 0, 0x3210 ^ lane % 4 * 0x1111);
}

/* Keeps an amount of g, or of h, that is not in a cell. */
QW_INLINE void carry(const adder *self, int32_t row, uint32_t column, bool is_h, int64_t amount) {
    const uint32_t code = qw_load_constant(codes_of(self, row) + column);
    qw_atomic_add(carries_of(self->args, code, column) + is_h, amount);
    qw_atomic_or(&self->has_carry[code], 1U << column);
}

/* The part of a row's integers that the cells get. The rest of an outlier is carried. */
QW_INLINE uint2 split_value(const adder *self, int32_t row, float2 scaled) {
    qw_sum value = {qw_round_float(scaled.x), qw_round_float(scaled.y)};
    if (self->args->sums_halves) {
        const int64_t mask = self->at.shift ? -1 : (1 << QW_LOW_HALF_BITS) - 1;
        value.g = value.g >> self->at.shift & mask;
        value.h = value.h >> self->at.shift & mask;
    }
    const qw_sum rest = {value.g - (int32_t)value.g, value.h - (uint32_t)value.h};
    if (rest.g | rest.h) {
        QW_NO_UNROLL
        for (uint32_t column = 0; column < self->at.strip.n_columns; column++) {
            if (rest.g) carry(self, row, column, false, rest.g);
            if (rest.h) carry(self, row, column, true, rest.h);
        }
        count_rare(self->args, QW_RARE_OUTLIERS);
    }
    return make_uint2((uint32_t)value.g, (uint32_t)value.h);
}

/* What a row adds to its cells: g, which is signed, and h, which is not. */
QW_INLINE uint2 row_value(const adder *self, const loaded_row *row) {
    if (self->at.strip.counts_rows) return make_uint2(0, 1);
    const qw_scales *scales = &self->args->trees[self->at.tree].scales;
    const float2 scaled =
        make_float2(qw_scaled(&scales->g, row->gradient.x), qw_scaled(&scales->h, row->gradient.y));
    const bool fits = (fabsf(scaled.x) < 0x1p31F) & (scaled.y >= 0) & (scaled.y < 0x1p31F);
    if (QW_USUALLY(fits & !self->args->sums_halves))
        return make_uint2((uint32_t)qw_round_int32(scaled.x), (uint32_t)qw_round_int32(scaled.y));
    return split_value(self, row->row, scaled);
}

/* A number on its way into cells. Adding it carries out of 32 bits if the cell wraps or, if it is
 * negative, unless the cell does. */
typedef struct addend {
    uint32_t value;
    uint32_t carries; /* a bit for each step so far, the last one lowest */
    bool is_h;
} addend;

QW_INLINE addend addend_of(uint2 value, bool is_h) {
    const addend out = {is_h ? value.y : value.x, 0, is_h};
    return out;
}

QW_INLINE void add_to_cell(addend *added, uint32_t *cell) {
    added->carries =
        qw_append_carry(added->carries, qw_atomic_add(cell, added->value), added->value);
}

QW_INLINE bool is_negative(addend added) {
    return !added.is_h && (int32_t)added.value < 0;
}

/* After a row's last step. */
QW_INLINE uint32_t wraps_of(addend added, shape form) {
    return added.carries ^ (is_negative(added) ? ~0U >> (32 - form.n_words * 4) : 0);
}

/* Carries what the row's cells lost. */
QW_INLINE void carry_wraps(const adder *self, int32_t row, shape form, addend added) {
    const int64_t lost = is_negative(added) ? -((int64_t)1 << 32) : (int64_t)1 << 32;
    const int32_t last = form.n_words * 4 - 1;
    QW_NO_UNROLL
    for (uint32_t wraps = wraps_of(added, form); wraps; wraps &= wraps - 1) {
        const uint32_t column = (uint32_t)(((last - qw_lowest_bit(wraps)) ^ qw_lane()) & last);
        carry(self, row, column, added.is_h, lost);
        if (form.is_paired) carry(self, row, column + 16, added.is_h, lost);
        count_rare(self->args, QW_RARE_WRAPS);
    }
}

/* No step waits for the one before it: wraps are looked for only at the end. */
QW_INLINE void add_row(const adder *self, loaded_row row, shape form) {
    const uint2 value = row.row < 0 ? make_uint2(0, 0) : row_value(self, &row);
    qw_sync_warp(); /* or lanes that have carried an outlier would stay apart from the rest */
    addend first = addend_of(value, qw_lane() >= form.n_banks);
    addend second = addend_of(value, qw_lane() < form.n_banks);
    arrange_codes(row.words, form);
    QW_UNROLL
    for (int32_t step = 0; step < form.n_words * 4; step++) {
        const uint32_t cell =
            qw_scale_byte(row.words[step / 4], step % 4, form.n_banks * 8, self->home ^ step * 4);
        add_to_cell(&first, qw_shared_word(cell));
        add_to_cell(&second, form.n_banks == QW_WARP ? qw_shared_word(cell) + QW_WARP
                                                     : qw_shared_word(cell ^ 64));
    }
    if (!QW_USUALLY(!(wraps_of(first, form) | wraps_of(second, form)))) {
        carry_wraps(self, row.row, form, first);
        carry_wraps(self, row.row, form, second);
    }
    qw_sync_warp();
}

QW_INLINE int32_t row_at(const adder *self, const weave *order, uint32_t position) {
    const int32_t *rows = self->at.rows;
    if (position >= (uint32_t)self->at.end) return -1;
    return rows ? qw_load_constant(rows + woven(order, position)) : (int32_t)position;
}

QW_INLINE void add_rows(const adder *self, const weave *order, int32_t n_words, int32_t n_banks,
                        bool is_paired) {
    const shape form = {n_words, n_banks, is_paired};
    uint32_t i = (uint32_t)self->at.first + threadIdx.x;
    int32_t row = row_at(self, order, i);
    while (i - qw_lane() < (uint32_t)self->at.end) {
        const loaded_row loaded = load_row(self, row, form);
        i += blockDim.x;
        row = row_at(self, order, i);
        add_row(self, loaded, form);
    }
}

/* `at` is in shared memory, where its order stays, to spare registers. */
QW_INLINE void add_segment(const qw_histogram_args *args, const segment *at, const uint32_t *cells,
                           uint32_t *has_carry) {
    /* Through a shuffle, or the compiler would work it out again for every four columns. */
    const uint32_t home = qw_shuffle(qw_shared_address(cells + qw_lane()), qw_lane());
    const adder self = {args, *at, home, has_carry};
    const qw_strip *strip = &self.at.strip;
    if (strip->is_paired)
        add_rows(&self, &at->order, 4, 32, true);
    else if (strip->n_columns == QW_SLAB_COLUMNS)
        add_rows(&self, &at->order, 8, 32, false);
    else if (strip->n_columns == QW_NARROW_SLAB_COLUMNS && strip->n_banks == 32)
        add_rows(&self, &at->order, 4, 32, false);
    else if (strip->n_columns == QW_NARROW_SLAB_COLUMNS)
        add_rows(&self, &at->order, 4, 16, false);
    else if (strip->n_banks == 32)
        add_rows(&self, &at->order, 2, 32, false);
    else
        add_rows(&self, &at->order, 2, 16, false);
}

/* ---- Clearing and flushing ------------------------------------------------------------------ */

QW_INLINE void clear_cells(const qw_strip *strip, uint32_t *cells, uint32_t *has_carry) {
    const uint32_t start = threadIdx.x * 4 & strip->n_banks ? 0 : G_START;
    QW_FOR_EACH_IN_BLOCK(i, qw_strip_shared_bytes(strip) / (int32_t)sizeof(uint4))
    ((uint4 *)cells)[i] = make_uint4(start, start, start, start);
    QW_FOR_EACH_IN_BLOCK(code, strip->n_codes) has_carry[code] = 0;
}

/* Where a block sends the g, or the h, of one column. Some codes, and all those of padding, stand
 * for no cell. */
typedef struct outlet {
    int64_t *totals; /* of code 0 */
    int32_t first_code;
    int32_t n_cells;
} outlet;

QW_INLINE outlet outlet_of(const segment *at, int32_t column, int32_t is_h) {
    const qw_code_range range = qw_global(at->strip.columns)[column];
    const outlet out = {(int64_t *)(qw_global(at->totals) + range.first_cell) + is_h,
                        range.first_code, QW_MAX(range.n_codes - range.first_code, 0)};
    return out;
}

QW_INLINE int64_t take_carry(const qw_histogram_args *args, int32_t code, int32_t column,
                             int32_t is_h) {
    return qw_atomic_exchange(carries_of(args, code, column) + is_h, (int64_t)0);
}

/* Of 4 columns, with a bit of `carried` for each. */
QW_INLINE void add_carries(const qw_histogram_args *args, int32_t code, int32_t column,
                           int32_t is_h, uint32_t carried, int64_t *sums) {
    QW_UNROLL
    for (int32_t k = 0; k < 4; k++)
        if (carried >> k & 1) sums[k] += take_carry(args, code, column + k, is_h);
}

QW_INLINE bool has_cell(outlet to, int32_t code) {
    return (uint32_t)(code - to.first_code) < (uint32_t)to.n_cells;
}

QW_INLINE void send(outlet to, int32_t code, int64_t value, bool overwrites, int32_t shift) {
    int64_t *total = to.totals + (int64_t)code * 2;
    if (has_cell(to, code) & overwrites) *total = value;
    if (has_cell(to, code) & !overwrites & (value != 0))
        qw_atomic_add(total, (int64_t)((uint64_t)value << shift));
}

QW_INLINE void add_copy(const uint32_t *cells, int64_t start, int64_t *sums) {
    const uint4 copy = *(const uint4 *)cells;
    sums[0] += copy.x - start, sums[1] += copy.y - start;
    sums[2] += copy.z - start, sums[3] += copy.w - start;
}

/* A thread reads g or h of 4 columns at once, and a warp sends 4 codes of each: runs of 64 bytes.
 */
QW_INLINE void flush(const qw_histogram_args *args, const segment *at, const uint32_t *cells,
                     const uint32_t *has_carry) {
    const int32_t n_columns = at->strip.n_columns;
    const int32_t n_banks = at->strip.n_banks;
    const int32_t n_codes = at->strip.n_codes;
    const int32_t shift = at->shift;
    const int32_t is_wide = n_columns == QW_SLAB_COLUMNS; /* so that warps work in pairs */
    const int32_t column = (qw_warp() & is_wide) * 16 + qw_lane() % 4 * 4;
    const int32_t is_h = qw_lane() / 4 % 2;
    const int64_t start = is_h ? 0 : G_START;
    if (column >= n_columns) return;
    outlet outlets[4];
    QW_UNROLL
    for (int32_t k = 0; k < 4; k++) outlets[k] = outlet_of(at, column + k, is_h);
    QW_NO_UNROLL
    for (int32_t code = (qw_warp() >> is_wide) * 4 + qw_lane() / 8; code < n_codes;
         code += (int32_t)(blockDim.x / QW_WARP >> is_wide) * 4) {
        const uint32_t *own = cells + ((code * 2 + is_h) * n_banks + column);
        const uint32_t carried = has_carry[code] >> column & 0xF;
        int64_t sums[4] = {0};
        add_copy(own, start, sums);
        QW_NO_UNROLL
        for (int32_t bank = n_columns; bank < n_banks; bank += n_columns)
            add_copy(own + bank, start, sums);
        if (!QW_USUALLY(!carried)) add_carries(args, code, column, is_h, carried, sums);
        QW_UNROLL
        for (int32_t k = 0; k < 4; k++) send(outlets[k], code, sums[k], false, shift);
    }
}

/* The same for totals that are overwritten. The cache takes stores from 8 lanes at a time, and is
 * slow with less than a line of 64 bytes. So a thread stores whole cells, and 8 lanes have 4 codes
 * of two columns. That is worth the bank conflicts in reading them. */
QW_INLINE void store_cells(const qw_histogram_args *args, const segment *at, const uint32_t *cells,
                           const uint32_t *has_carry) {
    const int32_t n_columns = at->strip.n_columns;
    const int32_t n_banks = at->strip.n_banks;
    const int32_t n_codes = at->strip.n_codes;
    const int32_t team_bits = n_columns / 16; /* 1, 2 or 4 warps work together, on 8 columns each */
    const int32_t column = (qw_warp() & ((1 << team_bits) - 1)) * 8 + qw_lane() % 2 * 4;
    outlet outlets[4];
    QW_UNROLL
    for (int32_t k = 0; k < 4; k++) outlets[k] = outlet_of(at, column + k, 0);
    QW_NO_UNROLL
    for (int32_t code = (qw_warp() >> team_bits) * 16 + qw_lane() / 2; code < n_codes;
         code += (int32_t)blockDim.x / 2 >> team_bits) {
        const uint32_t *own = cells + (code * 2 * n_banks + column);
        const uint32_t carried = has_carry[code] >> column & 0xF;
        int64_t g[4] = {0};
        int64_t h[4] = {0};
        QW_NO_UNROLL
        for (int32_t bank = 0; bank < n_banks; bank += n_columns) {
            add_copy(own + bank, G_START, g);
            add_copy(own + n_banks + bank, 0, h);
        }
        if (!QW_USUALLY(!carried)) {
            add_carries(args, code, column, 0, carried, g);
            add_carries(args, code, column, 1, carried, h);
        }
        QW_UNROLL
        for (int32_t k = 0; k < 4; k++) {
            const qw_sum sum = {g[k], h[k]};
            if (has_cell(outlets[k], code)) ((qw_sum *)outlets[k].totals)[code] = sum;
        }
    }
}

/* A lane takes a column, and adds up one of its codes over all its partner's, in both copies. */
QW_INLINE void flush_pairs(const qw_histogram_args *args, const segment *at, const uint32_t *cells,
                           const uint32_t *has_carry) {
    const int32_t n_codes = at->strip.n_codes;
    const int32_t is_h = qw_warp() % 2;
    const int64_t start = is_h ? 0 : G_START;
    const outlet to = outlet_of(at, qw_lane(), is_h);
    QW_NO_UNROLL
    for (int32_t code = qw_warp() / 2; code < n_codes; code += (int32_t)blockDim.x / QW_WARP / 2) {
        int64_t sum = 0;
        QW_NO_UNROLL
        for (int32_t other = 0; other < n_codes; other++) {
            const int32_t pair =
                qw_lane() < 16 ? code + other * QW_PAIR_CODES : other + code * QW_PAIR_CODES;
            const uint32_t *copies = cells + (pair * 2 + is_h) * QW_WARP;
            sum += (copies[qw_lane()] - start) + (copies[qw_lane() ^ 16] - start);
        }
        if (has_carry[code] >> qw_lane() & 1) sum += take_carry(args, code, qw_lane(), is_h);
        send(to, code, sum, at->overwrites, at->shift);
    }
}

#endif

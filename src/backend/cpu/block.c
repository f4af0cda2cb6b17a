/* Adds a gathered block of rows to the cells of four columns. */
#include "backend/cpu/grow.h"

enum {
    ROWS_PER_FETCH = 4,
    N_SAMPLES = 16,
    MIN_COMMON_SAMPLES = 9,
    MIN_SAMPLED_ROWS = 64,
    PAIR_BITS = 4, /* two codes this narrow make one byte */
    ROWS_PER_PAIR_CELL = 6,
};

static inline void add_row(qw_word_cells to, uint32_t codes, qw_sum_vector sum) {
    to.columns[0][codes & 0xFF] += sum;
    to.columns[1][codes >> 8 & 0xFF] += sum;
    to.columns[2][codes >> 16 & 0xFF] += sum;
    to.columns[3][codes >> 24] += sum;
}

/* Adding leaves the memory idle, so the next block's rows are fetched meanwhile. */
static inline void fetch_next(qw_next_rows *next) {
    if (next->rows == next->end) return;
    const int32_t row = *next->rows++;
    __builtin_prefetch(next->codes + row * next->width, 0, 2);
    __builtin_prefetch(next->gradients + row, 0, 2);
}

static void add_all(qw_gathered_rows *block, const uint32_t *words, qw_word_cells to) {
    const int32_t n_rows = block->n_rows;
    qw_next_rows next = block->next;
    int32_t r = 0;
    for (; r + ROWS_PER_FETCH <= n_rows; r += ROWS_PER_FETCH) {
        fetch_next(&next);
#pragma GCC unroll 4
        for (int32_t i = 0; i < ROWS_PER_FETCH; i++) add_row(to, words[r + i], block->sums[r + i]);
    }
    for (; r < n_rows; r++) add_row(to, words[r], block->sums[r]);
    block->next = next;
}

/* Whether most rows seem to have the same four codes, by a majority vote of a few. */
static bool find_common(const uint32_t *words, int32_t n_rows, uint32_t *common) {
    if (n_rows < MIN_SAMPLED_ROWS) return false;
    const int64_t step = n_rows / N_SAMPLES;
    uint32_t leader = 0;
    for (int32_t i = 0, lead = 0; i < N_SAMPLES; i++) {
        leader ^= (leader ^ words[i * step]) & -(uint32_t)(lead == 0);
        lead += 2 * (words[i * step] == leader) - 1;
    }
    int32_t count = 0;
    for (int32_t i = 0; i < N_SAMPLES; i++) count += words[i * step] == leader;
    *common = leader;
    return count >= MIN_COMMON_SAMPLES;
}

/* Additions to one cell wait for each other, so the rows with the common codes go in as one. */
static void add_uncommon(qw_gathered_rows *block, const uint32_t *words, qw_word_cells to,
                         uint32_t common) {
    uint16_t others[QW_BLOCK_ROWS];
    size_t n_others = 0;
#pragma GCC unroll 4
    for (int32_t r = 0, n_rows = block->n_rows; r < n_rows; r++) {
        others[n_others] = (uint16_t)r;
        n_others += words[r] != common;
    }
    qw_next_rows next = block->next;
    qw_sum_vector rest = block->total;
    for (size_t i = 0; i < n_others; i++) {
        const qw_sum_vector sum = block->sums[others[i]];
        fetch_next(&next);
        add_row(to, words[others[i]], sum);
        rest -= sum;
    }
    add_row(to, common, rest);
    block->next = next;
}

/* Columns of few codes are summed two at a time, in a table with a cell for each pair of codes. */
static void add_pairs(qw_gathered_rows *block, const uint32_t *words, qw_word_cells to,
                      uint32_t n_codes) {
    qw_sum_vector low[QW_MAX_CODES];
    qw_sum_vector high[QW_MAX_CODES];
    for (uint32_t code = 0; code < n_codes; code++) {
        memset(low + (code << PAIR_BITS), 0, n_codes * sizeof *low);
        memset(high + (code << PAIR_BITS), 0, n_codes * sizeof *high);
    }
    qw_next_rows next = block->next;
#pragma GCC unroll 4
    for (int32_t r = 0, n_rows = block->n_rows; r < n_rows; r++) {
        if (r % ROWS_PER_FETCH == 0) fetch_next(&next);
        const uint32_t pairs = words[r] | words[r] >> PAIR_BITS;
        const qw_sum_vector sum = block->sums[r];
        low[pairs & 0xFF] += sum;
        high[pairs >> 16 & 0xFF] += sum;
    }
    block->next = next;
    for (uint32_t second = 0; second < n_codes; second++)
        for (uint32_t first = 0; first < n_codes; first++) {
            const uint32_t pair = second << PAIR_BITS | first;
            if (first < to.n_codes[0]) to.columns[0][first] += low[pair];
            if (second < to.n_codes[1]) to.columns[1][second] += low[pair];
            if (first < to.n_codes[2]) to.columns[2][first] += high[pair];
            if (second < to.n_codes[3]) to.columns[3][second] += high[pair];
        }
}

void qw_cpu_add_word(qw_gathered_rows *block, int32_t word, const qw_word_cells *to) {
    const uint32_t *words = block->words[word];
    uint32_t n_codes = 0;
    for (int32_t i = 0; i < QW_WORD_COLUMNS; i++) n_codes = QW_MAX(n_codes, to->n_codes[i]);
    uint32_t common = 0;
    if (find_common(words, block->n_rows, &common))
        add_uncommon(block, words, *to, common);
    else if (n_codes <= 1U << PAIR_BITS &&
             (uint32_t)block->n_rows >= ROWS_PER_PAIR_CELL * n_codes * n_codes)
        add_pairs(block, words, *to, n_codes);
    else
        add_all(block, words, *to);
}

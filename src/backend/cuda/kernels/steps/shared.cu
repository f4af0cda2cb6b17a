#include "backend/cuda/kernels/step.cuh"

#include "steps/shared.h"

/* Adds a run of cells to the tables of their outputs.
 * Mapping: block = consecutive cells, so of one output after another; thread = row.
 * Traffic: 8 B a cell, coalesced. The rows' groups come from the L2 cache.
 * Shared:  the present output's table, in as many copies as fit, up to one for each lane. Copies
 * lie an odd number of words apart, so lanes that add to one counter meet in no bank. Order:
 * integer sums, so scheduling cannot change the result. */
QW_INLINE void tally_outputs(const qw_output_tally_args *args, int64_t first, int64_t end,
                             int64_t *counters, uint32_t *halves, bool is_survey) {
    const int32_t n_near = QW_MIN(args->n_counters, QW_NEAR_COUNTERS - 1);
    const int32_t stride = n_near | 1;
    const int32_t n_copies = QW_MIN(QW_NEAR_COUNTERS / stride, QW_WARP);
    const int32_t n_words = n_copies * stride;
    uint32_t *low = halves + qw_lane() % n_copies * stride;
    for (int64_t output = first / args->n_rows; output * args->n_rows < end; output++) {
        const qw_tally tally = {counters + output * args->n_counters, low, low + n_words, n_near};
        const int64_t start = output * args->n_rows;
        const int64_t end_row = QW_MIN(end - start, args->n_rows);
        QW_EACH_COUNTER(2 * n_words) halves[counter] = 0;
        qw_sync_block();
        for (int64_t row = QW_MAX(first - start, 0) + threadIdx.x; row < end_row; row += blockDim.x)
            if (is_survey)
                qw_survey_cell(args, output, row, tally);
            else
                qw_sum_cell(args, output, row, tally);
        qw_sync_block();
        QW_EACH_COUNTER(n_near) {
            uint64_t total = 0;
            for (int32_t at = counter; at < n_words; at += stride)
                total += (uint64_t)halves[n_words + at] << 32 | halves[at];
            if (total) qw_atomic_add(tally.counters + counter, (int64_t)total);
        }
        qw_sync_block();
    }
}

QW_INLINE void qw_survey_outputs_block(const qw_output_tally_args *args, int64_t first, int64_t end,
                                       int64_t *counters) {
    QW_SHARED_ARRAY(uint32_t, halves, 2 * QW_NEAR_COUNTERS);
    tally_outputs(args, first, end, counters, halves, true);
}

QW_INLINE void qw_sum_outputs_block(const qw_output_tally_args *args, int64_t first, int64_t end,
                                    int64_t *counters) {
    QW_SHARED_ARRAY(uint32_t, halves, 2 * QW_NEAR_COUNTERS);
    tally_outputs(args, first, end, counters, halves, false);
}

QW_SHARED_STEPS(QW_STEP_KERNEL)

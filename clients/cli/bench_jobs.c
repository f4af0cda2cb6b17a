#include "bench_jobs.h"

#include <math.h>
#include <stdlib.h>

const bench_job bench_jobs[N_BENCH_JOBS] = {
    {"regression", "objective=regression num_leaves=63", 0, 0, false},
    {"binary",
     "objective=binary categorical_feature=3,4 bagging_fraction=0.8 bagging_freq=1 "
     "feature_fraction=0.8",
     2, 0, true},
    {"multiclass", "objective=multiclass num_class=3 num_leaves=15", 3, 0, false},
    {"ranking", "objective=lambdarank", 5, 20, false},
};

/* From 0 to 4095. Values are made of these by whole-number arithmetic, which no compiler rounds. */
static int32_t draw(uint64_t *state) {
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (int32_t)(*state >> 52);
}

static void *take_memory(int64_t count, size_t size_bytes) {
    void *memory = calloc((size_t)count + 1, size_bytes);
    if (!memory) fail(EXIT_FAILURE, "Out of memory");
    return memory;
}

/* Returns the row's signal, from 0 up to 5 times 4096. */
static int32_t draw_row(const bench_job *kind, uint64_t *state, float *row) {
    int32_t x[BENCH_COLUMNS];
    for (int32_t i = 0; i < BENCH_COLUMNS; i++) row[i] = (float)(x[i] = draw(state));
    const int32_t level = x[3] / 41;
    if (kind->is_messy) {
        row[3] = (float)level;
        row[4] = (float)(x[4] % 4);
        if (x[0] % 10 == 0) row[0] = NAN;
        for (int32_t i = BENCH_COLUMNS - 5; i < BENCH_COLUMNS; i++)
            if (x[i] % 32) row[i] = 0;
    }
    return x[0] + (x[1] > x[2] ? x[5] : x[6]) + level * level * 37 % 4096 +
           (x[7] + x[8] + x[9] + x[BENCH_COLUMNS - 1]) / 4 + draw(state);
}

bench_rows draw_bench_rows(const bench_job *kind, int64_t n_rows) {
    const int64_t n_queries = kind->query_rows ? n_rows / kind->query_rows : 0;
    float *values = take_memory(n_rows * BENCH_COLUMNS, sizeof *values);
    int32_t *labels = take_memory(n_rows, sizeof *labels);
    int32_t *sizes = take_memory(n_queries, sizeof *sizes);
    uint64_t state = 1;
    for (int64_t row = 0; row < n_rows; row++) {
        const int32_t signal = draw_row(kind, &state, values + row * BENCH_COLUMNS);
        labels[row] = kind->n_grades ? signal * kind->n_grades / (5 * 4096) : signal;
    }
    for (int64_t query = 0; query < n_queries; query++) sizes[query] = kind->query_rows;
    return (bench_rows){.table = {.n_rows = n_rows,
                                  .n_columns = BENCH_COLUMNS,
                                  .values = values,
                                  .dtype = QW_FLOAT32,
                                  .row_stride_bytes = BENCH_COLUMNS * sizeof *values,
                                  .column_stride_bytes = sizeof *values},
                        .labels = {.data = labels, .dtype = QW_INT32, .length = n_rows},
                        .query_sizes = {.data = sizes, .dtype = QW_INT32, .length = n_queries}};
}

void free_bench_rows(bench_rows *rows) {
    free((void *)rows->table.values);
    free((void *)rows->labels.data);
    free((void *)rows->query_sizes.data);
}

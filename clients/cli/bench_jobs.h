/* The built-in jobs of `quickwood bench`. Their rows are the same on every machine. */
#ifndef QW_CLI_BENCH_JOBS_H
#define QW_CLI_BENCH_JOBS_H

#include "cli.h"

enum { BENCH_COLUMNS = 20, N_BENCH_JOBS = 4 };

typedef struct bench_job {
    const char *name;
    const char *params;
    int32_t n_grades;   /* into which the signal is cut; 0 to keep it as it is */
    int32_t query_rows; /* 0 without queries */
    bool is_messy;      /* with categories, missing values and columns of mostly zeros */
} bench_job;

extern const bench_job bench_jobs[N_BENCH_JOBS];

typedef struct bench_rows {
    qw_table table;
    qw_array labels;
    qw_array query_sizes;
} bench_rows;

/* `n_rows` is a multiple of the job's query_rows. */
bench_rows draw_bench_rows(const bench_job *kind, int64_t n_rows);
void free_bench_rows(bench_rows *rows);

#endif

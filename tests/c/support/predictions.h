/* Awkward rows in each layout, and their predictions beside the reference's. */
#ifndef QW_TESTS_PREDICTIONS_H
#define QW_TESTS_PREDICTIONS_H

#include "forests.h"

#define CPU "device_type=cpu num_threads=1"
#define GPU "device_type=cuda"

typedef enum layout { FLOAT64, FLOAT32, BY_COLUMN, SPARSE, N_LAYOUTS } layout;

/* The same values as doubles, and as a table of some layout. */
typedef struct sample {
    int64_t n_rows;
    int32_t n_columns;
    double *rows;
    qw_table table;
} sample;

typedef struct result {
    double *values;
    int64_t width;
} result;

sample draw_sample(int64_t n_rows, int32_t n_columns, layout form, qw_lcg *lcg);
void free_sample(sample *data);

/* The values are the caller's. */
result predict(const qw_model *model, qw_predict_kind kind, const char *params,
               const qw_table *table, const qw_array *offsets);

/* Adds to what `out` holds. */
void plain_row(const qw_model *model, qw_predict_kind kind, const double *row, double *out);

/* Contributions must be within rounding of the reference, and all else equal to it. */
void check_kind(const qw_model *model, qw_predict_kind kind, const char *params,
                const sample *data);

#endif

#include "runs.h"

#include <math.h>

#include "check.h"
#include "math/random.h"

qw_dataset *noisy_rows(uint64_t seed, const char *params, const qw_dataset *reference) {
    float values[N_ROWS][N_COLUMNS];
    float labels[N_ROWS];
    uint64_t draw = 0;
    for (int row = 0; row < N_ROWS; row++) {
        for (int i = 0; i < N_COLUMNS; i++) values[row][i] = qw_random_uniform(seed, draw++);
        values[row][3] = (float)(int)(3 * values[row][3]); /* so that it can be categorical */
        labels[row] =
            values[row][0] + values[row][1] * values[row][2] + qw_random_uniform(seed, draw++) >
            1.25F;
    }
    const qw_table table = {.n_rows = N_ROWS,
                            .n_columns = N_COLUMNS,
                            .values = values,
                            .row_stride_bytes = sizeof values[0],
                            .column_stride_bytes = sizeof(float)};
    const qw_dataset_options options = {.params = params, .reference = reference};
    qw_dataset *dataset = NULL;
    CHECK_OK(qw_dataset_create(&table, 1, &options, &dataset, ERR));
    CHECK_OK(qw_dataset_set_field(dataset, QW_FIELD_LABEL,
                                  &(qw_array){.data = labels, .length = N_ROWS}, ERR));
    return dataset;
}

void give_times(qw_dataset *dataset, bool as_bounds) {
    float labels[2][N_ROWS];
    qw_array own;
    CHECK_OK(qw_dataset_field(dataset, QW_FIELD_LABEL, &own, ERR));
    for (int row = 0; row < N_ROWS; row++) {
        const float time = (float)(1 + row % 5) + 3 * (1 - ((const float *)own.data)[row]);
        labels[0][row] = row % 3 || as_bounds ? time : -time;
        labels[1][row] = row % 3 ? time : INFINITY;
    }
    const int32_t n_columns = as_bounds ? 2 : 1;
    const qw_array times = {.data = labels, .length = (int64_t)N_ROWS * n_columns};
    CHECK_OK(qw_dataset_set_labels(dataset, &times, n_columns, ERR));
}

char *final_text(qw_trainer *trainer) {
    qw_model *model = qw_trainer_model(trainer);
    qw_trainer_free(trainer);
    char *text = NULL;
    size_t size_bytes = 0;
    CHECK_OK(qw_model_to_text(model, QW_FORMAT_TEXT, (qw_rounds){0}, QW_IMPORTANCE_SPLIT, &text,
                              &size_bytes, ERR));
    qw_model_free(model);
    return text;
}

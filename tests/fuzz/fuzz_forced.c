/* Arbitrary bytes as the file of forced bins and as that of forced splits. Bins that come of it
 * must survive being saved, and trees must load again. */
#include <math.h>
#include <stdio.h>

#include "support.h"

#define PARAMS "device=cpu num_threads=1 min_data=1 min_data_in_bin=1 categorical_feature=2 "

enum { N_ROWS = 60, N_COLUMNS = 5 };

/* Signed, gappy, categorical, constant and mostly zero columns. NULL if they are refused. */
static qw_dataset *build(const char *params) {
    float values[N_ROWS][N_COLUMNS] = {0};
    float labels[N_ROWS];
    for (int row = 0; row < N_ROWS; row++) {
        values[row][0] = (float)(row - 20);
        values[row][1] = row % 7 ? (float)(row % 11) : NAN;
        values[row][2] = (float)(row % 4);
        values[row][4] = row % 9 ? 0 : (float)row;
        labels[row] = (float)(row * 13 % 17);
    }
    const qw_table table = {.n_rows = N_ROWS,
                            .n_columns = N_COLUMNS,
                            .values = values,
                            .row_stride_bytes = sizeof values[0],
                            .column_stride_bytes = sizeof(float)};
    const qw_dataset_options options = {.params = params};
    const qw_array label = {.data = labels, .length = N_ROWS};
    qw_dataset *dataset = NULL;
    if (qw_dataset_create(&table, 1, &options, &dataset, NULL) != QW_OK) return NULL;
    require(qw_dataset_set_field(dataset, QW_FIELD_LABEL, &label, NULL) == QW_OK);
    return dataset;
}

static void force_bins(int max_bin) {
    char params[256];
    (void)snprintf(params, sizeof params, PARAMS "max_bin=%d forcedbins_filename=%s", max_bin,
                   input_path());
    qw_dataset *dataset = build(params);
    if (!dataset) return;
    void *bytes = NULL;
    size_t size_bytes = 0;
    qw_dataset *loaded = NULL;
    require(qw_dataset_to_bytes(dataset, true, &bytes, &size_bytes, NULL) == QW_OK);
    require(qw_dataset_from_bytes(bytes, size_bytes, &loaded, NULL) == QW_OK);
    train_and_reload(dataset, params);
    qw_free(bytes);
    qw_dataset_free(loaded);
    qw_dataset_free(dataset);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    static qw_dataset *plain;
    char params[256];
    if (!plain) plain = build(PARAMS);
    require(plain);
    write_input(data, size_bytes);
    force_bins(size_bytes % 2 ? 255 : 2 + (int)(size_bytes / 2 % 8));
    (void)snprintf(params, sizeof params, PARAMS "num_leaves=5 forcedsplits_filename=%s",
                   input_path());
    train_and_reload(plain, params);
    return 0;
}

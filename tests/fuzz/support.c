#include "support.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static char folder[] = "/tmp/quickwood-fuzz-XXXXXX";

static void remove_inputs(void) {
    DIR *entries = opendir(folder);
    require(entries);
    for (const struct dirent *entry; (entry = readdir(entries));)
        (void)unlinkat(dirfd(entries), entry->d_name, 0);
    require(closedir(entries) == 0 && rmdir(folder) == 0);
}

const char *write_input(const char *name, const uint8_t *data, size_t size_bytes) {
    static char path[128];
    if (!path[0]) require(mkdtemp(folder) && atexit(remove_inputs) == 0);
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    (void)unlink(path);
    if (!data) return path;
    const int file = open(path, O_WRONLY | O_CREAT, 0600);
    require(file >= 0);
    require(write(file, data, size_bytes) == (ssize_t)size_bytes && close(file) == 0);
    return path;
}

qw_dataset *odd_rows(int32_t n_columns, const qw_dataset_options *options) {
    static const int32_t query_sizes[] = {N_ODD_ROWS - 9, 9};
    float values[N_ODD_ROWS][MOST_ODD_COLUMNS] = {0};
    float labels[N_ODD_ROWS];
    for (int row = 0; row < N_ODD_ROWS; row++) {
        values[row][0] = (float)(row - 20);
        values[row][1] = row % 7 ? (float)(row % 11) : NAN;
        values[row][2] = (float)(row % 4);
        values[row][4] = row % 9 ? 0 : (float)row;
        labels[row] = row * 13 % 17 > 7;
    }
    const qw_table table = {.n_rows = N_ODD_ROWS,
                            .n_columns = n_columns,
                            .values = values,
                            .row_stride_bytes = sizeof values[0],
                            .column_stride_bytes = sizeof(float)};
    const qw_array label = {.data = labels, .length = N_ODD_ROWS};
    const qw_array group = {.data = query_sizes, .dtype = QW_INT32, .length = 2};
    qw_dataset *dataset = NULL;
    if (qw_dataset_create(&table, 1, options, &dataset, NULL) != QW_OK) return NULL;
    require(qw_dataset_set_field(dataset, QW_FIELD_LABEL, &label, NULL) == QW_OK);
    require(qw_dataset_set_field(dataset, QW_FIELD_GROUP, &group, NULL) == QW_OK);
    return dataset;
}

char *text_of(const qw_model *model, qw_model_format format) {
    char *text = NULL;
    size_t size_bytes = 0;
    require(qw_model_to_text(model, format, (qw_rounds){0}, QW_IMPORTANCE_SPLIT, &text, &size_bytes,
                             NULL) == QW_OK);
    require(strlen(text) == size_bytes);
    return text;
}

static void evaluate(qw_trainer *trainer) {
    double *values = calloc((size_t)qw_trainer_n_metrics(trainer) + 1, sizeof *values);
    require(values);
    require(qw_trainer_evaluate(trainer, 0, values, NULL) != QW_ERROR_MEMORY);
    free(values);
}

void train_and_reload(qw_dataset *dataset, const char *params, const qw_model *base) {
    static const double zeros[N_ODD_ROWS * MOST_ODD_CLASSES];
    const int32_t n_classes = base ? qw_model_describe(base).n_trees_per_round : 0;
    const qw_array scores = {zeros, QW_FLOAT64, (int64_t)N_ODD_ROWS * n_classes, {0}};
    qw_trainer *trainer = NULL;
    qw_status status = qw_trainer_create(dataset, params, base, NULL, &trainer, NULL);
    if (status != QW_OK && base)
        status = qw_trainer_create(dataset, params, base, &scores, &trainer, NULL);
    if (status != QW_OK) return;
    for (int round = 0; round < 2 && qw_trainer_update(trainer, NULL, NULL) == QW_OK; round++)
        evaluate(trainer);
    qw_model *model = qw_trainer_model(trainer);
    qw_model *loaded = NULL;
    char *text = text_of(model, QW_FORMAT_TEXT);
    require(qw_model_from_text(text, strlen(text), &loaded, NULL) == QW_OK);
    qw_free(text);
    qw_model_free(loaded);
    qw_model_free(model);
    qw_trainer_free(trainer);
}

/* Loads arbitrary bytes as a model. One that loads must be safe to predict with, explain, write,
 * edit and train on, and its text must load again and give the same text. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "support.h"

enum { N_ROWS = 9, MAX_WIDTH = 1 << 14 };

static const qw_rounds ALL = {0, 0};

static void check_json(char *text) {
    qw_json *root = NULL;
    qw_error err = {""};
    require(qw_json_parse(text, strlen(text), &root, &err) == QW_OK || strstr(err.message, "nest"));
    qw_json_free(root);
    qw_free(text);
}

static void write_all(const qw_model *model) {
    char *params = NULL;
    require(qw_model_params(model, &params, NULL) == QW_OK);
    check_json(params);
    check_json(text_of(model, QW_FORMAT_JSON));
    qw_free(text_of(model, QW_FORMAT_C));

    char *text = text_of(model, QW_FORMAT_TEXT);
    qw_model *again = NULL;
    require(qw_model_from_text(text, strlen(text), &again, NULL) == QW_OK);
    char *second = text_of(again, QW_FORMAT_TEXT);
    require(strcmp(text, second) == 0);
    qw_free(text);
    qw_free(second);
    qw_model_free(again);
}

/* Each way of going on reads another part of what the file says about its training. */
static void train_on(const qw_model *model, size_t choice) {
    static const char *const WAYS[] = {
        "bagging_freq=2 bagging_fraction=0.7 feature_fraction=0.7 extra_trees=true",
        "boosting=dart skip_drop=0 drop_rate=0.9", "boosting=rf feature_fraction=0.7",
        "linear_tree=true cegb_penalty_split=0.001"};
    const qw_model_info info = qw_model_describe(model);
    if (info.n_features > MOST_ODD_COLUMNS || info.n_classes > MOST_ODD_CLASSES) return;
    char params[256];
    (void)snprintf(params, sizeof params,
                   "device=cpu num_threads=1 num_leaves=3 objective=%s num_class=%d %s",
                   info.n_classes > 1 ? "multiclass" : "regression", info.n_classes,
                   WAYS[choice % (sizeof WAYS / sizeof *WAYS)]);
    qw_dataset *rows = odd_rows(info.n_features, &(qw_dataset_options){params, .base = model});
    if (rows) train_and_reload(rows, params, model);
    qw_dataset_free(rows);
}

static void edit(qw_model *model) {
    qw_model *part = NULL;
    require(qw_model_copy(model, (qw_rounds){1, 1}, &part, NULL) == QW_OK);
    require(qw_model_merge(model, part, NULL) == QW_OK);
    require(qw_model_shuffle(model, ALL, NULL) == QW_OK);
    qw_model_free(part);
}

/* Every column holds the same few values. In a frame, the first has levels. */
static void predict(const qw_model *model, qw_predict_kind kind) {
    static const double VALUES[N_ROWS] = {0, 1, NAN, -1, 3, 33, 1e9, INFINITY, -INFINITY};
    static const int8_t CODES[N_ROWS] = {0, 1, -1};
    static const char *const WORDS[] = {"x", "1"};
    static const qw_levels LEVELS = {WORDS, 2, QW_LEVEL_TEXT, false};
    static double out[N_ROWS * MAX_WIDTH];
    const qw_column column = {
        .data = CODES, .dtype = QW_INT8, .stride_bytes = 1, .levels = &LEVELS};
    const qw_table frame = {QW_TABLE_COLUMNS, N_ROWS, 1, .columns = &column};
    qw_table table = {QW_TABLE_DENSE,
                      N_ROWS,
                      qw_model_describe(model).n_features,
                      .values = VALUES,
                      .dtype = QW_FLOAT64,
                      .row_stride_bytes = sizeof(double)};
    qw_predictor *predictor = NULL;
    if (kind == QW_PREDICT_INTERACTION && table.n_columns > MAX_WIDTH) return;
    require(qw_predictor_create(model, kind, ALL,
                                "device=cpu num_threads=1 predict_disable_shape_check=true",
                                &predictor, NULL) == QW_OK);
    const int64_t width = qw_predictor_width(predictor);
    if (kind == QW_PREDICT_INTERVENTIONAL && width <= MAX_WIDTH)
        require(qw_predictor_add_background(predictor, &table, NULL) != QW_ERROR_MEMORY);
    for (; table.n_rows > 0 && width <= MAX_WIDTH; table.n_rows -= N_ROWS - 1) {
        const qw_status status =
            qw_predictor_run(predictor, &table, NULL, out, table.n_rows * width, NULL);
        require(status == QW_OK ||
                (status == QW_ERROR_ARGUMENT && kind >= QW_PREDICT_CONTRIBUTION));
    }
    table.n_rows = 1;
    table.values = &(double){0.3}; /* which a categorical feature refuses */
    if (width <= MAX_WIDTH)
        require(qw_predictor_run(predictor, &table, NULL, out, width, NULL) != QW_ERROR_MEMORY);
    if (width <= MAX_WIDTH)
        require(qw_predictor_run(predictor, &frame, NULL, out, N_ROWS * width, NULL) !=
                QW_ERROR_MEMORY);
    qw_predictor_free(predictor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    qw_model *model = NULL;
    qw_error err = {""};
    const qw_status status = qw_model_from_text((const char *)data, size_bytes, &model, &err);
    if (status != QW_OK) {
        require(status == QW_ERROR_FORMAT && !model && err.message[0]);
        return 0;
    }
    write_all(model);
    for (int kind = QW_PREDICT_VALUE; kind <= QW_PREDICT_INTERVENTIONAL; kind++)
        predict(model, (qw_predict_kind)kind);
    train_on(model, size_bytes);
    edit(model);
    qw_model_free(model);
    return 0;
}

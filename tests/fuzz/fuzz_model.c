/* Loads arbitrary bytes as a model. One that loads must be safe to predict with, explain and write,
 * and its text must load again and give the same text. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "quickwood.h"
#include "support.h"

enum { N_ROWS = 9, MAX_WIDTH = 1 << 14 };

static const qw_rounds ALL = {0, 0};

static char *text_of(const qw_model *model, qw_model_format format, size_t *size_bytes) {
    char *text = NULL;
    require(qw_model_to_text(model, format, ALL, QW_IMPORTANCE_SPLIT, &text, size_bytes, NULL) ==
            QW_OK);
    return text;
}

static void write_all(const qw_model *model) {
    size_t size_bytes = 0;
    qw_free(text_of(model, QW_FORMAT_JSON, &size_bytes));
    qw_free(text_of(model, QW_FORMAT_C, &size_bytes));
    char *params = NULL;
    require(qw_model_params(model, &params, NULL) == QW_OK);
    qw_free(params);

    char *text = text_of(model, QW_FORMAT_TEXT, &size_bytes);
    qw_model *again = NULL;
    require(qw_model_from_text(text, size_bytes, &again, NULL) == QW_OK);
    char *second = text_of(again, QW_FORMAT_TEXT, &size_bytes);
    require(strcmp(text, second) == 0);
    qw_free(text);
    qw_free(second);
    qw_model_free(again);
}

/* Every column holds the same few values. In a frame, the first has levels. */
static void predict(const qw_model *model, qw_predict_kind kind) {
    static const double VALUES[N_ROWS] = {0, 1, NAN, -1, 0.3, 33, 1e9, INFINITY, -INFINITY};
    static const int8_t CODES[N_ROWS] = {0, 1, -1};
    static const char *const WORDS[] = {"x", "1"};
    static const qw_levels LEVELS = {WORDS, 2, QW_LEVEL_TEXT, false};
    static double out[N_ROWS * MAX_WIDTH];
    const qw_column column = {CODES, QW_INT8, 1, NULL, &LEVELS};
    const qw_table frame = {QW_TABLE_COLUMNS, N_ROWS, 1, .columns = &column};
    qw_table table = {QW_TABLE_DENSE,
                      N_ROWS,
                      qw_model_describe(model).n_features,
                      .values = VALUES,
                      .dtype = QW_FLOAT64,
                      .row_stride_bytes = sizeof(double)};
    qw_predictor *predictor = NULL;
    require(qw_predictor_create(model, kind, ALL,
                                "device=cpu num_threads=1 predict_disable_shape_check=true",
                                &predictor, NULL) == QW_OK);
    const int64_t width = qw_predictor_width(predictor);
    for (; table.n_rows > 0 && width <= MAX_WIDTH; table.n_rows -= N_ROWS - 1) {
        const qw_status status =
            qw_predictor_run(predictor, &table, NULL, out, table.n_rows * width, NULL);
        require(status == QW_OK ||
                (status == QW_ERROR_ARGUMENT && kind == QW_PREDICT_CONTRIBUTION));
    }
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
    for (int kind = QW_PREDICT_VALUE; kind <= QW_PREDICT_CONTRIBUTION; kind++)
        predict(model, (qw_predict_kind)kind);
    qw_model_free(model);
    return 0;
}

/* Any allocation may fail while a model is read, edited, written or applied. */
#include "base/memory.h"
#include "check.h"
#include "faults.h"
#include "predictions.h"

static const char *const WORDS[] = {"x", "y"};
static const qw_levels LEVELS = {WORDS, 2, QW_LEVEL_TEXT, false};

static qw_status write_each_format(const qw_model *model) {
    for (qw_model_format format = 0; format <= QW_FORMAT_C; format++) {
        char *text = NULL;
        size_t size_bytes = 0;
        QW_CHECK(qw_model_to_text(model, format, QW_ALL_ROUNDS, QW_IMPORTANCE_GAIN, &text,
                                  &size_bytes, ERR));
        qw_free(text);
    }
    return QW_OK;
}

static qw_status apply(const qw_model *model, qw_predict_kind kind, const char *params) {
    static const int8_t CODES[8] = {0, 1, -1, 1};
    const qw_column columns[] = {
        {.data = CODES, .dtype = QW_INT8, .stride_bytes = 1, .levels = &LEVELS},
        {.data = CODES, .dtype = QW_INT8, .stride_bytes = 1}};
    const qw_table frame = {QW_TABLE_COLUMNS, 8, 2, .columns = columns};
    qw_status status = QW_OK;
    qw_predictor *predictor = NULL;
    qw_sparse_result sparse = {0};
    double out[8 * 2 * 3 * 3];
    QW_TRY(qw_predictor_create(model, kind, QW_ALL_ROUNDS, params, &predictor, ERR));
    if (kind == QW_PREDICT_INTERVENTIONAL)
        QW_TRY(qw_predictor_add_background(predictor, &frame, ERR));
    status = kind == QW_PREDICT_CONTRIBUTION
                 ? qw_predictor_run_sparse(predictor, &frame, &sparse, ERR)
                 : qw_predictor_run(predictor, &frame, NULL, out, 8 * qw_predictor_width(predictor),
                                    ERR);
done:
    qw_free(sparse.offsets);
    qw_free(sparse.indices);
    qw_free(sparse.values);
    qw_predictor_free(predictor);
    return status;
}

static qw_status whole_job(const char *text) {
    qw_status status = QW_OK;
    qw_model *model = NULL;
    qw_model *copy = NULL;
    QW_TRY(qw_model_from_text(text, strlen(text), &model, ERR));
    QW_TRY(write_each_format(model));
    QW_TRY(qw_model_with_levels(model, "[[1]]", &copy, ERR));
    QW_TRY(qw_model_set_leaf_value(model, 0, 0, 1, ERR));
    QW_TRY(qw_model_merge(model, model, ERR));
    QW_TRY(apply(model, QW_PREDICT_VALUE, CPU));
    for (qw_predict_kind kind = QW_PREDICT_CONTRIBUTION; kind <= QW_PREDICT_INTERVENTIONAL; kind++)
        if (!qw_model_describe(model).is_linear) QW_TRY(apply(model, kind, CPU));
done:
    qw_model_free(copy);
    qw_model_free(model);
    return status;
}

static void fail_each_allocation(const char *text) {
    CHECK_OK(whole_job(text));
    const int64_t n_blocks = faults_live_blocks();
    int64_t n = 1;
    for (;; n++) {
        faults_arm(n);
        const qw_status status = whole_job(text);
        const bool has_failed = faults_arm(0) == 0;
        CHECK_THAT(faults_live_blocks() == n_blocks, "a leak after failing allocation %d", (int)n);
        if (!has_failed) break;
        CHECK_FAILS(status, QW_ERROR_MEMORY, "memory");
    }
    CHECK(n > 100);
}

TEST(every_allocation_may_fail) {
    for (int is_linear = 0; is_linear < 2; is_linear++) {
        qw_lcg lcg = {1};
        qw_model *model = forest_random((forest_shape){2, 2, 2, 6, true, is_linear, true}, &lcg);
        qw_schema *schema = model->columns->schema;
        char *text = NULL;
        CHECK_OK(qw_schema_set_names(schema, (const char *[]){"a b", "c"}, ERR));
        CHECK_OK(qw_schema_set_levels(schema, 0, &LEVELS, ERR));
        CHECK_OK(qw_model_set_record(model, "rate", QW_RECORD_START, (double[]){0.1}, 1, ERR));
        CHECK_OK(qw_model_to_text(model, QW_FORMAT_TEXT, QW_ALL_ROUNDS, QW_IMPORTANCE_SPLIT, &text,
                                  NULL, ERR));
        fail_each_allocation(text);
        *strstr(text, "quickwood=") = 'x'; /* as LightGBM would have saved it */
        fail_each_allocation(text);
        qw_free(text);
        qw_model_free(model);
    }
}

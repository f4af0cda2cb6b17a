/* Every path of prediction against the plain reference. */
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "check.h"
#include "predictions.h"

static void check_random_forests(const char *params, int32_t n_cases) {
    static const int64_t ROWS[] = {1, 5, 9, 33, 130, 600, 70};
    for (int32_t i = 0; i < n_cases; i++) {
        qw_lcg lcg = {(uint32_t)i};
        const forest_shape shape = {1 + i % 5,      i % 3 == 1 ? 3 : 1, i % 13, 30,
                                    i / 4 % 2 == 1, i / 8 % 3 == 2,     false};
        qw_model *model = forest_random(shape, &lcg);
        sample data = draw_sample(ROWS[i % 7], shape.n_columns, (layout)(i % N_LAYOUTS), &lcg);
        check_kind(model, QW_PREDICT_RAW, params, &data);
        check_kind(model, QW_PREDICT_VALUE, params, &data);
        check_kind(model, QW_PREDICT_LEAF, params, &data);
        if (!shape.is_linear && data.n_rows < 200)
            check_kind(model, QW_PREDICT_CONTRIBUTION, params, &data);
        free_sample(&data);
        qw_model_free(model);
    }
}

TEST(cpu_matches_the_reference) {
    check_random_forests(CPU, 168);
}

TEST(cpu_matches_the_reference_without_vector_code) {
    setenv("QUICKWOOD_SIMD", "0", 1);
    check_random_forests(CPU, 16);
    unsetenv("QUICKWOOD_SIMD");
}

TEST(gpu_matches_the_reference) {
    check_needs_gpu();
    check_random_forests(GPU, 72);
}

static void check_shape(forest_shape shape, int64_t n_rows, const char *params) {
    for (layout form = 0; form < N_LAYOUTS; form++) {
        qw_lcg lcg = {7};
        qw_model *model = forest_random(shape, &lcg);
        sample data = draw_sample(n_rows, shape.n_columns, form, &lcg);
        check_kind(model, QW_PREDICT_RAW, params, &data);
        free_sample(&data);
        qw_model_free(model);
    }
}

TEST(threads_share_the_rows) {
    check_shape((forest_shape){6, 2, 30, 40, true, false, false}, 4001, "num_threads=3 device=cpu");
}

TEST(keys_that_do_not_fit_in_shared_memory) {
    const forest_shape wide = {900, 1, 12, 400, true, true, false};
    check_shape(wide, 70, CPU);
    check_needs_gpu();
    check_shape(wide, 70, GPU);
}

TEST(many_columns_take_several_paths) {
    qw_lcg lcg = {3};
    qw_model *model = forest_random((forest_shape){11, 1, 2, 60, true, false, true}, &lcg);
    sample data = draw_sample(6, 11, FLOAT64, &lcg);
    check_kind(model, QW_PREDICT_CONTRIBUTION, CPU, &data);
    check_needs_gpu();
    check_kind(model, QW_PREDICT_CONTRIBUTION, GPU, &data);
    free_sample(&data);
    qw_model_free(model);
}

/* Far beyond the paths for which the quadrature is exact, and as deep as a stack would allow. */
TEST(contributions_of_a_very_deep_tree_add_up) {
    enum { N_COLUMNS = 500, N_ROWS = 4 };
    qw_lcg lcg = {5};
    qw_model *model =
        forest_random((forest_shape){N_COLUMNS, 1, 1, 60000, false, false, true}, &lcg);
    sample data = draw_sample(N_ROWS, N_COLUMNS, FLOAT64, &lcg);
    const result out = predict(model, QW_PREDICT_CONTRIBUTION, CPU, &data.table, NULL);
    for (int64_t row = 0; row < N_ROWS; row++) {
        double sum = 0;
        for (int64_t i = 0; i < out.width; i++) sum += out.values[row * out.width + i];
        CHECK_NEAR(sum, plain_output(model->trees[0], data.rows + row * N_COLUMNS), 1e-11);
    }
    qw_free(out.values);
    free_sample(&data);
    qw_model_free(model);
}

static void check_offsets(const char *params) {
    enum { N_ROWS = 50, K = 3, N_COLUMNS = 4 };
    qw_lcg lcg = {9};
    qw_model *model = forest_random((forest_shape){N_COLUMNS, K, 5, 9, true, false, false}, &lcg);
    sample data = draw_sample(N_ROWS, N_COLUMNS, FLOAT32, &lcg);
    float offsets[N_ROWS * K];
    for (int32_t i = 0; i < N_ROWS * K; i++) offsets[i] = qw_lcg_uniform(&lcg);
    const qw_array array = {.data = offsets, .dtype = QW_FLOAT32, .length = (int64_t)N_ROWS * K};
    const result raw = predict(model, QW_PREDICT_RAW, params, &data.table, &array);
    const result shap = predict(model, QW_PREDICT_CONTRIBUTION, params, &data.table, &array);
    for (int64_t row = 0; row < N_ROWS; row++) {
        double expected[K] = {offsets[row * K], offsets[row * K + 1], offsets[row * K + 2]};
        plain_row(model, QW_PREDICT_RAW, data.rows + row * N_COLUMNS, expected);
        CHECK_BYTES(raw.values + row * K, expected, sizeof expected);
        for (int32_t i = 0; i < shap.width; i++)
            expected[i / (N_COLUMNS + 1)] -= shap.values[row * shap.width + i];
        for (int32_t k = 0; k < K; k++) CHECK_NEAR(expected[k], 0, 1e-12);
    }
    qw_free(raw.values);
    qw_free(shap.values);
    free_sample(&data);
    qw_model_free(model);
}

TEST(scores_start_from_the_offsets) {
    check_offsets(CPU);
    check_needs_gpu();
    check_offsets(GPU);
}

TEST(bad_calls_are_refused_and_the_next_works) {
    qw_lcg lcg = {4};
    qw_model *model = forest_random((forest_shape){3, 1, 8, 5, false, true, false}, &lcg);
    sample data = draw_sample(2, 3, FLOAT64, &lcg);
    sample narrow = draw_sample(2, 2, FLOAT64, &lcg);
    qw_predictor *predictor = NULL;
    qw_sparse_result sparse;
    double out[16];
    const qw_array three = {.data = data.rows, .dtype = QW_FLOAT64, .length = 3};
    CHECK_FAILS(
        qw_predictor_create(model, (qw_predict_kind)6, QW_ALL_ROUNDS, NULL, &predictor, ERR),
        QW_ERROR_ARGUMENT, "kind of prediction");
    CHECK_FAILS(qw_predictor_create(model, QW_PREDICT_RAW, QW_ALL_ROUNDS,
                                    "pred_early_stop=true pred_early_stop_freq=0", &predictor, ERR),
                QW_ERROR_ARGUMENT, "pred_early_stop_freq");
    CHECK_OK(qw_predictor_create(model, QW_PREDICT_RAW, QW_ALL_ROUNDS, NULL, &predictor, ERR));
    CHECK_FAILS(
        qw_predictor_run(predictor, &narrow.table, NULL, out, 2, ERR), QW_ERROR_ARGUMENT,
        "The number of features in data (2) is not the same as it was in training data (3)");
    CHECK_FAILS(qw_predictor_run(predictor, &data.table, NULL, out, 3, ERR), QW_ERROR_ARGUMENT,
                "room for 3 values");
    CHECK_FAILS(qw_predictor_run(predictor, &data.table, NULL, NULL, 2, ERR), QW_ERROR_ARGUMENT,
                "output");
    CHECK_FAILS(qw_predictor_run(predictor, &data.table, &three, out, 2, ERR), QW_ERROR_ARGUMENT,
                "init_score has 3 values");
    CHECK_FAILS(qw_predictor_run_sparse(predictor, &data.table, &sparse, ERR), QW_ERROR_ARGUMENT,
                "Only contributions");
    CHECK_OK(qw_predictor_run(predictor, &data.table, NULL, out, 2, ERR));
    qw_predictor_free(predictor);
    CHECK_OK(
        qw_predictor_create(model, QW_PREDICT_CONTRIBUTION, QW_ALL_ROUNDS, NULL, &predictor, ERR));
    CHECK_FAILS(qw_predictor_run(predictor, &data.table, NULL, out, 8, ERR), QW_ERROR_ARGUMENT,
                "linear trees");
    qw_predictor_free(predictor);
    free_sample(&data);
    free_sample(&narrow);
    qw_model_free(model);
}

static bool stop_at_once(void *context, const char *stage, int64_t done, int64_t total) {
    (void)context, (void)done, (void)total;
    return strcmp(stage, "predicting") != 0;
}

TEST(a_long_call_can_be_cancelled) {
    qw_lcg lcg = {6};
    qw_model *model = forest_random((forest_shape){2, 1, 300, 300, false, false, false}, &lcg);
    sample data = draw_sample(100000, 2, FLOAT32, &lcg);
    qw_predictor *predictor = NULL;
    qw_sparse_result out;
    CHECK_OK(
        qw_predictor_create(model, QW_PREDICT_CONTRIBUTION, QW_ALL_ROUNDS, CPU, &predictor, ERR));
    qw_set_progress_callback(stop_at_once, NULL);
    const qw_status status = qw_predictor_run_sparse(predictor, &data.table, &out, ERR);
    qw_set_progress_callback(NULL, NULL);
    CHECK_FAILS(status, QW_ERROR_CANCELLED, "predicting");
    CHECK(!out.offsets && !out.values);
    qw_predictor_free(predictor);
    free_sample(&data);
    qw_model_free(model);
}

enum { N_READERS = 3, N_ROUNDS = 60, N_READS = 400 };

typedef struct reader {
    const qw_predictor *predictor;
    const qw_table *table;
    double seen[N_READS][2];
    bool failed;
} reader;

static void *read_often(void *context) {
    reader *self = context;
    for (int32_t i = 0; i < N_READS; i++)
        self->failed |=
            qw_predictor_run(self->predictor, self->table, NULL, self->seen[i], 2, NULL);
    return NULL;
}

TEST(readers_see_whole_rounds_while_trees_are_added) {
    const forest_shape shape = {3, 2, 0, 200, true, false, false};
    qw_lcg lcg = {8};
    qw_model *model = forest_random(shape, &lcg);
    sample data = draw_sample(1, 3, FLOAT64, &lcg);
    qw_predictor *predictor = NULL;
    CHECK_OK(qw_predictor_create(model, QW_PREDICT_RAW, QW_ALL_ROUNDS, NULL, &predictor, ERR));
    static reader readers[N_READERS];
    pthread_t threads[N_READERS];
    double sums[N_ROUNDS + 1][2] = {0};
    for (int32_t i = 0; i < N_READERS; i++) {
        readers[i] = (reader){.predictor = predictor, .table = &data.table};
        CHECK(pthread_create(&threads[i], NULL, read_often, &readers[i]) == 0);
    }
    for (int32_t round = 1; round <= N_ROUNDS; round++) {
        forest_add_round(model, shape, &lcg);
        plain_row(model, QW_PREDICT_RAW, data.rows, sums[round]);
    }
    for (int32_t i = 0; i < N_READERS; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    for (const reader *each = readers; each < readers + N_READERS; each++) {
        CHECK(!each->failed);
        for (int32_t i = 0, round = 0; i < N_READS; i++) {
            const double *seen = each->seen[i];
            while (round <= N_ROUNDS && (seen[0] != sums[round][0] || seen[1] != sums[round][1]))
                round++;
            CHECK(round <= N_ROUNDS);
        }
    }
    double last[2];
    CHECK_OK(qw_predictor_run(predictor, &data.table, NULL, last, 2, ERR));
    CHECK_BYTES(last, sums[N_ROUNDS], sizeof last);
    qw_model_free(model);
    qw_predictor_free(predictor);
    free_sample(&data);
}

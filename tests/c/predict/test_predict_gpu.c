/* What only a GPU has: rows in its memory, limits, and a driver that can fail. */
#include "base/memory.h"
#include "check.h"
#include "emulated.h"
#include "predictions.h"

static const qw_place HOST = {0};
static const qw_place CARD = {.on_gpu = true};

static void *on_card(const void *host, int64_t size_bytes) {
    void *copy = NULL;
    if (!host) return NULL;
    CHECK_OK(qw_gpu_allocate(0, (size_t)size_bytes, &copy, ERR));
    CHECK_OK(qw_gpu_copy(copy, &CARD, host, &HOST, (size_t)size_bytes, ERR));
    return copy;
}

static qw_table table_on_card(qw_table table) {
    const int64_t n_values = table.offsets ? table.n_values : table.n_rows * table.n_columns;
    table.place = CARD;
    table.values = on_card(table.values, n_values * (table.dtype == QW_FLOAT32 ? 4 : 8));
    table.offsets = on_card(table.offsets, (table.n_rows + 1) * 8);
    table.indices = on_card(table.indices, n_values * 4);
    return table;
}

/* `offsets` may be NULL, and `given` is the same on either side. */
static void check_on_card(const qw_model *model, qw_predict_kind kind, const sample *data,
                          const qw_array *offsets, const qw_array *given) {
    const result expected = predict(model, kind, CPU, &data->table, offsets);
    const int64_t length = data->n_rows * expected.width;
    const qw_table table = table_on_card(data->table);
    qw_predictor *predictor = NULL;
    double *found = NULL;
    CHECK_OK(QW_CALLOC(&found, length, ERR));
    double *out = on_card(found, length * 8);
    CHECK_OK(qw_predictor_create(model, kind, QW_ALL_ROUNDS, NULL, &predictor, ERR));
    CHECK_OK(qw_predictor_run(predictor, &table, given, out, length, ERR));
    CHECK_OK(qw_gpu_copy(found, &HOST, out, &CARD, (size_t)length * 8, ERR));
    for (int64_t i = 0; i < length; i++)
        CHECK_NEAR(found[i], expected.values[i], kind == QW_PREDICT_CONTRIBUTION ? 1e-12 : 0);

    if (kind == QW_PREDICT_CONTRIBUTION && !offsets) {
        qw_sparse_result sparse;
        const int64_t width = data->n_columns + 1;
        CHECK_OK(qw_predictor_run_sparse(predictor, &table, &sparse, ERR));
        for (int64_t line = 0; line < length / width; line++) {
            double *row =
                found + line % data->n_rows * expected.width + line / data->n_rows * width;
            for (int64_t i = sparse.offsets[line]; i < sparse.offsets[line + 1]; i++)
                row[sparse.indices[i]] -= sparse.values[i];
        }
        for (int64_t i = 0; i < length; i++) CHECK_NEAR(found[i], 0, 1e-12);
        qw_free(sparse.offsets);
        qw_free(sparse.indices);
        qw_free(sparse.values);
    }
    qw_predictor_free(predictor);
    const void *const blocks[] = {out, table.values, table.offsets, table.indices};
    for (size_t i = 0; i < QW_COUNT_OF(blocks); i++) qw_gpu_free(0, (void *)blocks[i]);
    qw_free(found);
    qw_free(expected.values);
}

TEST(rows_in_gpu_memory) {
    enum { N_ROWS = 150, K = 2, N_SCORES = N_ROWS * K };
    check_needs_gpu();
    qw_lcg lcg = {1};
    qw_model *model = forest_random((forest_shape){4, K, 5, 12, true, false, false}, &lcg);
    double scores[N_SCORES];
    for (int32_t i = 0; i < N_SCORES; i++) scores[i] = qw_lcg_uniform(&lcg);
    const qw_array offsets = {scores, QW_FLOAT64, N_SCORES, HOST};
    const qw_array moved = {on_card(scores, sizeof scores), QW_FLOAT64, N_SCORES, CARD};
    for (layout form = 0; form < N_LAYOUTS; form++) {
        sample data = draw_sample(N_ROWS, 4, form, &lcg);
        for (qw_predict_kind kind = 0; kind <= QW_PREDICT_CONTRIBUTION; kind++)
            check_on_card(model, kind, &data, NULL, NULL);
        check_on_card(model, QW_PREDICT_VALUE, &data, &offsets, &offsets);
        check_on_card(model, QW_PREDICT_CONTRIBUTION, &data, &offsets, &moved);
        free_sample(&data);
    }
    qw_gpu_free(0, (void *)moved.data);
    qw_model_free(model);
}

TEST(a_tree_too_large_for_narrow_nodes) {
    check_needs_gpu();
    qw_lcg lcg = {1};
    qw_model *model = forest_empty(1, 1);
    qw_tree *tree = NULL;
    enum { N_LEAVES = 1 << 17 };
    CHECK_OK(qw_tree_create((qw_tree_size){.n_leaves = N_LEAVES}, &tree, ERR));
    for (int32_t i = 0; i < N_LEAVES - 1; i++)
        for (int32_t child = 2 * i + 1; child <= 2 * i + 2; child++)
            tree->nodes[i].children[child - 2 * i - 1] =
                child < N_LEAVES - 1 ? child : ~(child - N_LEAVES + 1);
    CHECK_OK(qw_model_apply(
        model, &(qw_model_change){.added = (const qw_tree *const *)&tree, .n_added = 1}, ERR));
    sample data = draw_sample(40, 1, FLOAT32, &lcg);
    check_kind(model, QW_PREDICT_LEAF, GPU, &data);
    free_sample(&data);
    qw_tree_free(tree);
    qw_model_free(model);
}

TEST(a_small_card_takes_the_rows_in_batches) {
    check_needs_emulator();
    const int64_t memory_mb = emulated_get("memory_mb", -1);
    qw_lcg lcg = {2};
    qw_model *model = forest_random((forest_shape){3, 1, 200, 3, true, false, false}, &lcg);
    for (layout form = BY_COLUMN; form <= SPARSE; form++) {
        sample data = draw_sample(9000, 3, form, &lcg); /* 14 MB of leaf numbers */
        emulated_set("memory_mb", 12);
        check_kind(model, QW_PREDICT_LEAF, GPU, &data);
        emulated_set("memory_mb", memory_mb);
        free_sample(&data);
    }
    qw_model_free(model);
}

/* The call that follows a failure must be right, and nothing may stay on the card. */
static void fail_each_call(const qw_model *model, qw_predict_kind kind, const sample *data) {
    const result expected = predict(model, kind, GPU, &data->table, NULL);
    const int64_t length = data->n_rows * expected.width;
    const int64_t used_bytes = emulated_get("used_bytes", -1);
    double *out = NULL;
    int64_t n_failures = 0;
    CHECK_OK(QW_MALLOC(&out, length, ERR));
    for (int64_t call = 1, left = 0; left == 0; call++) {
        qw_predictor *predictor = NULL;
        CHECK_OK(qw_predictor_create(model, kind, QW_ALL_ROUNDS, GPU, &predictor, ERR));
        memset(out, 0, (size_t)length * sizeof *out);
        emulated_set("fail_call", call);
        const qw_status status = qw_predictor_run(predictor, &data->table, NULL, out, length, ERR);
        left = emulated_get("fail_call", -1);
        emulated_set("fail_call", 0);
        n_failures += status != QW_OK;
        if (status != QW_OK)
            CHECK_OK(qw_predictor_run(predictor, &data->table, NULL, out, length, ERR));
        for (int64_t i = 0; i < length; i++) CHECK_NEAR(out[i], expected.values[i], 1e-12);
        qw_predictor_free(predictor);
        CHECK_INT(emulated_get("used_bytes", -1), used_bytes);
    }
    CHECK(n_failures > 10);
    qw_free(out);
    qw_free(expected.values);
}

TEST(any_driver_call_may_fail) {
    check_needs_emulator();
    qw_lcg lcg = {3};
    qw_model *model = forest_random((forest_shape){3, 1, 2, 5, true, false, true}, &lcg);
    sample dense = draw_sample(5, 3, FLOAT32, &lcg);
    sample sparse = draw_sample(5, 3, SPARSE, &lcg);
    fail_each_call(model, QW_PREDICT_VALUE, &dense);
    fail_each_call(model, QW_PREDICT_CONTRIBUTION, &sparse);
    fail_each_call(model, QW_PREDICT_INTERACTION, &dense);
    free_sample(&dense);
    free_sample(&sparse);
    qw_model_free(model);
}

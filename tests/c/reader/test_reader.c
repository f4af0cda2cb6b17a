/* The reader on several threads and small chunks, where the sanitizers can see it. What it makes of
 * files as people save them is tested in tests/python/reader/test_data_files.py. */
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "check.h"
#include "reader/reader.h"

enum { N_ROWS = 900 };

#define PARAMS \
    "header=auto num_threads=4 device=cpu num_leaves=4 learning_rate=1 min_data_per_group=5"

static char path[] = "/tmp/quickwood-reader-XXXXXX";

static void remove_file(void) {
    (void)unlink(path);
}

/* The label is the row's number modulo 3, which its one feature gives away. */
static void write_rows(bool is_libsvm, const char *ending) {
    static const char *const words[] = {"\"a,\r\n\"\"1\"\"\"", " b ", "\"c\n\n0,d\""};
    static bool exists;
    qw_text text = {0};
    if (!exists) CHECK(close(mkstemp(path)) == 0 && atexit(remove_file) == 0);
    exists = true;
    qw_text_add(&text, is_libsvm ? "" : "y,word\r\n");
    for (int row = 0; row < N_ROWS; row++) {
        if (is_libsvm) {
            qw_text_format(&text, "%d %d:1 # 7:7\n", row % 3, row % 3);
        } else {
            qw_text_format(&text, "%d,%s\r\n", row % 3, words[row % 3]);
        }
    }
    qw_text_add(&text, ending);
    CHECK_OK(qw_file_write(path, text.data, text.size_bytes, ERR));
    CHECK(setenv("QUICKWOOD_CHUNK_BYTES", "23", 1) == 0);
    qw_text_free(&text);
}

static void check_is_learnt(const char *params) {
    qw_dataset *dataset;
    qw_trainer *trainer;
    qw_predictor *predictor;
    double *values;
    bool no_split;
    CHECK_OK(qw_dataset_read(path, &(qw_dataset_options){.params = params}, &dataset, ERR));
    CHECK_INT(qw_dataset_n_rows(dataset), N_ROWS);
    CHECK_OK(qw_trainer_create(dataset, params, NULL, NULL, &trainer, ERR));
    CHECK_OK(qw_trainer_update(trainer, &no_split, ERR));
    qw_model *model = qw_trainer_model(trainer);
    CHECK_OK(qw_predictor_create(model, QW_PREDICT_RAW, (qw_rounds){0}, params, &predictor, ERR));
    CHECK_OK(qw_predictor_run_source(predictor, dataset, path, params, &values, ERR));
    for (int row = 0; row < N_ROWS; row++) CHECK_NEAR(values[row], row % 3, 1e-9);
    qw_free(values);

    char *text;
    size_t size_bytes;
    CHECK_OK(qw_predictor_run_file(predictor, path, params, path, ERR));
    CHECK_OK(qw_file_read(path, &text, &size_bytes, ERR));
    char *at = text;
    for (int row = 0; row < N_ROWS; row++) CHECK_NEAR(strtod(at, &at), row % 3, 1e-9);
    CHECK_TEXT(at, "\n");
    qw_free(text);
    qw_predictor_free(predictor);
    qw_model_free(model);
    qw_trainer_free(trainer);
    qw_dataset_free(dataset);
}

static double first_score(qw_dataset *dataset, const qw_model *base) {
    qw_trainer *trainer;
    static double scores[N_ROWS];
    const int64_t n_rows = qw_dataset_n_rows(dataset);
    CHECK_OK(qw_trainer_create(dataset, PARAMS, base, NULL, &trainer, ERR));
    CHECK_OK(qw_trainer_scores(trainer, 0, true, scores, n_rows, NULL, ERR));
    qw_trainer_free(trainer);
    return scores[0];
}

TEST(kept_scores_serve_only_the_trees_that_gave_them) {
    qw_dataset *dataset;
    qw_dataset *subset;
    qw_trainer *trainer;
    bool flag;
    char *value;
    write_rows(true, "");
    CHECK_OK(qw_dataset_is_saved(path, &flag, ERR));
    CHECK(!flag);
    CHECK_OK(qw_dataset_read(path, &(qw_dataset_options){.params = PARAMS}, &dataset, ERR));
    CHECK_OK(qw_trainer_create(dataset, PARAMS, NULL, NULL, &trainer, ERR));
    CHECK_OK(qw_trainer_update(trainer, &flag, ERR));
    qw_model *model = qw_trainer_model(trainer);
    CHECK_OK(qw_model_param(model, "max_leaves", &value, ERR));
    CHECK_TEXT(value, "4");
    qw_free(value);

    /* Every row is passed off as one whose label is 2, which the bins would not say. */
    static const double row[] = {0, 0, 1};
    const qw_table table = {.n_rows = N_ROWS,
                            .n_columns = 3,
                            .values = row,
                            .dtype = QW_FLOAT64,
                            .column_stride_bytes = sizeof(double)};
    qw_raw_rows rows = {.params = PARAMS, .table = &table, .first_row = 1};
    CHECK_FAILS(qw_dataset_score(dataset, model, &rows, ERR), QW_ERROR_ARGUMENT, "in order");
    rows.first_row = 0;
    qw_table half = table;
    half.n_rows = 5;
    qw_trainer *refused = NULL;
    CHECK_OK(qw_dataset_score(dataset, model, &(qw_raw_rows){.table = &half}, ERR));
    CHECK_FAILS(qw_trainer_create(dataset, PARAMS, model, NULL, &refused, ERR), QW_ERROR_ARGUMENT,
                "only 5 of the Dataset's");
    CHECK_OK(qw_dataset_score(dataset, model, &rows, ERR));
    CHECK_OK(
        qw_dataset_subset(dataset, &(qw_array){(int32_t[]){0, 3}, QW_INT32, 2, {0}}, &subset, ERR));
    CHECK_NEAR(first_score(dataset, model), 2, 1e-9);
    CHECK_OK(qw_dataset_score(dataset, NULL, NULL, ERR));
    CHECK_NEAR(first_score(dataset, model), 0, 1e-9);
    const qw_raw_rows unscored = {.parent = dataset,
                                  .parent_rows = {(int32_t[]){0, 3}, QW_INT32, 2, {0}}};
    CHECK_OK(qw_dataset_score(subset, model, &unscored, ERR));
    CHECK_NEAR(first_score(subset, model), 2, 1e-9);
    qw_dataset *unfinished = NULL;
    CHECK_OK(qw_dataset_begin(4, 3, NULL, &unfinished, ERR));
    CHECK_FAILS(qw_dataset_score(subset, model, &(qw_raw_rows){.parent = unfinished}, ERR),
                QW_ERROR_ARGUMENT, "not finished");
    qw_dataset_free(unfinished);
    for (int32_t leaf = 0; leaf < 3; leaf++)
        CHECK_OK(qw_model_set_leaf_value(model, 0, leaf, 7, ERR));
    CHECK_NEAR(first_score(subset, model), 7, 1e-9);
    qw_model_free(model);
    qw_trainer_free(trainer);
    qw_dataset_free(subset);
    qw_dataset_free(dataset);
}

TEST(rows_keep_their_order) {
    for (int is_libsvm = 0; is_libsvm < 2; is_libsvm++) {
        write_rows(is_libsvm, "");
        check_is_learnt(PARAMS);
        write_rows(is_libsvm, "");
        check_is_learnt(PARAMS " bin_construct_sample_cnt=100");
    }
}

static qw_status read_rows(void) {
    qw_dataset *dataset;
    const qw_status status =
        qw_dataset_read(path, &(qw_dataset_options){.params = PARAMS}, &dataset, ERR);
    CHECK((status == QW_OK) == (dataset != NULL));
    qw_dataset_free(dataset);
    return status;
}

TEST(the_first_fault_is_the_one_reported) {
    write_rows(false, "x,a\ny,a,,,,,,,,,,,,,,,,,,,,\nz,a\n");
    CHECK_FAILS(read_rows(), QW_ERROR_FORMAT, "line 1802, column 1 (y): \"x\"");
}

TEST(an_index_far_beyond_the_size_of_its_file_is_refused) {
    write_rows(true, "1 2147483646:1\n");
    CHECK_FAILS(read_rows(), QW_ERROR_FORMAT, "index 2147483646");
}

TEST(an_index_that_memory_cannot_hold_is_refused) {
    static const char row[] = "1 2147483646:1\n";
    static char rows[200000 * (sizeof row - 1) + 1];
    if (qw_host_free_bytes() >> 39) check_skip("this machine has the memory");
    for (size_t i = 0; i + 1 < sizeof rows; i++) rows[i] = row[i % (sizeof row - 1)];
    write_rows(true, rows);
    CHECK_FAILS(read_rows(), QW_ERROR_MEMORY, "index 2147483646");
}

static bool refuse(void *context, const char *stage, int64_t done, int64_t total) {
    (void)context, (void)stage, (void)done, (void)total;
    return false;
}

TEST(reading_can_be_cancelled) {
    write_rows(false, "");
    qw_set_progress_callback(refuse, NULL);
    const qw_status status = read_rows();
    qw_set_progress_callback(NULL, NULL);
    CHECK_INT(status, QW_ERROR_CANCELLED);
}

TEST(cells_are_classified) {
    static const struct {
        const char *text;
        qw_meaning meaning;
    } cases[] = {
        {"1e3", QW_MEANS_NUMBER},          {"1 234", QW_MEANS_NUMBER},
        {"0.234", QW_MEANS_POINT},         {"1,234,567", QW_MEANS_POINT},
        {"1234,567", QW_MEANS_COMMA},      {"-1.234", QW_MEANS_ONE_POINT},
        {"12,345", QW_MEANS_ONE_COMMA},    {"1,23,4", QW_MEANS_WORD},
        {"$ 5", QW_MEANS_AMOUNT},          {"5-", QW_MEANS_AMOUNT},
        {"\xEF\xBC\x95", QW_MEANS_NUMBER}, {"5 5", QW_MEANS_WORD},
        {"2024-01-02", QW_MEANS_TIME},     {"0x10", QW_MEANS_WORD},
        {"NaN", QW_MEANS_MISSING},         {"Nancy", QW_MEANS_WORD},
        {"#REF!", QW_MEANS_FAULT},
    };
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++) {
        CHECK_THAT(qw_text_meaning(qw_span_of(cases[i].text)) == cases[i].meaning, "%s",
                   cases[i].text);
    }
}

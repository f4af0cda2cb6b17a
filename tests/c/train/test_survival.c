/* Labels of several columns, the baseline hazard and survival curves, through the public API. */
#include "check.h"
#include "runs.h"

#include <math.h>

#define SMALL "device_type=cpu num_threads=1 num_leaves=4 verbosity=-1 "
#define COX SMALL "objective=survival_cox"

enum { N_ROUNDS = 3, N_TIMES = 8 };

/* By steps, which find no baseline. */
static qw_trainer *train(qw_dataset *rows, const char *params) {
    qw_trainer *trainer = NULL;
    CHECK_OK(qw_trainer_create(rows, params, NULL, NULL, &trainer, ERR));
    double metric = 0;
    for (int32_t n_rounds = 0; n_rounds < N_ROUNDS;)
        CHECK_OK(qw_trainer_step(trainer, 0, &metric, &n_rounds, ERR));
    return trainer;
}

static qw_dataset *timed_rows(bool as_bounds) {
    qw_dataset *rows = noisy_rows(1, SMALL, NULL);
    give_times(rows, as_bounds);
    return rows;
}

/* Of one row. */
static void predict(const qw_model *model, const char *params, double *out, int64_t length) {
    static const float row[N_COLUMNS];
    const qw_table table = {.n_rows = 1, .n_columns = N_COLUMNS, .values = row};
    qw_predictor *predictor = NULL;
    CHECK_OK(qw_predictor_create(model, QW_PREDICT_VALUE, (qw_rounds){0}, params, &predictor, ERR));
    CHECK_INT(qw_predictor_width(predictor), length);
    CHECK_OK(qw_predictor_run(predictor, &table, NULL, out, length, ERR));
    qw_predictor_free(predictor);
}

static double breslow(const float *labels, const double *hazards, int time) {
    double sum = 0;
    for (int event = 0; event < N_ROWS; event++) {
        if (labels[event] <= 0 || labels[event] > (float)time) continue;
        double risk = 0;
        for (int row = 0; row < N_ROWS; row++)
            if (fabsf(labels[row]) >= labels[event]) risk += hazards[row];
        sum += 1 / risk;
    }
    return sum;
}

TEST(curves_come_from_breslows_baseline) {
    qw_dataset *rows = timed_rows(false);
    qw_trainer *trainer = train(rows, COX);
    qw_model *model = qw_trainer_model(trainer);
    qw_array labels;
    double hazards[N_ROWS];
    double *baseline = NULL;
    int64_t n_times = 0;
    CHECK_OK(qw_trainer_fit_baseline(trainer, 0, ERR));
    CHECK_OK(qw_model_baseline(model, (qw_rounds){0}, &baseline, &n_times, ERR));
    CHECK_OK(qw_dataset_field(rows, QW_FIELD_LABEL, &labels, ERR));
    CHECK_OK(qw_trainer_scores(trainer, 0, false, hazards, N_ROWS, NULL, ERR));
    CHECK_INT(n_times, N_TIMES);
    for (int i = 0; i < N_TIMES; i++) {
        CHECK(baseline[i] == i + 1);
        CHECK_NEAR(baseline[N_TIMES + i], breslow(labels.data, hazards, i + 1), 1e-12);
    }

    double hazard = 0;
    double curve[3];
    predict(model, SMALL, &hazard, 1);
    predict(model, SMALL "survival_times=0.5,2.5,99", curve, 3);
    CHECK(curve[0] == 1);
    CHECK_NEAR(curve[1], exp(-hazard * baseline[N_TIMES + 1]), 1e-12);
    CHECK_NEAR(curve[2], exp(-hazard * baseline[2 * N_TIMES - 1]), 1e-12);
    qw_free(baseline);
    qw_model_free(model);
    qw_trainer_free(trainer);
    qw_dataset_free(rows);
}

TEST(a_baseline_holds_only_for_its_rounds) {
    qw_dataset *rows = timed_rows(false);
    qw_trainer *trainer = train(rows, COX);
    qw_model *model = qw_trainer_model(trainer);
    double *baseline = NULL;
    int64_t n_times = 0;
    CHECK_FAILS(qw_model_baseline(model, (qw_rounds){0}, &baseline, &n_times, ERR),
                QW_ERROR_ARGUMENT, "has no baseline hazard");
    CHECK_OK(qw_trainer_fit_baseline(trainer, 2, ERR));
    CHECK_FAILS(qw_model_baseline(model, (qw_rounds){0}, &baseline, &n_times, ERR),
                QW_ERROR_ARGUMENT, "holds for the first 2 rounds");
    CHECK(!baseline && n_times == 0);
    CHECK_FAILS(qw_model_baseline(model, (qw_rounds){0, 2}, NULL, &n_times, ERR), QW_ERROR_ARGUMENT,
                "NULL");
    CHECK_FAILS(qw_trainer_fit_baseline(NULL, 0, ERR), QW_ERROR_ARGUMENT, "NULL");
    CHECK_OK(qw_model_baseline(model, (qw_rounds){0, 2}, &baseline, &n_times, ERR));
    qw_free(baseline);
    qw_model_free(model);
    qw_trainer_free(trainer);
    qw_dataset_free(rows);
}

TEST(failure_times_have_curves_without_a_baseline) {
    qw_dataset *rows = timed_rows(true);
    qw_trainer *trainer = train(rows, SMALL "objective=survival_aft");
    qw_model *model = qw_trainer_model(trainer);
    double *baseline = NULL;
    int64_t n_times = 0;
    CHECK_OK(qw_trainer_fit_baseline(trainer, 0, ERR));
    CHECK_FAILS(qw_model_baseline(model, (qw_rounds){0}, &baseline, &n_times, ERR),
                QW_ERROR_ARGUMENT, "this is of objective=survival_aft");
    double median = 0;
    double chance = 0;
    predict(model, SMALL, &median, 1);
    predict(model, SMALL "survival_times=4", &chance, 1);
    CHECK_NEAR(chance, erfc(log(4 / median) / sqrt(2)) / 2, 1e-12);
    qw_model_free(model);
    qw_trainer_free(trainer);
    qw_dataset_free(rows);
}

TEST(labels_that_do_not_fill_their_columns_leave_the_old_ones) {
    static const float values[2 * N_ROWS];
    const qw_array labels = {.data = values, .length = (int64_t)2 * N_ROWS};
    qw_dataset *rows = timed_rows(true);
    const int32_t wrong[] = {-1, 0, 1, 3, INT32_MAX};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        CHECK_FAILS(qw_dataset_set_labels(rows, &labels, wrong[i], ERR), QW_ERROR_ARGUMENT, "abel");
        CHECK_INT(qw_dataset_n_label_columns(rows), 2);
    }
    qw_trainer *trainer = NULL;
    CHECK_FAILS(qw_trainer_create(rows, COX, NULL, NULL, &trainer, ERR), QW_ERROR_ARGUMENT,
                "survival_cox takes one column");
    qw_dataset_free(rows);
}

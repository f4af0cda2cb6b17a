/* Whole runs through the public API: early stopping, cancelling, and calls that Python cannot make.
 */
#include "check.h"
#include "runs.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "backend/backend.h"
#include "math/portable.h"

enum { MOST_ROUNDS = 200, N_METRICS = 2 };

#define COMMON "device_type=cpu num_threads=1 min_data_in_leaf=5 "

/* A trainer with one validation set. It outlives the handles of its Datasets. */
static qw_trainer *start(const char *params) {
    qw_dataset *training = noisy_rows(1, params, NULL);
    qw_dataset *validation = noisy_rows(2, params, training);
    qw_trainer *trainer = NULL;
    CHECK_OK(qw_trainer_create(training, params, NULL, NULL, &trainer, ERR));
    CHECK_OK(qw_trainer_add_validation(trainer, validation, NULL, ERR));
    qw_dataset_free(training);
    qw_dataset_free(validation);
    return trainer;
}

static int32_t count_rounds(qw_trainer *trainer) {
    qw_model *model = qw_trainer_model(trainer);
    const int32_t n_rounds = qw_model_describe(model).n_rounds;
    qw_model_free(model);
    return n_rounds;
}

/* ---- Early stopping ------------------------------------------------------------------------- */

#define WATCHED COMMON "objective=binary metric=binary_logloss,auc num_iterations=200 "

typedef struct curves {
    double values[MOST_ROUNDS + 1][N_METRICS];
    int32_t n_rounds;
} curves;

static bool note_round(void *context, qw_trainer *trainer, int32_t round) {
    curves *seen = context;
    CHECK_INT(round, ++seen->n_rounds);
    CHECK_OK(qw_trainer_evaluate(trainer, 1, seen->values[round], ERR));
    return true;
}

/* The best round of one metric if it stops the run, and the round in which it does. */
static int32_t best_of(const curves *all, int metric, double min_delta, int32_t *last) {
    const double sign = metric == 0 ? -1 : 1;
    int32_t best = 1;
    for (*last = 1; *last - best < 5;) {
        CHECK(++*last <= MOST_ROUNDS);
        if (sign * (all->values[*last][metric] - all->values[best][metric]) > min_delta)
            best = *last;
    }
    return best;
}

static int32_t check_stop(const curves *all, const char *params, int n_watched, double min_delta) {
    int32_t expected = 0;
    int32_t stop = INT32_MAX;
    for (int metric = 0; metric < n_watched; metric++) {
        int32_t last = 0;
        const int32_t best = best_of(all, metric, min_delta, &last);
        if (last < stop) expected = best;
        stop = QW_MIN(stop, last);
    }
    qw_trainer *trainer = start(params);
    int32_t best_round = 0;
    double values[N_METRICS];
    CHECK_OK(qw_trainer_run(trainer, NULL, NULL, &best_round, ERR));
    CHECK_INT(best_round, expected);
    CHECK_INT(count_rounds(trainer), expected);
    CHECK_OK(qw_trainer_evaluate(trainer, 1, values, ERR));
    CHECK_BYTES(values, all->values[expected], sizeof values);
    qw_trainer_free(trainer);
    return best_round;
}

TEST(early_stopping_cuts_the_model_back_to_its_best_round) {
    static curves all;
    qw_trainer *trainer = start(WATCHED);
    int32_t best_round = -1;
    CHECK_OK(qw_trainer_run(trainer, note_round, &all, &best_round, ERR));
    CHECK_INT(best_round, 0);
    CHECK_INT(all.n_rounds, MOST_ROUNDS);
    qw_trainer_free(trainer);

#define STOPPING WATCHED "early_stopping_round=5 "
    const int32_t by_both = check_stop(&all, STOPPING, 2, 0);
    const int32_t by_first = check_stop(&all, STOPPING "first_metric_only=true", 1, 0);
    const int32_t by_much =
        check_stop(&all, STOPPING "first_metric_only=true early_stopping_min_delta=0.02", 1, 0.02);
    CHECK(by_both < by_first && by_much < by_first);
}

TEST(the_first_metric_decides_the_last_round) {
    for (int32_t is_last = 0; is_last < 2; is_last++) {
        qw_watched_metric metrics[] = {{.value = NAN, .can_stop = true},
                                       {.value = 2, .can_stop = true},
                                       {.value = 2, .can_stop = true, .higher_is_better = true}};
        CHECK_INT(qw_watch_metrics(metrics, 3, 1, 1, false), -1);
        metrics[1].value = metrics[2].value = 1;
        CHECK_INT(qw_watch_metrics(metrics, 3, 2, 1, is_last), is_last ? 1 : 2);
        CHECK(metrics[0].best_round == 0 && metrics[1].best_round == 2 &&
              metrics[2].best_round == 1);
    }
}

TEST(a_run_whose_patience_ends_in_its_last_round_keeps_the_first_metrics_best) {
    qw_trainer *trainer = start(STOPPING);
    int32_t by_both = 0;
    CHECK_OK(qw_trainer_run(trainer, NULL, NULL, &by_both, ERR));
    qw_trainer_free(trainer);
    int32_t n_kept[2];
    for (int only_first = 0; only_first < 2; only_first++) {
        char params[512];
        (void)snprintf(params, sizeof params, "num_iterations=%d first_metric_only=%d " STOPPING,
                       by_both + 5, only_first);
        trainer = start(params);
        CHECK_OK(qw_trainer_run(trainer, NULL, NULL, NULL, ERR));
        n_kept[only_first] = count_rounds(trainer);
        qw_trainer_free(trainer);
    }
    CHECK(n_kept[0] == n_kept[1] && n_kept[0] > by_both && n_kept[0] <= by_both + 5);
}

static qw_status continue_run(qw_trainer *first, const char *params, qw_trainer **out,
                              qw_error *err) {
    qw_dataset *training = noisy_rows(1, COMMON, NULL);
    qw_dataset *validation = noisy_rows(2, COMMON, training);
    qw_model *base = qw_trainer_model(first);
    const qw_status status = qw_trainer_create(training, params, base, NULL, out, err);
    if (status == QW_OK) CHECK_OK(qw_trainer_add_validation(*out, validation, NULL, ERR));
    qw_model_free(base);
    qw_dataset_free(training);
    qw_dataset_free(validation);
    return status;
}

TEST(a_continued_run_keeps_its_objective_and_has_to_beat_its_base) {
    qw_trainer *first = start(COMMON "objective=binary early_stopping_round=5");
    int32_t best = 0;
    CHECK_OK(qw_trainer_run(first, NULL, NULL, &best, ERR));
    const char *const runs[] = {COMMON "eta=3 early_stopping_round=3",
                                COMMON "eta=3 early_stopping_round=9 num_iterations=2"};
    qw_trainer *second = NULL;
    for (int i = 0; i < 2; i++) {
        int32_t still_best = 0;
        CHECK_OK(continue_run(first, runs[i], &second, ERR));
        CHECK(strcmp(qw_trainer_metric(second, 0).name, "binary_logloss") == 0);
        CHECK_OK(qw_trainer_run(second, NULL, NULL, &still_best, ERR));
        CHECK_INT(still_best, best);
        CHECK_INT(count_rounds(second), best);
        qw_trainer_free(second);
    }
    CHECK_INT(continue_run(first, COMMON "objective=l2", &second, NULL), QW_ERROR_ARGUMENT);
    qw_trainer_free(first);
}

TEST(a_step_trains_and_evaluates) {
    qw_trainer *trainer = start(WATCHED);
    double both[2][N_METRICS];
    double values[N_METRICS];
    int32_t n_rounds = 0;
    CHECK_OK(qw_trainer_step(trainer, 0, (double *)both, &n_rounds, ERR));
    CHECK_INT(n_rounds, 1);
    for (int32_t set = 0; set < 2; set++) {
        CHECK_OK(qw_trainer_evaluate(trainer, set, values, ERR));
        CHECK_BYTES(values, both[set], sizeof values);
    }
    qw_trainer_free(trainer);
}

static char heard[1 << 14];

static void hear(void *context, qw_log_level level, const char *message) {
    (void)context, (void)level;
    const size_t used = strlen(heard);
    (void)snprintf(heard + used, sizeof heard - used, "%s\n", message);
}

static int32_t run_aloud(const char *params) {
    heard[0] = 0;
    qw_set_log_callback(hear, NULL);
    qw_trainer *trainer = start(params);
    CHECK_OK(qw_trainer_run(trainer, NULL, NULL, NULL, ERR));
    qw_set_log_callback(NULL, NULL);
    const int32_t n_rounds = count_rounds(trainer);
    qw_trainer_free(trainer);
    return n_rounds;
}

TEST(a_run_logs_lightgbms_lines) {
    run_aloud(COMMON "objective=binary learning_rate=1 early_stopping_round=3 metric_freq=2 "
                     "is_provide_training_metric=true");
    CHECK(strstr(heard, "Iteration:2, training binary_logloss : 0."));
    CHECK(strstr(heard, "Iteration:2, valid_1 binary_logloss : 0."));
    CHECK(!strstr(heard, "Iteration:1,"));
    CHECK(strstr(heard, " seconds elapsed, finished iteration 1\n"));
    CHECK(strstr(heard, "Early stopping at iteration 4, the best iteration round is 1\n"));
}

TEST(dart_does_not_stop_early) {
    CHECK_INT(run_aloud(COMMON "boosting=dart eta=1 early_stopping_round=1 num_iterations=20"), 20);
    CHECK(strstr(heard, "Early stopping is not available in dart mode"));
}

TEST(a_run_ends_when_nothing_splits) {
    const int32_t n_rounds = run_aloud(COMMON "min_gain_to_split=3");
    CHECK(n_rounds > 1 && n_rounds < 100);
    CHECK(strstr(heard, "Stopped training because there are no more leaves"));
}

static bool stop_at_three(void *context, qw_trainer *trainer, int32_t round) {
    (void)context, (void)trainer;
    return round < 3;
}

TEST(the_callback_can_end_a_run) {
    qw_trainer *trainer = start(COMMON);
    CHECK_OK(qw_trainer_run(trainer, stop_at_three, NULL, NULL, ERR));
    CHECK_INT(count_rounds(trainer), 3);
    qw_trainer_free(trainer);
}

/* ---- Cancelling ----------------------------------------------------------------------------- */

/* Progress is heard twenty times a second, so this waits until the next report will be heard too.
 */
static bool cancel_later(void *context, const char *stage, int64_t done, int64_t total) {
    (void)stage, (void)done, (void)total;
    nanosleep(&(struct timespec){.tv_nsec = 55000000}, NULL);
    return --*(int *)context != 0;
}

TEST(a_cancelled_round_leaves_no_trace) {
    const char *params =
        COMMON "objective=multiclass num_class=2 num_leaves=3 feature_fraction=0.5 "
               "bagging_fraction=0.5 bagging_freq=1 linear_tree=true "
               "cegb_penalty_feature_coupled=1,1,1,1";
    char *texts[2] = {NULL, NULL};
    int n_cancelled = 0;
    for (int is_cancelled = 0; is_cancelled < 2; is_cancelled++) {
        qw_trainer *trainer = start(params);
        for (int round = 0; round < 8; round++) {
            int n_reports = round + 1;
            if (is_cancelled) qw_set_progress_callback(cancel_later, &n_reports);
            const qw_status status = qw_trainer_update(trainer, NULL, ERR);
            qw_set_progress_callback(NULL, NULL);
            if (status == QW_OK) continue;
            CHECK_INT(status, QW_ERROR_CANCELLED);
            CHECK_INT(count_rounds(trainer), round);
            CHECK_OK(qw_trainer_update(trainer, NULL, ERR));
            n_cancelled++;
        }
        texts[is_cancelled] = final_text(trainer);
    }
    CHECK(n_cancelled >= 3);
    CHECK_TEXT(texts[1], texts[0]);
    qw_free(texts[0]);
    qw_free(texts[1]);
}

/* ---- Scores --------------------------------------------------------------------------------- */

TEST(scores_reach_a_gpu_from_a_run_anywhere) {
    check_needs_gpu();
    const char *const places[] = {"device_type=cpu", "device_type=cuda",
                                  "device_type=cuda gpu_device_id_list=0,0,0"};
    static double expected[2 * N_ROWS];
    static double actual[2 * N_ROWS];
    const int64_t length = sizeof actual / sizeof *actual;
    qw_backend *backend = NULL;
    double *on_gpu = NULL;
    CHECK_OK(qw_backend_create(0, 1, 0, &backend, ERR));
    CHECK_OK(QW_DEVICE_ALLOC(backend, &on_gpu, length, ERR));
    qw_trainer *trainer = start(COMMON "objective=multiclass num_class=2");
    CHECK_OK(qw_trainer_update(trainer, NULL, ERR));
    CHECK_OK(qw_trainer_scores(trainer, 1, false, expected, length, NULL, ERR));
    CHECK_NEAR(expected[0] + expected[N_ROWS], 1, 1e-15);
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        CHECK_OK(QW_DEVICE_ZERO(backend, on_gpu, length, ERR));
        CHECK_OK(backend->memory->wait(backend, ERR));
        CHECK_OK(qw_trainer_set_params(trainer, places[i], ERR));
        CHECK_OK(
            qw_trainer_scores(trainer, 1, false, on_gpu, length, &(qw_place){.on_gpu = true}, ERR));
        CHECK_OK(QW_DOWNLOAD(backend, actual, on_gpu, length, ERR));
        CHECK_BYTES(actual, expected, sizeof actual);
    }
    qw_trainer_free(trainer);
    QW_DEVICE_FREE(backend, on_gpu);
    qw_backend_free(backend);
}

/* ---- Bad calls ------------------------------------------------------------------------------ */

TEST(bad_calls_change_nothing) {
    static double values[2 * N_ROWS];
    const qw_array right = {.data = values, .dtype = QW_FLOAT64, .length = N_ROWS};
    const qw_array wrong = {.data = values, .dtype = QW_FLOAT64, .length = N_ROWS + 1};
    const qw_status bad = QW_ERROR_ARGUMENT;
    qw_trainer *trainer = start(COMMON);
    qw_dataset *unrelated = noisy_rows(3, NULL, NULL);
    qw_trainer *other = NULL;
    CHECK_OK(qw_trainer_update(trainer, NULL, NULL));

    CHECK_FAILS(qw_trainer_create(NULL, NULL, NULL, NULL, &other, ERR), bad, "Dataset is NULL");
    CHECK_FAILS(qw_trainer_create(unrelated, NULL, NULL, &wrong, &other, ERR), bad, "base_scores");
    CHECK_FAILS(qw_trainer_update(NULL, NULL, ERR), bad, "trainer is NULL");
    CHECK_FAILS(qw_trainer_update_custom(trainer, &right, &right, NULL, ERR), bad, "custom");
    CHECK_FAILS(qw_trainer_update_custom(trainer, &right, NULL, NULL, ERR), bad, "NULL");
    CHECK_FAILS(qw_trainer_add_validation(trainer, unrelated, NULL, ERR), bad, "reference");
    CHECK_FAILS(qw_trainer_set_dataset(trainer, unrelated, NULL, ERR), bad, "reference");
    CHECK_FAILS(qw_trainer_evaluate(trainer, 2, values, ERR), bad, "no set 2");
    CHECK_FAILS(qw_trainer_evaluate(trainer, -1, values, ERR), bad, "no set -1");
    CHECK_FAILS(qw_trainer_evaluate(trainer, 0, NULL, ERR), bad, "NULL");
    CHECK_FAILS(qw_trainer_scores(trainer, 1, true, values, 7, NULL, ERR), bad, "must be 600");
    CHECK_FAILS(qw_trainer_refit(trainer, &wrong, ERR), bad, "must be 600");
    values[9] = 31;
    CHECK_FAILS(qw_trainer_refit(trainer, &right, ERR), bad, "Row 9 is said to be in leaf 31");
    CHECK_INT(qw_trainer_refit(trainer, &right, NULL), bad);
    CHECK(!other && !qw_trainer_metric(trainer, 1).name);

    other = start(COMMON);
    CHECK_OK(qw_trainer_update(other, NULL, ERR));
    CHECK_OK(qw_trainer_update(other, NULL, ERR));
    CHECK_OK(qw_trainer_update(trainer, NULL, ERR));
    char *texts[2] = {final_text(trainer), final_text(other)};
    CHECK_TEXT(texts[0], texts[1]);
    qw_free(texts[0]);
    qw_free(texts[1]);
    qw_dataset_free(unrelated);
}

TEST(custom_derivatives_must_cover_the_rows) {
    static float values[N_ROWS];
    const qw_array right = {.data = values, .length = N_ROWS};
    const qw_array wrong = {.data = values, .length = N_ROWS - 1};
    qw_trainer *trainer = start(COMMON "objective=custom");
    CHECK_FAILS(qw_trainer_update_custom(trainer, &right, &wrong, NULL, ERR), QW_ERROR_ARGUMENT,
                "length of the hessians is 599");
    bool no_split = false;
    CHECK_OK(qw_trainer_update_custom(trainer, &right, &right, &no_split, ERR));
    CHECK(no_split);
    qw_trainer_free(trainer);
}

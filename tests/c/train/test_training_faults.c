/* Fails each host allocation, and each driver call, of a run that uses every call of a trainer. The
 * call that fails is made again, and the run must end with the same trees and without a leak. */
#include "check.h"
#include "emulated.h"
#include "faults.h"
#include "runs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TWO_LABELS "objective=binary num_class=2 "

typedef struct script {
    const char *params;
    qw_dataset *training;
    qw_dataset *other;
    int n_failures;
} script;

#define RETRIED(run, call)                                                                \
    do {                                                                                  \
        check_error.message[0] = 0;                                                       \
        const qw_status first = (call);                                                   \
        if (first == QW_OK) break;                                                        \
        CHECK_THAT(first == QW_ERROR_MEMORY || first == QW_ERROR_DEVICE, "%s: %s", #call, \
                   check_error.message);                                                  \
        CHECK(check_error.message[0]);                                                    \
        (run)->n_failures++;                                                              \
        CHECK_OK(call);                                                                   \
    } while (0)

static qw_model *train_base(script *run) {
    static const float leaves[N_ROWS * 2];
    qw_trainer *trainer = NULL;
    RETRIED(run, qw_trainer_create(run->training, run->params, NULL, NULL, &trainer, ERR));
    RETRIED(run, qw_trainer_update(trainer, NULL, ERR));
    qw_model *model = qw_trainer_model(trainer);
    const qw_array all = {.data = leaves,
                          .length = (int64_t)N_ROWS * qw_model_describe(model).n_trees_per_round};
    RETRIED(run, qw_trainer_refit(trainer, &all, ERR));
    qw_trainer_free(trainer);
    return model;
}

/* The training data's copy is given the scores of rows of zeros, which a subset inherits. */
static void score_a_copy(script *run, const qw_model *base, const qw_array *init_scores) {
    static const float zero;
    static const int32_t first_rows[N_ROWS];
    const qw_array rows = {.data = first_rows, .dtype = QW_INT32, .length = N_ROWS};
    const qw_table table = {
        .n_rows = N_ROWS, .n_columns = qw_model_describe(base).n_features, .values = &zero};
    const qw_raw_rows raw = {.params = run->params, .table = &table};
    qw_dataset *copy = NULL;
    qw_dataset *subset = NULL;
    RETRIED(run, qw_dataset_subset(run->training, &rows, &copy, ERR));
    RETRIED(run, qw_dataset_set_field(copy, QW_FIELD_INIT_SCORE, init_scores, ERR));
    RETRIED(run, qw_dataset_score(copy, base, &raw, ERR));
    RETRIED(run, qw_dataset_subset(copy, &rows, &subset, ERR));
    qw_dataset_free(subset);
    qw_dataset_free(copy);
}

static qw_trainer *play(script *run) {
    static double scores[N_ROWS * 2];
    qw_model *base = train_base(run);
    const int64_t length = (int64_t)N_ROWS * qw_model_describe(base).n_trees_per_round;
    const qw_array base_scores = {.data = scores, .dtype = QW_FLOAT64, .length = length};
    qw_trainer *trainer = NULL;
    RETRIED(run, qw_trainer_create(run->training, run->params, base, NULL, &trainer, ERR));
    score_a_copy(run, base, &base_scores);
    qw_model_free(base);
    RETRIED(run, qw_trainer_scores(trainer, 0, false, scores, length, NULL, ERR));
    RETRIED(run, qw_trainer_add_validation(trainer, run->other, &base_scores, ERR));
    RETRIED(run, qw_trainer_update(trainer, NULL, ERR));
    RETRIED(run, qw_trainer_evaluate(trainer, 1, scores, ERR));
    RETRIED(run, qw_trainer_rollback(trainer, ERR));
    RETRIED(run, qw_trainer_set_params(trainer, "learning_rate=0.75 metric_freq=2", ERR));
    RETRIED(run, qw_trainer_set_dataset(trainer, run->other, NULL, ERR));
    RETRIED(run, qw_trainer_update(trainer, NULL, ERR));
    return trainer;
}

/* A round that is kept may have failed to find Cox's baseline, which the text also has. */
static char *trees_of(qw_trainer *trainer) {
    CHECK_OK(qw_trainer_fit_baseline(trainer, 0, ERR));
    char *text = final_text(trainer);
    *strstr(text, "end of trees") = 0;
    return text;
}

/* A GPU works ahead, and starts again once it knows of the validation set. */
static qw_trainer *play_plainly(script *run) {
    static double metrics[2];
    qw_trainer *trainer = NULL;
    RETRIED(run, qw_trainer_create(run->training, run->params, NULL, NULL, &trainer, ERR));
    RETRIED(run, qw_trainer_add_validation(trainer, run->other, NULL, ERR));
    for (int round = 0; round < 3; round++) {
        RETRIED(run, qw_trainer_update(trainer, NULL, ERR));
        RETRIED(run, qw_trainer_evaluate(trainer, 1, metrics, ERR));
    }
    return trainer;
}

static qw_trainer *play_once(script *run) {
    qw_trainer *trainer = NULL;
    RETRIED(run, qw_trainer_create(run->training, run->params, NULL, NULL, &trainer, ERR));
    RETRIED(run, qw_trainer_update(trainer, NULL, ERR));
    return trainer;
}

/* With two outputs, the second column of labels is the opposite of the first. Both have gaps. */
static qw_dataset *rows_for(uint64_t seed, const char *params, const qw_dataset *reference) {
    qw_dataset *dataset = noisy_rows(seed, params, reference);
    if (strstr(params, "survival")) give_times(dataset, strstr(params, "survival_aft"));
    if (!strstr(params, TWO_LABELS)) return dataset;
    float labels[2][N_ROWS];
    qw_array own;
    CHECK_OK(qw_dataset_field(dataset, QW_FIELD_LABEL, &own, ERR));
    for (int row = 0; row < N_ROWS; row++) {
        const float label = ((const float *)own.data)[row];
        labels[0][row] = row % 5 ? label : NAN;
        labels[1][row] = row % 7 ? 1 - label : NAN;
    }
    const qw_array both = {.data = labels, .length = (int64_t)N_ROWS * 2};
    CHECK_OK(qw_dataset_set_labels(dataset, &both, 2, ERR));
    CHECK_INT(qw_dataset_n_label_columns(dataset), 2);
    return dataset;
}

static void check_faults_of(qw_trainer *play_script(script *), const char *params,
                            faults_arm_fn *arm) {
    script run = {.params = params, .training = rows_for(1, params, NULL)};
    run.other = rows_for(2, params, run.training);
    char *expected = trees_of(play_script(&run));
    const int64_t n_live = faults_live_blocks();
    bool has_struck = true;
    for (int64_t n = 1; has_struck; n++) {
        arm(n);
        qw_trainer *trainer = play_script(&run);
        has_struck = arm(0) == 0;
        char *actual = trees_of(trainer);
        CHECK_THAT(strcmp(actual, expected) == 0, "fault %d changed the trees", (int)n);
        qw_free(actual);
        CHECK_THAT(faults_live_blocks() == n_live, "fault %d left a leak", (int)n);
    }
    CHECK_THAT(run.n_failures > 50, "only %d calls failed", run.n_failures);
    qw_free(expected);
    qw_dataset_free(run.other);
    qw_dataset_free(run.training);
}

#define SMALL "num_threads=1 num_leaves=3 max_bin=15 learning_rate=1 verbosity=-1 "
#define SAMPLED "bagging_fraction=0.5 bagging_freq=1 feature_fraction=0.7 "

TEST(host_allocations) {
    check_has_one_thread();
    const char *const runs[] = {
        SMALL SAMPLED "device_type=cpu objective=multiclass num_class=2 linear_tree=true "
                      "cegb_penalty_feature_lazy=0,0.001,0,0",
        SMALL "device_type=cpu objective=binary boosting=dart skip_drop=0 drop_rate=1 "
              "use_quantized_grad=true quant_train_renew_leaf=true categorical_feature=3",
        SMALL "device_type=cpu objective=quantile boosting=rf data_sample_strategy=goss",
        SMALL "device_type=cpu objective=expectile alpha=0.2,0.8",
        SMALL "device_type=cpu objective=normal"};
    for (size_t i = 0; i < sizeof runs / sizeof *runs; i++)
        check_faults_of(play, runs[i], faults_arm);
}

TEST(driver_calls) {
    check_has_one_thread();
    check_needs_emulator();
    check_faults_of(play, SMALL SAMPLED "device_type=cuda objective=binary", faults_arm_driver);
    CHECK(setenv("QUICKWOOD_RESIDENT", "0", 1) == 0);
    check_faults_of(play, SMALL SAMPLED "device_type=cuda objective=binary", faults_arm_driver);
    CHECK(unsetenv("QUICKWOOD_RESIDENT") == 0);
    CHECK_INT(emulated_get("used_bytes", -1), 0);
}

TEST(category_encoders) {
#define ENCODED SMALL "categorical_feature=3 category_encoders=raw,target,count "
    check_has_one_thread();
    check_faults_of(play_plainly, ENCODED "device_type=cpu linear_tree=true", faults_arm);
    check_needs_emulator();
    emulated_set("sms", 1);
    check_faults_of(play_plainly, ENCODED "device_type=cuda num_iterations=3", faults_arm_driver);
    CHECK_INT(emulated_get("used_bytes", -1), 0);
}

TEST(several_outputs) {
#define SHARED SMALL SAMPLED TWO_LABELS "multi_strategy=multi_output_tree "
    check_has_one_thread();
    check_faults_of(play, SMALL SAMPLED TWO_LABELS "device_type=cpu", faults_arm);
    check_faults_of(play, SHARED "device_type=cpu", faults_arm);
    check_needs_emulator();
    emulated_set("sms", 1);
    check_faults_of(play_once, SHARED "device_type=cuda", faults_arm_driver);
    CHECK_INT(emulated_get("used_bytes", -1), 0);
}

static qw_trainer *play_to_curves(script *run) {
    static const float row[N_COLUMNS];
    const qw_table table = {.n_rows = 1, .n_columns = N_COLUMNS, .values = row};
    double values[2];
    double *baseline = NULL;
    int64_t n_times = 0;
    int32_t n_rounds = 0;
    qw_trainer *trainer = NULL;
    qw_predictor *predictor = NULL;
    RETRIED(run, qw_trainer_create(run->training, run->params, NULL, NULL, &trainer, ERR));
    RETRIED(run, qw_trainer_step(trainer, 1, values, &n_rounds, ERR));
    RETRIED(run, qw_trainer_evaluate(trainer, 0, values, ERR));
    RETRIED(run, qw_trainer_fit_baseline(trainer, 0, ERR));
    qw_model *model = qw_trainer_model(trainer);
    RETRIED(run, qw_model_baseline(model, (qw_rounds){0}, &baseline, &n_times, ERR));
    RETRIED(run, qw_predictor_create(model, QW_PREDICT_VALUE, (qw_rounds){0},
                                     "survival_times=2,5 device_type=cpu", &predictor, ERR));
    RETRIED(run, qw_predictor_run(predictor, &table, NULL, values, 2, ERR));
    qw_predictor_free(predictor);
    qw_free(baseline);
    qw_model_free(model);
    return trainer;
}

TEST(survival) {
#define COX SMALL "objective=survival_cox "
    check_has_one_thread();
    check_faults_of(play, COX "device_type=cpu metric=none", faults_arm);
    check_faults_of(play_to_curves, COX "device_type=cpu metric=cox_nll,c_index", faults_arm);
    check_faults_of(play_once, SMALL "device_type=cpu objective=survival_aft", faults_arm);
}

TEST(resident_rounds) {
    const char *params =
        SMALL SAMPLED "device_type=cuda objective=binary metric=auc num_iterations=3";
    check_has_one_thread();
    check_needs_emulator();
    emulated_set("sms", 1);
    const int64_t n_before = emulated_get("cooperative_launches", -1);
    check_faults_of(play_plainly, params, faults_arm_driver);
    check_faults_of(play_plainly, params, faults_arm);
    CHECK(emulated_get("cooperative_launches", -1) > n_before + 50);
    CHECK_INT(emulated_get("used_bytes", -1), 0);
}

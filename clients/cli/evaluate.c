/* The commands that measure and keep no model: cv and evaluate. */
#include <stdlib.h>

#include "cli.h"

/* The first metric's, among the rounds that were reported. */
static int32_t best_round_of(const qw_trial_result *result, int32_t n_values) {
    if (result->best_iteration) return result->best_iteration;
    qw_watched_metric watched = {.higher_is_better = result->metrics[0].higher_is_better,
                                 .can_stop = true};
    for (int32_t round = 1; round <= result->n_reports; round++) {
        watched.value = result->values[(int64_t)round * n_values - result->n_metrics].mean;
        (void)qw_watch_metrics(&watched, 1, round, result->n_reports, false);
    }
    return watched.best_round ? watched.best_round : result->n_reports;
}

/* With the training sets' metrics, those come first. */
static const char *name_of(const qw_trial_result *result, int32_t index, int32_t n_values) {
    return format("%s%s", index < n_values - result->n_metrics ? "training_" : "",
                  result->metrics[index % result->n_metrics].name);
}

static void report_rounds(const job *task, const qw_trial_result *result, int32_t n_values) {
    const int period = setting_int(task, "metric_freq");
    for (int32_t i = 0; i < n_values; i++) {
        const char *name = name_of(result, i, n_values);
        for (int64_t round = period; round <= result->n_reports; round += period) {
            const qw_fold_summary value = result->values[(round - 1) * n_values + i];
            print("Iteration:%d, cv %s : %g + %g\n", (int)round, name, value.mean, value.deviation);
        }
    }
}

static void report_folds(const job *task, const qw_trial_result *result, int32_t n_values) {
    const int32_t best = best_round_of(result, n_values);
    if (setting_int(task, "verbosity") > 0) report_rounds(task, result, n_values);
    print("metric\tmean\tdeviation\n");
    for (int32_t i = 0; i < n_values; i++) {
        const qw_fold_summary value = result->values[(best - 1LL) * n_values + i];
        print("%s\t%g\t%g\n", name_of(result, i, n_values), value.mean, value.deviation);
    }
    print("best round\t%d\n", best);
    if (best == setting_int(task, "num_iterations"))
        tell("The best round is the last, so more --num-iterations may do better");
}

void run_cv(job *task) {
    if (setting_int(task, "num_iterations") == 0) fail(EXIT_USAGE, "cv needs at least one round");
    if (!*setting(task, "metric") && is_given(task, "metric"))
        fail(EXIT_USAGE, "cv needs a metric");
    qw_dataset *rows = read_training_rows(task, required(task, "data"), NULL);
    qw_dataset **sets;
    check(qw_dataset_folds(rows, task->params, task->n_folds, &sets, &failure));
    qw_dataset_free(rows);
    const qw_trial trial = {.params = task->params,
                            .sets = sets,
                            .n_sets = 2,
                            .n_folds = task->n_folds,
                            .number = -1,
                            .measures_training = setting_int(task, "is_provide_training_metric"),
                            .discards_models = true};
    qw_trial_result result;
    check(qw_cv_many(&trial, 1, &result, &failure));
    if (result.n_metrics == 0) fail(EXIT_USAGE, "cv needs a metric");
    report_folds(task, &result, result.n_metrics * (1 + trial.measures_training));
    qw_trial_results_free(&result, 1);
    for (int64_t i = 0; i < 2LL * task->n_folds; i++) qw_dataset_free(sets[i]);
    qw_free((void *)sets);
}

void run_evaluate(job *task) {
    qw_model *model = load_model(required(task, "input_model"));
    qw_measurement *metrics;
    int32_t count;
    check(qw_model_evaluate_file(model, chosen_rounds(task), required(task, "data"), task->params,
                                 &metrics, &count, &failure));
    for (int32_t i = 0; i < count; i++) print("%s\t%g\n", metrics[i].name, metrics[i].value);
    qw_free(metrics);
    qw_model_free(model);
}

/* Searches under bad arguments, and with each host allocation, thread start and driver call failing
 * in turn. A search either fails with a message or gives the same results, and never leaks. */
#include "backend/cuda/card.h"
#include "check.h"
#include "emulated.h"
#include "faults.h"
#include "runs.h"

#include <stdio.h>
#include <string.h>

enum { N_TRIALS = 2 };

typedef qw_status search_fn(const qw_trial *, int32_t, qw_trial_result *, qw_error *);

typedef struct outcome {
    int32_t best_iterations[N_TRIALS];
    double losses[N_TRIALS];
    double leaves[N_TRIALS];
} outcome;

static outcome outcome_of(const qw_trial_result *results) {
    outcome out = {0};
    for (int i = 0; i < N_TRIALS; i++) {
        out.best_iterations[i] = results[i].best_iteration;
        out.losses[i] = results[i].values[results[i].n_reports - 1].mean;
        CHECK_OK(qw_model_leaf_value(results[i].models[0].model, 1, 0, &out.leaves[i], ERR));
    }
    return out;
}

static bool are_same(outcome a, outcome b) {
    for (int i = 0; i < N_TRIALS; i++)
        if (a.best_iterations[i] != b.best_iterations[i] || a.losses[i] != b.losses[i] ||
            a.leaves[i] != b.leaves[i])
            return false;
    return true;
}

/* Returns how many faults the search got over. */
static int check_faults(search_fn *search, const char *device, faults_arm_fn *arm, int stride) {
    char params[N_TRIALS][200];
    qw_dataset *training = noisy_rows(1, "max_bin=15 verbosity=-1", NULL);
    qw_dataset *other = noisy_rows(2, "max_bin=15 verbosity=-1", training);
    qw_dataset *const sets[] = {training, other, other, training};
    qw_trial trials[N_TRIALS];
    for (int i = 0; i < N_TRIALS; i++) {
        (void)snprintf(params[i], sizeof params[i],
                       "%s max_bin=15 num_leaves=%d num_iterations=2 early_stopping_round=%d "
                       "verbosity=1",
                       device, 2 + i, i);
        trials[i] = (qw_trial){.params = params[i],
                               .sets = sets,
                               .n_sets = 2,
                               .n_folds = search == qw_cv_many ? 2 : 1};
    }
    qw_trial_result results[N_TRIALS];
    CHECK_OK(search(trials, N_TRIALS, results, ERR));
    const outcome expected = outcome_of(results);
    CHECK(expected.best_iterations[0] == 0 && expected.best_iterations[1] == 2);
    qw_trial_results_free(results, N_TRIALS);
    const int64_t n_live = faults_live_blocks();
    int n_survived = 0;
    bool has_struck = true;
    for (int n = 1; has_struck; n += stride) {
        check_error.message[0] = 0;
        arm(n);
        const qw_status status = search(trials, N_TRIALS, results, ERR);
        has_struck = arm(0) == 0;
        if (status == QW_OK) {
            CHECK_THAT(are_same(outcome_of(results), expected), "fault %d changed the results", n);
            n_survived += has_struck;
            qw_trial_results_free(results, N_TRIALS);
        } else {
            CHECK(status == QW_ERROR_MEMORY || status == QW_ERROR_DEVICE);
            CHECK(check_error.message[0] && !results[0].models && !results[1].models);
        }
        CHECK_THAT(faults_live_blocks() == n_live, "fault %d left a leak", n);
    }
    qw_dataset_free(other);
    qw_dataset_free(training);
    return n_survived;
}

TEST(a_trial_that_runs_out_of_memory_among_others_gets_another_turn) {
    CHECK(check_faults(qw_train_many, "device_type=cpu num_threads=2", faults_arm, 1) > 50);
    CHECK(check_faults(qw_cv_many, "device_type=cpu num_threads=2", faults_arm, 1) > 50);
}

TEST(a_search_does_without_threads_that_cannot_start) {
    CHECK(check_faults(qw_cv_many, "device_type=cpu num_threads=4", faults_arm_thread, 1) >= 2);
}

/* A card keeps as many queues and rings as were ever in use at once, which depends on timing. */
static void stock_card(void) {
    enum { COUNT = 4 * N_TRIALS };
    qw_card *card = NULL;
    qw_cuda_queue *queues[COUNT];
    qw_ring *rings[COUNT];
    bool pushed = false;
    CHECK_OK(qw_card_open(0, &card, ERR));
    CHECK_OK(qw_card_enter(card, &pushed, ERR));
    for (int i = 0; i < COUNT; i++) {
        CHECK_OK(qw_card_take_queue(card, &queues[i], ERR));
        CHECK_OK(qw_card_take_ring(card, &rings[i], ERR));
    }
    for (int i = 0; i < COUNT; i++) {
        qw_card_give_queue(card, queues[i]);
        qw_card_give_ring(card, rings[i]);
    }
    qw_card_leave(pushed);
}

TEST(driver_calls) {
    check_needs_emulator();
    emulated_set("sms", 1);
    stock_card();
    check_faults(qw_train_many, "device_type=cuda", faults_arm_driver, 11);
    CHECK_INT(emulated_get("used_bytes", -1), 0);
}

TEST(bad_arguments) {
    qw_dataset *training = noisy_rows(1, "verbosity=-1", NULL);
    qw_dataset *const sets[] = {training, NULL};
    const qw_trial good = {.params = "verbosity=-1", .sets = sets, .n_sets = 1, .n_folds = 1};
    qw_trial trials[] = {good, good};
    qw_trial_result results[2];
    CHECK_OK(qw_train_many(NULL, 0, NULL, ERR));
    CHECK_FAILS(qw_train_many(trials, -1, results, ERR), QW_ERROR_ARGUMENT, "number of trials");
    CHECK_FAILS(qw_cv_many(trials, 2, NULL, ERR), QW_ERROR_ARGUMENT, "NULL");
    trials[1].n_sets = 2;
    CHECK_FAILS(qw_train_many(trials, 2, results, ERR), QW_ERROR_ARGUMENT, "Trial 1: The Dataset");
    trials[1].n_folds = 2;
    CHECK_FAILS(qw_train_many(trials, 2, results, ERR), QW_ERROR_ARGUMENT, "qw_cv_many");
    trials[1] = (qw_trial){.number = 7};
    CHECK_FAILS(qw_cv_many(trials, 2, results, ERR), QW_ERROR_ARGUMENT, "Trial 7: It needs sets");
    CHECK(qw_cv_many(trials, 2, results, NULL) == QW_ERROR_ARGUMENT);
    qw_error unnamed;
    trials[1].number = -1;
    CHECK(qw_cv_many(trials, 2, results, &unnamed) == QW_ERROR_ARGUMENT);
    CHECK(strstr(unnamed.message, "It needs sets") == unnamed.message);

    qw_trainer *twins[2] = {NULL, NULL};
    CHECK_OK(qw_trainer_create(training, good.params, NULL, NULL, twins, ERR));
    CHECK_FAILS(qw_trainer_step_folds(twins, 2, 1, NULL, NULL, ERR), QW_ERROR_ARGUMENT, "NULL");
    twins[1] = twins[0];
    CHECK_FAILS(qw_trainer_step_folds(twins, 2, 1, NULL, NULL, ERR), QW_ERROR_ARGUMENT,
                "one trainer");
    CHECK_FAILS(qw_trainer_step_folds(twins, 0, 1, NULL, NULL, ERR), QW_ERROR_ARGUMENT,
                "no trainers");
    qw_trainer_free(twins[0]);
    qw_dataset_free(training);
}

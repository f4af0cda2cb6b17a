/* `quickwood bench`: trains the built-in jobs on the CPU and on each GPU, and compares the results.
 * Each job grows by steps for as long as the next is likely to end in time, so a fast machine is
 * given large tables and a slow one still finishes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "bench_jobs.h"

enum { CPU = -1, PREDICTED_ROWS = 1000 };

/* The first step is always taken. */
static const struct step {
    int64_t n_rows;
    int32_t n_rounds;
} steps[] = {{400, 2}, {2000, 10}, {10000, 30}, {100000, 30}, {1000000, 30}};

typedef struct outcome {
    double seconds; /* of binning and training */
    char *trees;
    double *predictions;
    int64_t n_predictions;
} outcome;

typedef struct bench {
    const job *task;
    int32_t n_gpus;
    int32_t n_compared;
    const char *faults; /* a line for each */
} bench;

/* ---- One job on one device ------------------------------------------------------------------ */

static qw_status train(const bench_rows *rows, const char *params, qw_model **out) {
    qw_dataset *dataset = NULL;
    qw_trainer *trainer = NULL;
    qw_status status = qw_dataset_create(&rows->table, 1, &(qw_dataset_options){.params = params},
                                         &dataset, &failure);
    if (status == QW_OK)
        status = qw_dataset_set_field(dataset, QW_FIELD_LABEL, &rows->labels, &failure);
    if (status == QW_OK)
        status = qw_dataset_set_field(dataset, QW_FIELD_GROUP, &rows->query_sizes, &failure);
    if (status == QW_OK)
        status = qw_trainer_create(dataset, params, NULL, NULL, &trainer, &failure);
    if (status == QW_OK) status = qw_trainer_run(trainer, NULL, NULL, NULL, &failure);
    if (status == QW_OK) *out = qw_trainer_model(trainer);
    qw_trainer_free(trainer);
    qw_dataset_free(dataset);
    return status;
}

static qw_status predict(const qw_model *model, qw_table rows, const char *params, outcome *out) {
    qw_predictor *predictor = NULL;
    qw_status status =
        qw_predictor_create(model, QW_PREDICT_VALUE, (qw_rounds){0}, params, &predictor, &failure);
    if (status != QW_OK) return status;
    if (rows.n_rows > PREDICTED_ROWS) rows.n_rows = PREDICTED_ROWS;
    out->n_predictions = rows.n_rows * qw_predictor_width(predictor);
    out->predictions = allocate((size_t)out->n_predictions, sizeof *out->predictions);
    status =
        qw_predictor_run(predictor, &rows, NULL, out->predictions, out->n_predictions, &failure);
    qw_predictor_free(predictor);
    return status;
}

/* Without the parameters, which name the device. */
static qw_status spell_trees(const qw_model *model, outcome *out) {
    size_t size_bytes = 0;
    const qw_status status =
        qw_model_to_text(model, QW_FORMAT_TEXT, (qw_rounds){0}, QW_IMPORTANCE_SPLIT, &out->trees,
                         &size_bytes, &failure);
    char *end = status == QW_OK ? strstr(out->trees, "\nend of trees") : NULL;
    if (end) *end = '\0';
    return status;
}

static qw_status perform(const bench_rows *rows, const char *params, int32_t gpu, outcome *out) {
    params =
        format("%s %s", params,
               gpu == CPU ? "device_type=cpu" : format("device_type=cuda gpu_device_id=%d", gpu));
    qw_model *model = NULL;
    const double start = qw_seconds();
    qw_status status = train(rows, params, &model);
    out->seconds = qw_seconds() - start;
    if (status == QW_OK) status = spell_trees(model, out);
    if (status == QW_OK) status = predict(model, rows->table, params, out);
    qw_model_free(model);
    if (status == QW_ERROR_CANCELLED || gpu == CPU) check(status);
    return status;
}

/* ---- One job on all ------------------------------------------------------------------------- */

/* FNV-1a, so that reports from different machines can be compared too. */
static uint32_t fingerprint(const char *text) {
    uint32_t hash = 2166136261U;
    for (; *text; text++) hash = (hash ^ (uint8_t)*text) * 16777619U;
    return hash;
}

/* What is wrong with a GPU's outcome, or NULL. */
static const char *fault_of(qw_status status, const outcome *own, const outcome *expected) {
    if (status != QW_OK) return format("failed: %s", failure.message);
    if (strcmp(own->trees, expected->trees) != 0) return "its model differs from the CPU's";
    if (memcmp(own->predictions, expected->predictions,
               (size_t)own->n_predictions * sizeof(double)) != 0)
        return "its predictions differ from the CPU's";
    return NULL;
}

static void compare(bench *work, const bench_job *kind, struct step size) {
    const char *params =
        format("%s %s num_iterations=%d", work->task->params, kind->params, size.n_rounds);
    bench_rows rows = draw_bench_rows(kind, size.n_rows);
    outcome expected = {0};
    (void)perform(&rows, params, CPU, &expected);
    const char *line =
        format("| %-10s | %7lld | %6d | %08x | %7.3f |", kind->name, (long long)size.n_rows,
               size.n_rounds, fingerprint(expected.trees ? expected.trees : ""), expected.seconds);
    for (int32_t gpu = 0; gpu < work->n_gpus; gpu++) {
        outcome own = {0};
        const qw_status status = perform(&rows, params, gpu, &own);
        const char *fault = fault_of(status, &own, &expected);
        line = format("%s %7.3f %-7s |", line, own.seconds,
                      !fault            ? "equal"
                      : status == QW_OK ? "DIFFERS"
                                        : "FAILED");
        if (fault)
            work->faults = format("%s- GPU %d, %s on %lld rows: %s\n", work->faults, gpu,
                                  kind->name, (long long)size.n_rows, fault);
        work->n_compared++;
        qw_free(own.trees);
    }
    print("%s\n", line);
    (void)fflush(stdout);
    qw_free(expected.trees);
    free_bench_rows(&rows);
}

/* ---- The whole ------------------------------------------------------------------------------ */

static void print_heading(const bench *work) {
    char *report;
    check(qw_system_report(&report, &failure));
    print("```\n%s```\n\nSeconds to bin and train %d columns. The smallest tables also pay for "
          "starting.\n\n",
          report, BENCH_COLUMNS);
    qw_free(report);
    const int n_threads = setting_int(work->task, "num_threads");
    if (n_threads > 0)
        print("The CPU was given %d thread%s.\n\n", n_threads, n_threads > 1 ? "s" : "");
    print("| job        |    rows | rounds | model    |     CPU |");
    for (int32_t gpu = 0; gpu < work->n_gpus; gpu++) print(" GPU %-11d |", gpu);
    print("\n|------------|--------:|-------:|----------|--------:|");
    for (int32_t gpu = 0; gpu < work->n_gpus; gpu++) print("-----------------|");
    print("\n");
}

static double work_of(struct step size) {
    return (double)size.n_rows * size.n_rounds;
}

static void climb(bench *work, double deadline) {
    double lasted[N_BENCH_JOBS] = {0}; /* at its last step; negative once it has stopped growing */
    for (size_t step = 0; step < COUNT_OF(steps); step++) {
        for (int32_t i = 0; i < N_BENCH_JOBS; i++) {
            /* The first step's time is mostly that of starting, which does not grow. */
            const double growth = step < 2 ? (double)steps[1].n_rounds
                                           : work_of(steps[step]) / work_of(steps[step - 1]);
            const double start = qw_seconds();
            if (step > 0 && (lasted[i] < 0 || start + lasted[i] * growth > deadline)) {
                lasted[i] = -1;
                continue;
            }
            compare(work, &bench_jobs[i], steps[step]);
            lasted[i] = qw_seconds() - start;
        }
    }
}

void run_bench(job *task) {
    const double deadline = qw_seconds() + task->n_seconds;
    bench work = {.task = task, .faults = ""};
    if (qw_gpu_count(&work.n_gpus, NULL) != QW_OK) work.n_gpus = 0;
    set_override(task, "verbosity", "-1"); /* small tables make small trees, which is no news */
    console_hide_bar();
    print_heading(&work);
    climb(&work, deadline);
    if (*work.faults) {
        print("\nFAILED:\n%s", work.faults);
        fail(EXIT_FAILURE, "A GPU did not give the CPU's results. Please report the lines above");
    }
    if (work.n_gpus)
        print("\nAll %d models and their predictions are equal to the CPU's, bit for bit.\n",
              work.n_compared);
    else
        print("\nThere is no GPU to compare with the CPU.\n");
}

/* A whole small job, from a file of rows to saved and reloaded trees and their predictions, with
 * each host allocation, write, thread start and driver call failing in turn, and each chance to
 * cancel taken. Every try of a stage
 * has a fresh process, so that the library's start and its first use of each kernel fail as well.
 * The call that fails is made again, and the stage must give the same results without a leak. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/wire.h"
#include "check.h"
#include "emulated.h"
#include "faults.h"
#include "folders.h"

#define SMALL "num_leaves=3 max_bin=7 min_data=2 objective=binary header=true verbosity=-1 "

enum { N_ROWS = 24, N_COLUMNS = 2 };

/* What a stage's process leaves for the test's. */
typedef struct report {
    double values[N_ROWS * (N_COLUMNS + 1)];
    uint32_t checksum; /* of the file that it wrote */
    bool has_struck;
    int n_failures;
    qw_status failure;
    qw_error message;
    int64_t n_blocks;
    int64_t gpu_bytes;
    int n_open;
    int n_files;
} report;

typedef struct job {
    const char *params;
    faults_arm_fn *arm;
    qw_status expected; /* of a call that fails */
    const char *fragment;
    report *report;
} job;

#define RETRIED(run, call)                              \
    do {                                                \
        check_error.message[0] = 0;                     \
        const qw_status first = (call);                 \
        if (first == QW_OK) break;                      \
        (run)->report->n_failures++;                    \
        (run)->report->failure = first;                 \
        (run)->report->message = check_error;           \
        if ((call) == QW_OK) break;                     \
        printf("%s: %s\n", #call, check_error.message); \
        _exit(1);                                       \
    } while (0)

static void save_rows(const job *run) {
    qw_dataset *dataset = NULL;
    const qw_dataset_options options = {.params = run->params};
    RETRIED(run, qw_dataset_read("rows.csv", &options, &dataset, ERR));
    RETRIED(run, qw_dataset_save(dataset, "rows.bin", ERR));
    qw_dataset_free(dataset);
}

static void train(const job *run) {
    qw_dataset *dataset = NULL;
    qw_trainer *trainer = NULL;
    const qw_dataset_options options = {.params = run->params};
    RETRIED(run, qw_dataset_read("rows.bin", &options, &dataset, ERR));
    RETRIED(run, qw_trainer_create(dataset, run->params, NULL, NULL, &trainer, ERR));
    RETRIED(run, qw_trainer_update(trainer, NULL, ERR));
    RETRIED(run, qw_trainer_evaluate(trainer, 0, run->report->values, ERR));
    qw_model *model = qw_trainer_model(trainer);
    qw_trainer_free(trainer);
    qw_dataset_free(dataset);
    RETRIED(run, qw_model_save(model, QW_FORMAT_TEXT, (qw_rounds){0}, QW_IMPORTANCE_SPLIT,
                               "model.txt", ERR));
    qw_model_free(model);
}

static void predict(const job *run, qw_predict_kind kind) {
    float values[N_ROWS + N_COLUMNS];
    for (int i = 0; i < N_ROWS + N_COLUMNS; i++) values[i] = (float)i;
    const qw_table table = {.n_rows = N_ROWS,
                            .n_columns = N_COLUMNS,
                            .values = values,
                            .row_stride_bytes = sizeof(float),
                            .column_stride_bytes = sizeof(float)};
    qw_model *model = NULL;
    qw_predictor *predictor = NULL;
    RETRIED(run, qw_model_load("model.txt", &model, ERR));
    RETRIED(run, qw_predictor_create(model, kind, (qw_rounds){0}, run->params, &predictor, ERR));
    const int64_t length = N_ROWS * qw_predictor_width(predictor);
    RETRIED(run, qw_predictor_run(predictor, &table, NULL, run->report->values, length, ERR));
    if (kind == QW_PREDICT_VALUE)
        RETRIED(run, qw_predictor_run_file(predictor, "rows.csv", run->params, "out.txt", ERR));
    qw_predictor_free(predictor);
    qw_model_free(model);
}

static void predict_values(const job *run) {
    predict(run, QW_PREDICT_VALUE);
}

static void explain(const job *run) {
    predict(run, QW_PREDICT_CONTRIBUTION);
}

static void divide_rows(const job *run) {
    qw_dataset *dataset = NULL;
    qw_dataset *parts[2];
    qw_dataset **folds = NULL;
    RETRIED(run, qw_dataset_read("rows.bin", &(qw_dataset_options){.params = run->params}, &dataset,
                                 ERR));
    RETRIED(run, qw_dataset_hold_out(dataset, run->params, 0.25, parts, ERR));
    RETRIED(run, qw_dataset_folds(dataset, run->params, 2, &folds, ERR));
    for (int i = 0; i < 6; i++) {
        qw_dataset *part = i < 2 ? parts[i] : folds[i - 2];
        run->report->values[i] = (double)qw_dataset_n_rows(part);
        qw_dataset_free(part);
    }
    qw_free((void *)folds);
    qw_dataset_free(dataset);
}

static void score_file(const job *run) {
    const qw_table_output table = {"out.csv", (const char *const[]){"a,y"}, 1};
    qw_model *model = NULL;
    qw_predictor *predictor = NULL;
    qw_measurement *metrics = NULL;
    int32_t count = 0;
    RETRIED(run, qw_model_load("model.txt", &model, ERR));
    RETRIED(run, qw_model_evaluate_file(model, (qw_rounds){0}, "rows.csv", run->params, &metrics,
                                        &count, ERR));
    run->report->values[0] = metrics[0].value;
    RETRIED(run, qw_predictor_create(model, QW_PREDICT_VALUE, (qw_rounds){0}, run->params,
                                     &predictor, ERR));
    RETRIED(run, qw_predictor_write_table(predictor, "rows.csv", run->params, &table, ERR));
    qw_predictor_free(predictor);
    qw_free(metrics);
    qw_model_free(model);
}

typedef struct stage {
    void (*play)(const job *run);
    const char *path; /* of what it writes */
} stage;

static const stage STAGES[] = {{save_rows, "rows.bin"},     {train, "model.txt"},
                               {predict_values, "out.txt"}, {explain, NULL},
                               {divide_rows, NULL},         {score_file, "out.csv"}};

static void play(const job *run, stage part, int64_t n) {
    report *out = run->report;
    run->arm(n);
    part.play(run);
    out->has_struck = run->arm(0) == 0;
    out->n_blocks = faults_live_blocks();
    out->gpu_bytes = strstr(run->params, "cuda") ? emulated_get("used_bytes", -1) : 0;
    out->n_open = folder_count_entries("/proc/self/fd");
    out->n_files = folder_count_entries(".");
}

static uint32_t checksum_of(const char *path) {
    char *bytes = NULL;
    size_t size_bytes = 0;
    CHECK_OK(qw_file_read(path, &bytes, &size_bytes, ERR));
    const uint32_t checksum = qw_crc32(0, bytes, size_bytes);
    qw_free(bytes);
    return checksum;
}

static report play_apart(const job *run, stage part, int n) {
    int ending = 0;
    memset(run->report, 0, sizeof *run->report);
    if (part.path) (void)unlink(part.path);
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        play(run, part, n);
        _exit(0);
    }
    CHECK(waitpid(child, &ending, 0) == child);
    CHECK_THAT(ending == 0, "fault %d ended the process with status %#x", n, ending);
    if (part.path) run->report->checksum = checksum_of(part.path);
    return *run->report;
}

static void check_report(const job *run, int n, const report *got, const report *clean) {
    const char *message = got->message.message;
    /* A build without real kernels blames that for whatever keeps them from loading. */
    const bool names_cause = strstr(message, run->fragment) || strstr(message, "no GPU code");
    CHECK_THAT(got->n_failures <= 1, "fault %d failed %d calls", n, got->n_failures);
    CHECK_THAT(!got->n_failures || (got->failure == run->expected && names_cause),
               "fault %d gave status %d: %s", n, got->failure, message);
    CHECK_BYTES(got->values, clean->values, sizeof got->values);
    CHECK_INT(got->checksum, clean->checksum);
    CHECK_THAT(got->n_blocks == clean->n_blocks && got->gpu_bytes == clean->gpu_bytes &&
                   got->n_open == clean->n_open && got->n_files == clean->n_files,
               "fault %d left a leak: %s", n, message);
}

static void write_rows(void) {
    qw_text rows = {0};
    qw_text_add(&rows, "y,a,b\n");
    for (int i = 0; i < N_ROWS; i++)
        qw_text_format(&rows, "%s,%d,%d\n", i / 8 % 2 ? "up" : "down", i, i % 5);
    CHECK_OK(qw_file_write("rows.csv", rows.data, rows.size_bytes, ERR));
    qw_text_free(&rows);
}

static int fail_each_in(const job *run, stage part) {
    const report clean = play_apart(run, part, 0);
    CHECK_INT(clean.n_failures, 0);
    if (part.play == predict_values) CHECK(clean.values[0] < clean.values[10]);
    int n_failures = 0;
    report got = clean;
    for (int n = 1; got.has_struck; n++) {
        got = play_apart(run, part, n);
        check_report(run, n, &got, &clean);
        n_failures += got.n_failures;
    }
    return n_failures;
}

/* Returns how many of the faults made a call fail. */
static int fail_each(job run) {
    run.report =
        mmap(NULL, sizeof *run.report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const char *folder = folder_create();
    CHECK(run.report != MAP_FAILED && chdir(folder) == 0);
    write_rows();
    int n_failures = 0;
    for (size_t i = 0; i < QW_COUNT_OF(STAGES); i++) n_failures += fail_each_in(&run, STAGES[i]);
    printf("%d faults failed a call\n", n_failures);
    CHECK(chdir("/") == 0 && munmap(run.report, sizeof *run.report) == 0);
    folder_remove(folder);
    return n_failures;
}

#define ON_CPU SMALL "device_type=cpu num_threads=1"
#define ON_GPU SMALL "device_type=cuda num_threads=1"

TEST(host_allocations_on_the_cpu) {
    check_has_one_thread();
    CHECK(fail_each((job){ON_CPU, faults_arm, QW_ERROR_MEMORY, "memory", NULL}) > 200);
}

TEST(host_allocations_on_a_gpu) {
    check_has_one_thread();
    check_needs_emulator();
    CHECK(fail_each((job){ON_GPU, faults_arm, QW_ERROR_MEMORY, "memory", NULL}) > 200);
}

TEST(writes) {
    CHECK(fail_each((job){ON_CPU, faults_arm_disk, QW_ERROR_FILE, "No space left", NULL}) >= 9);
}

static int64_t n_reports_left;

/* Setting the callback anew lifts the limit on how often it is called. */
static bool count_report(void *context, const char *what, int64_t done, int64_t total) {
    (void)what, (void)done, (void)total;
    qw_set_progress_callback(count_report, context);
    return n_reports_left == 0 || --n_reports_left > 0;
}

static int64_t arm_cancel(int64_t n) {
    const int64_t left = n_reports_left;
    n_reports_left = n;
    qw_set_progress_callback(count_report, NULL);
    return left;
}

TEST(cancellations) {
    CHECK(fail_each((job){ON_CPU, arm_cancel, QW_ERROR_CANCELLED, "Cancelled", NULL}) >= 10);
    check_needs_emulator();
    CHECK(fail_each((job){ON_GPU, arm_cancel, QW_ERROR_CANCELLED, "Cancelled", NULL}) >= 10);
}

TEST(thread_starts) {
    check_needs_emulator();
    CHECK(fail_each((job){SMALL "device_type=cuda num_gpu=2 num_threads=2", faults_arm_thread,
                          QW_ERROR_MEMORY, "Cannot start a thread", NULL}) > 0);
}

TEST(driver_calls) {
    check_has_one_thread();
    check_needs_emulator();
    CHECK(fail_each((job){ON_GPU, faults_arm_driver, QW_ERROR_DEVICE, "injected", NULL}) > 200);
}

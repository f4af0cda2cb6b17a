/* A full disk, a kill or a failed allocation at every point of each call that writes a file, and
 * threads that cannot start. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "check.h"
#include "emulated.h"
#include "faults.h"
#include "folders.h"
#include "runs.h"

#define SERIAL "device_type=cpu num_threads=1 verbosity=-1"
#define EARLIER "the earlier file"

typedef enum content { MODEL, DATASET, BINS, PREDICTIONS, N_CONTENTS } content;

typedef struct scene {
    const char *folder;
    char rows_path[128];
    char path[128];
    qw_dataset *dataset;
    qw_model *model;
    qw_predictor *predictor;
} scene;

static scene scene_create(void) {
    scene all = {.folder = folder_create(), .dataset = noisy_rows(1, SERIAL, NULL)};
    qw_trainer *trainer = NULL;
    qw_text rows = {0};
    (void)snprintf(all.rows_path, sizeof all.rows_path, "%s/rows.csv", all.folder);
    (void)snprintf(all.path, sizeof all.path, "%s/output", all.folder);
    for (int i = 0; i < 200; i++) qw_text_format(&rows, "%d,0.%d,0.5,0.25,0.%d\n", i % 2, i, i % 7);
    CHECK_OK(qw_file_write(all.rows_path, rows.data, rows.size_bytes, ERR));
    qw_text_free(&rows);
    CHECK_OK(qw_trainer_create(all.dataset, SERIAL, NULL, NULL, &trainer, ERR));
    CHECK_OK(qw_trainer_update(trainer, NULL, ERR));
    all.model = qw_trainer_model(trainer);
    qw_trainer_free(trainer);
    CHECK_OK(qw_predictor_create(all.model, QW_PREDICT_RAW, (qw_rounds){0}, SERIAL, &all.predictor,
                                 ERR));
    return all;
}

static void scene_free(scene *all) {
    qw_predictor_free(all->predictor);
    qw_model_free(all->model);
    qw_dataset_free(all->dataset);
    folder_remove(all->folder);
}

static qw_status save(const scene *all, content what) {
    if (what == DATASET) return qw_dataset_save(all->dataset, all->path, ERR);
    if (what == BINS) return qw_dataset_dump(all->dataset, all->path, ERR);
    if (what == PREDICTIONS)
        return qw_predictor_run_file(all->predictor, all->rows_path, SERIAL, all->path, ERR);
    return qw_model_save(all->model, QW_FORMAT_TEXT, (qw_rounds){0}, QW_IMPORTANCE_SPLIT, all->path,
                         ERR);
}

static void check_holds(const char *path, const char *expected, size_t expected_bytes) {
    char *bytes = NULL;
    size_t size_bytes = 0;
    CHECK_OK(qw_file_read(path, &bytes, &size_bytes, ERR));
    CHECK_INT(size_bytes, expected_bytes);
    CHECK_BYTES(bytes, expected, size_bytes);
    qw_free(bytes);
}

/* Saves with a fault at the n-th call, and returns whether there were that many. */
typedef bool attempt_fn(const scene *all, content what, int64_t n);

static void try_every_point(attempt_fn *attempt) {
    scene all = scene_create();
    for (content what = 0; what < N_CONTENTS; what++) {
        char *whole = NULL;
        size_t size_bytes = 0;
        CHECK_OK(save(&all, what));
        CHECK_OK(qw_file_read(all.path, &whole, &size_bytes, ERR));
        CHECK_OK(qw_file_write(all.path, EARLIER, strlen(EARLIER), ERR));
        const int64_t n_blocks = faults_live_blocks();
        const int n_open = folder_count_entries("/proc/self/fd");
        int64_t n = 1;
        for (; attempt(&all, what, n); n++) check_holds(all.path, EARLIER, strlen(EARLIER));
        CHECK_THAT(n > 3, "only %d faults for content %d", (int)n - 1, (int)what);
        check_holds(all.path, whole, size_bytes);
        CHECK_INT(faults_live_blocks(), n_blocks);
        CHECK_INT(folder_count_entries("/proc/self/fd"), n_open);
        qw_free(whole);
    }
    scene_free(&all);
}

static bool fill_disk(const scene *all, content what, int64_t n) {
    faults_arm_disk(n);
    const qw_status status = save(all, what);
    if (faults_arm_disk(0) > 0) return status != QW_OK;
    CHECK_FAILS(status, QW_ERROR_FILE, "output: No space left");
    CHECK_INT(folder_count_entries(all->folder), 2);
    return true;
}

static bool exhaust_memory(const scene *all, content what, int64_t n) {
    faults_arm(n);
    const qw_status status = save(all, what);
    if (faults_arm(0) > 0) return status != QW_OK;
    CHECK_FAILS(status, QW_ERROR_MEMORY, "memory");
    CHECK_INT(folder_count_entries(all->folder), 2);
    return true;
}

static bool kill_writer(const scene *all, content what, int64_t n) {
    int ending = 0;
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        faults_arm_kill(n);
        _exit((int)save(all, what));
    }
    CHECK(waitpid(child, &ending, 0) == child);
    CHECK(ending == 0 || (WIFSIGNALED(ending) && WTERMSIG(ending) == SIGKILL));
    return ending != 0;
}

TEST(a_full_disk_leaves_the_earlier_file) {
    try_every_point(fill_disk);
}

TEST(a_lack_of_memory_leaves_the_earlier_file) {
    try_every_point(exhaust_memory);
}

TEST(a_kill_leaves_the_earlier_file) {
    try_every_point(kill_writer);
}

/* Bins, trains and predicts on enough rows for each to use threads. Returns a sum of the results.
 */
static double threaded_job(const char *params, int64_t n_rows) {
    static float values[40000][4];
    static double out[40000];
    for (int64_t row = 0; row < n_rows; row++) {
        for (int i = 0; i < 4; i++) values[row][i] = (float)(row * (7 + 4 * i) % 101);
        out[row] = values[row][0] * values[row][1];
    }
    const qw_table table = {.n_rows = n_rows,
                            .n_columns = 4,
                            .values = values,
                            .row_stride_bytes = sizeof values[0],
                            .column_stride_bytes = sizeof(float)};
    const qw_array labels = {.data = out, .dtype = QW_FLOAT64, .length = n_rows};
    qw_status status = QW_OK;
    qw_dataset *dataset = NULL;
    qw_trainer *trainer = NULL;
    qw_model *model = NULL;
    qw_predictor *predictor = NULL;
    double sum = 0;
    QW_TRY(qw_dataset_create(&table, 1, &(qw_dataset_options){.params = params}, &dataset, ERR));
    QW_TRY(qw_dataset_set_field(dataset, QW_FIELD_LABEL, &labels, ERR));
    QW_TRY(qw_trainer_create(dataset, params, NULL, NULL, &trainer, ERR));
    QW_TRY(qw_trainer_update(trainer, NULL, ERR));
    model = qw_trainer_model(trainer);
    QW_TRY(qw_predictor_create(model, QW_PREDICT_RAW, (qw_rounds){0}, params, &predictor, ERR));
    QW_TRY(qw_predictor_run(predictor, &table, NULL, out, n_rows, ERR));
    for (int64_t row = 0; row < n_rows; row++) sum += out[row] * (double)row;
done:
    qw_predictor_free(predictor);
    qw_model_free(model);
    qw_trainer_free(trainer);
    qw_dataset_free(dataset);
    if (status != QW_OK) CHECK_FAILS(status, QW_ERROR_MEMORY, "Cannot start a thread");
    return status == QW_OK ? sum : -1;
}

/* Returns how many of the faults ended the job. The others must not change its result. */
static int fail_each_thread(const char *params, int64_t n_rows) {
    const double expected = threaded_job(params, n_rows);
    const int64_t n_blocks = faults_live_blocks();
    int n_errors = 0;
    int64_t n = 0;
    for (bool has_struck = true; has_struck;) {
        faults_arm_thread(++n);
        const double sum = threaded_job(params, n_rows);
        has_struck = faults_arm_thread(0) == 0;
        CHECK(sum == expected || (has_struck && sum < 0));
        CHECK_INT(faults_live_blocks(), n_blocks);
        n_errors += sum < 0;
    }
    CHECK(expected > 0 && n > 2);
    return n_errors;
}

TEST(the_cpu_does_without_a_thread_that_cannot_start) {
    CHECK_INT(fail_each_thread("device_type=cpu num_threads=3 num_leaves=4", 40000), 0);
}

TEST(a_gpu_without_its_thread_is_an_error) {
    check_needs_emulator();
    CHECK(fail_each_thread("device_type=cuda num_gpu=3 num_threads=1 num_leaves=2", 300) >= 2);
}

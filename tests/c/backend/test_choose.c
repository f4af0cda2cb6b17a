/* The choice of device, on four emulated cards as large as an H100. */
#include <string.h>

#include "backend/choose.h"
#include "backend/cuda/driver.h"
#include "check.h"
#include "emulated.h"
#include "params/params.h"

static const qw_job tiny = {QW_JOB_TRAIN, 1000, 10000, 100, 31, {0}, false};
static const qw_job middling = {QW_JOB_TRAIN, 10000, 200000, 100, 31, {0}, false};
static const qw_job huge = {QW_JOB_TRAIN, 10000000, 280000000, 100, 255, {0}, false};
static qw_devices chosen;

static qw_status choose(const char *text, qw_job job) {
    qw_params *params = NULL;
    emulated_set("gpus", 4);
    CHECK_OK(qw_params_parse(text, &params, ERR));
    const qw_status status = qw_devices_choose(params, &job, &chosen, ERR);
    qw_params_free(params);
    return status;
}

static int32_t only_device(const char *text, qw_job job) {
    CHECK_OK(choose(text, job));
    CHECK_INT(chosen.count, 1);
    return chosen.gpus[0];
}

static qw_job as(qw_job_kind kind, qw_job job) {
    job.kind = kind;
    return job;
}

/* First, since it needs a process in which CUDA has not started. */
TEST(auto_weighs_the_start_of_cuda) {
    emulated_set("sms", 132);
    CHECK_INT(only_device("num_threads=8", tiny), QW_CPU);
    CHECK_INT(only_device("num_threads=8", middling), QW_CPU);
    CHECK_INT(only_device("device_type=cpu", huge), QW_CPU);
    CHECK(!qw_driver_is_started());
    int32_t n_passed_up = 0;
    while (n_passed_up < 50 && only_device("num_threads=8", middling) == QW_CPU) n_passed_up++;
    CHECK(n_passed_up < 50 && chosen.is_automatic && qw_driver_is_started());
    CHECK_INT(emulated_get("contexts", -1), 0);
    CHECK_INT(only_device("num_threads=8", as(QW_JOB_BIN, middling)), QW_CPU);
    CHECK_INT(only_device("num_threads=8", as(QW_JOB_BIN, huge)), 0);

    qw_backend *backend = NULL;
    CHECK_OK(qw_backend_create(0, 1, 0, &backend, ERR));
    qw_backend_free(backend);
    CHECK_INT(only_device("num_threads=8", as(QW_JOB_BIN, middling)), 0);
    CHECK_INT(only_device("num_threads=8", tiny), QW_CPU);
    CHECK_INT(only_device("num_threads=1", (qw_job){QW_JOB_PREDICT, 1, 10, 500, 255, {0}, false}),
              QW_CPU);
    CHECK_INT(only_device("num_threads=8", as(QW_JOB_EXPLAIN, middling)), 0);
}

TEST(auto_weighs_the_size_of_the_card) {
    emulated_set("sms", 2);
    CHECK_INT(only_device("num_threads=64", huge), QW_CPU);
    CHECK_INT(only_device("num_threads=1", huge), 0);
}

TEST(named_cards_are_used_at_any_size) {
    CHECK_INT(only_device("device_type=gpu", tiny), 0);
    CHECK(!chosen.is_automatic);
    CHECK_INT(only_device("gpu_device_id=2", tiny), 2);
    CHECK_INT(only_device("device_type=cpu gpu_device_id=9", tiny), QW_CPU);
    CHECK_INT(only_device("gpu_device_id_list=3,1", as(QW_JOB_BIN, tiny)), 3);
    CHECK_INT(only_device("gpu_device_id=2", as(QW_JOB_PREDICT, tiny)), QW_CPU);
    CHECK_OK(choose("gpu_device_id_list=3,1", tiny));
    CHECK(chosen.count == 2 && chosen.gpus[0] == 3 && chosen.gpus[1] == 1);
    CHECK_OK(choose("num_gpu=3 gpu_device_id=1", tiny));
    CHECK(chosen.count == 3 && chosen.gpus[0] == 1 && chosen.gpus[2] == 3);
}

TEST(cards_that_are_not_there_are_errors) {
    CHECK_FAILS(choose("gpu_device_id=4", tiny), QW_ERROR_DEVICE, "no GPU 4: this process sees 4");
    CHECK_FAILS(choose("num_gpu=5", tiny), QW_ERROR_DEVICE, "no GPU 4");
    CHECK_FAILS(choose("num_gpu=65", tiny), QW_ERROR_ARGUMENT, "the most is 64");
    CHECK_FAILS(choose("num_gpu=2 gpu_device_id=2147483647", tiny), QW_ERROR_DEVICE, "no GPU 2147");
    CHECK_FAILS(choose("num_gpu=3 gpu_device_id_list=0,1", tiny), QW_ERROR_ARGUMENT, "names 2");
}

TEST(rows_on_a_card_stay_there) {
    qw_job job = tiny;
    job.place = (qw_place){.on_gpu = true, .gpu = 2};
    CHECK_INT(only_device("", job), 2);
    CHECK_INT(only_device("gpu_device_id=1", job), 1);
    CHECK_INT(only_device("device_type=cpu", job), QW_CPU);
    CHECK_INT(only_device("device_type=cpu", as(QW_JOB_PREDICT, job)), 2);
    CHECK_INT(only_device("gpu_device_id=1", as(QW_JOB_BIN, job)), 2);
    CHECK(!chosen.is_automatic);
}

static void keep_warning(void *context, qw_log_level level, const char *message) {
    if (level == QW_LOG_WARNING) qw_error_set(context, "%s", message);
}

TEST(only_an_automatic_choice_falls_back) {
    const qw_error cause = {"Out of GPU memory"};
    qw_error warning = {""};
    CHECK_OK(choose("device_type=cuda", tiny));
    CHECK(!qw_devices_fall_back(&chosen, QW_ERROR_MEMORY, &cause));
    CHECK_OK(choose("num_threads=1 verbosity=-1", huge));
    CHECK(!qw_devices_fall_back(&chosen, QW_ERROR_ARGUMENT, &cause));
    qw_set_log_callback(keep_warning, &warning);
    CHECK(qw_devices_fall_back(&chosen, QW_ERROR_MEMORY, &cause));
    qw_set_log_callback(NULL, NULL);
    CHECK(chosen.gpus[0] == QW_CPU && strstr(warning.message, cause.message));
    CHECK(!qw_devices_fall_back(&chosen, QW_ERROR_MEMORY, &cause));
}

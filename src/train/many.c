/* Many trials at once. Each trains on a thread of its own, while the calling thread starts them as
 * their devices have room, and passes on their messages and progress. */
#include "base/log.h"
#include "base/mailbox.h"
#include "base/memory.h"
#include "dataset/dataset.h"
#include "train/trial.h"

enum {
    TRAINERS_PER_GPU = 8, /* that can divide a card among them */
    ROW_BYTES = 48,       /* roughly, of a trainer on the CPU, for each class */
    CELL_BYTES = 16,
};
#define LOOK_S 0.02
#define LOOK_AT_BEGINNER_S 2e-4

typedef enum stage { WAITING, ADMITTED, RUNNING, FINISHED } stage;

typedef struct entry {
    qw_trial_run run;
    struct search *search;
    qw_trial_result *result;
    stage stage;

    /* From its plan. */
    int32_t verbosity;
    int32_t n_iterations;
    int32_t n_usual_threads;
    bool needs_all;     /* it has several ranks, whose exchanges must not cross another's */
    bool is_on_cluster; /* which may call back, and so needs the calling thread */
    struct device *device;
    double host_bytes;
    const struct entry *uploader; /* an earlier one that brings the same rows to its GPU */

    /* Of its present turn. */
    bool is_alone;
    qw_thread thread;
    bool has_ended; /* under the search's lock */
    qw_status status;
    qw_error err;
} entry;

typedef struct device {
    int32_t gpu;
    int32_t n_unfinished;
    int32_t n_running;
    int32_t n_trainers;
    int32_t max_running; /* falls when memory runs out */
    double host_bytes;
    bool is_full; /* while trials are being admitted */
} device;

typedef struct search {
    entry *entries;
    int32_t count;
    int32_t first_unfinished;
    device *devices;
    int32_t n_devices;
    double host_room_bytes;
    bool awaits_upload;

    qw_status status; /* of the first failure */
    qw_error *err;
    atomic_bool is_cancelled;
    qw_mailbox mailbox;
    qw_mutex lock;
    qw_condition wake;
    bool has_news;
} search;

#define EACH_UNFINISHED(self, one)                                \
    for (entry *one = (self)->entries + (self)->first_unfinished; \
         one < (self)->entries + (self)->count; one++)

static int32_t number_of(const entry *one) {
    const qw_trial *trial = one->run.trial;
    return trial->number > 0 ? trial->number : (int32_t)(one - one->search->entries);
}

/* `cause` may be the search's own error. */
static void fail(search *self, const entry *culprit, qw_status status, const qw_error *cause) {
    if (self->status != QW_OK) return;
    self->status = QW_FAIL(self->err, status, "%s", cause->message);
    if (culprit && culprit->run.trial->number >= 0 && status != QW_ERROR_CANCELLED)
        qw_error_prefix(self->err, "Trial %d", number_of(culprit));
    self->is_cancelled = true;
}

/* ---- Planning ------------------------------------------------------------------------------- */

/* A GPU that is started for some of the trials is there for the others, which passed it up. */
static qw_status reconsider_devices(const search *self, qw_error *err) {
    bool starts_gpu = false;
    EACH_UNFINISHED(self, one) {
        const qw_trainer *last = one->run.trainers[one->run.trial->n_folds - 1];
        starts_gpu |= last->devices.is_automatic && !qw_trainer_is_on_cpu(last);
    }
    if (!starts_gpu) return QW_OK;
    EACH_UNFINISHED(self, one) {
        for (int32_t i = 0; i < one->run.trial->n_folds; i++) {
            qw_trainer *trainer = one->run.trainers[i];
            if (qw_trainer_is_on_cpu(trainer))
                QW_CHECK(qw_trainer_choose_devices(trainer, &trainer->devices, err));
        }
    }
    return QW_OK;
}

static device *find_device(search *self, int32_t gpu) {
    for (int32_t i = 0; i < self->n_devices; i++)
        if (self->devices[i].gpu == gpu) return &self->devices[i];
    self->devices[self->n_devices] = (device){.gpu = gpu, .max_running = INT32_MAX};
    return &self->devices[self->n_devices++];
}

/* A system may hand out memory that it cannot back, so failures alone cannot set the turns. */
static double estimate_host_bytes(const qw_trainer *trainer) {
    const qw_dataset *dataset = trainer->sets[0]->dataset;
    const double n_leaves = (double)QW_MIN(trainer->params->num_leaves, dataset->n_rows);
    double total =
        (double)qw_dataset_n_values(dataset) + n_leaves * trainer->binning->n_cells * CELL_BYTES;
    for (int32_t i = 0; i < trainer->n_sets; i++)
        total += (double)trainer->sets[i]->dataset->n_rows * trainer->n_classes * ROW_BYTES;
    return total;
}

static void place(search *self, entry *one) {
    const qw_trial *trial = one->run.trial;
    const qw_trainer *first = one->run.trainers[0];
    one->verbosity = first->params->verbosity;
    one->n_iterations = first->params->num_iterations;
    one->n_usual_threads = qw_thread_count(first->params->num_threads);
    one->device = find_device(self, first->devices.gpus[0]);
    one->device->n_unfinished++;
    for (int32_t i = 0; i < trial->n_folds; i++) {
        const qw_trainer *trainer = one->run.trainers[i];
        one->is_on_cluster |= trainer->cluster != NULL;
        one->needs_all |= trainer->cluster || trainer->devices.count > 1;
        if (qw_trainer_is_on_cpu(trainer)) one->host_bytes += estimate_host_bytes(trainer);
    }
    if (one->device->gpu == QW_CPU) return;
    for (const entry *other = self->entries; other < one && !one->uploader; other++)
        if (other->device == one->device && other->run.trial->sets[0] == trial->sets[0])
            one->uploader = other;
}

static void plan(search *self) {
    qw_error err;
    EACH_UNFINISHED(self, one) {
        qw_status status = qw_trial_plan(&one->run, &err);
        if (status == QW_OK) status = qw_progress("training", 0, 0, &err);
        if (status == QW_OK) continue;
        fail(self, one, status, &err);
        return;
    }
    const qw_status status = reconsider_devices(self, &err);
    if (status != QW_OK) {
        fail(self, NULL, status, &err);
        return;
    }
    EACH_UNFINISHED(self, one) place(self, one);
    self->host_room_bytes = (double)qw_host_free_bytes() / 2;
}

/* ---- A trial's turn ------------------------------------------------------------------------- */

static void take_turn(entry *one) {
    qw_status status = one->run.trainers ? QW_OK : qw_trial_plan(&one->run, &one->err);
    if (status == QW_OK) status = qw_trial_train(&one->run, one->is_alone, one->result, &one->err);
    qw_trial_free_trainers(&one->run);
    one->status = status;
}

static void announce_end(entry *one) {
    search *self = one->search;
    qw_mutex_lock(&self->lock);
    one->has_ended = self->has_news = true;
    qw_condition_wake_all(&self->wake);
    qw_mutex_unlock(&self->lock);
}

static bool may_go_on(void *context, const char *stage_name, int64_t done, int64_t total) {
    (void)stage_name, (void)done, (void)total;
    return !((const search *)context)->is_cancelled;
}

static void work(void *argument) {
    entry *one = argument;
    qw_set_thread_log_callback(qw_mailbox_post, &one->search->mailbox);
    qw_set_progress_callback(may_go_on, one->search);
    take_turn(one);
    announce_end(one);
}

static void count_in(const entry *one, int32_t sign) {
    one->device->n_running += sign;
    one->device->n_trainers += sign * one->run.trial->n_folds;
    one->device->host_bytes += sign * one->host_bytes;
}

/* A trial that ran out of memory among others starts afresh among fewer. */
static void settle(search *self, entry *one) {
    device *own = one->device;
    count_in(one, -1);
    if (one->status == QW_ERROR_MEMORY && !one->is_alone) {
        own->max_running = QW_MAX(QW_MIN(own->max_running - 1, own->n_running), 1);
        one->stage = WAITING;
        qw_log(one->verbosity, QW_LOG_INFO, "Trial %d waits for memory", number_of(one));
        return;
    }
    one->stage = FINISHED;
    own->n_unfinished--;
    if (one->status != QW_OK)
        fail(self, one, one->status, &one->err);
    else if (one->result->best_iteration)
        qw_log(one->verbosity, QW_LOG_INFO, "Trial %d has finished, and its best iteration is %d",
               number_of(one), one->result->best_iteration);
    else
        qw_log(one->verbosity, QW_LOG_INFO, "Trial %d has finished", number_of(one));
}

/* ---- Turns ---------------------------------------------------------------------------------- */

static int32_t count_running(const search *self) {
    int32_t count = 0;
    for (int32_t i = 0; i < self->n_devices; i++) count += self->devices[i].n_running;
    return count;
}

static bool has_room(const search *self, const entry *one) {
    const device *own = one->device;
    if (own->n_running == 0) return true;
    if (own->n_running >= own->max_running) return false;
    if (own->gpu != QW_CPU) return own->n_trainers < TRAINERS_PER_GPU;
    return own->n_running < one->n_usual_threads &&
           own->host_bytes + one->host_bytes <= self->host_room_bytes;
}

/* Each device takes its trials in order. */
static void admit(search *self) {
    self->awaits_upload = false;
    for (int32_t i = 0; i < self->n_devices; i++) self->devices[i].is_full = false;
    EACH_UNFINISHED(self, one) {
        if (one->needs_all && one->stage != FINISHED &&
            (one->stage != WAITING || count_running(self) > 0))
            return;
        device *own = one->device;
        if (one->stage != WAITING || own->is_full) continue;
        own->is_full = !has_room(self, one);
        if (!own->is_full && one->uploader && !one->uploader->run.has_begun)
            own->is_full = self->awaits_upload = true;
        if (own->is_full) continue;
        one->stage = ADMITTED;
        one->is_alone = one->needs_all || own->max_running == 1 || own->n_unfinished == 1;
        count_in(one, 1);
        if (one->needs_all) return;
    }
}

static int32_t share_of_threads(const entry *one) {
    const device *own = one->device;
    const int32_t n_sharers =
        own->gpu == QW_CPU ? own->n_running : QW_MIN(own->n_unfinished, TRAINERS_PER_GPU);
    return QW_MAX(one->n_usual_threads / (one->is_alone ? 1 : n_sharers), 1);
}

/* Returns whether any trial has had its whole turn, on this thread. */
static bool start_admitted(search *self) {
    bool has_ended = false;
    EACH_UNFINISHED(self, one) {
        if (one->stage != ADMITTED && one->stage != RUNNING) continue;
        one->run.n_threads = share_of_threads(one);
        if (one->stage == RUNNING) continue;
        one->stage = RUNNING;
        one->has_ended = false;
        if (!one->is_on_cluster && qw_thread_start(&one->thread, work, one) == 0) continue;
        if (self->is_cancelled)
            one->status = QW_ERROR_CANCELLED;
        else
            take_turn(one);
        settle(self, one);
        has_ended = true;
    }
    return has_ended;
}

static void await_news(search *self) {
    qw_mutex_lock(&self->lock);
    if (!self->has_news)
        qw_condition_wait_for(&self->wake, &self->lock,
                              self->awaits_upload ? LOOK_AT_BEGINNER_S : LOOK_S);
    self->has_news = false;
    qw_mutex_unlock(&self->lock);
}

static void collect(search *self) {
    EACH_UNFINISHED(self, one) {
        if (one->stage != RUNNING) continue;
        qw_mutex_lock(&self->lock);
        const bool has_ended = one->has_ended;
        qw_mutex_unlock(&self->lock);
        if (!has_ended) continue;
        qw_thread_join(&one->thread);
        qw_mailbox_deliver(&self->mailbox);
        settle(self, one);
    }
    qw_mailbox_deliver(&self->mailbox);
    while (self->first_unfinished < self->count &&
           self->entries[self->first_unfinished].stage == FINISHED)
        self->first_unfinished++;
}

static void report_progress(search *self) {
    int64_t done = 0;
    int64_t total = 0;
    for (const entry *one = self->entries; one < self->entries + self->count; one++) {
        done += one->stage == FINISHED ? one->n_iterations : one->run.n_done;
        total += one->n_iterations;
    }
    qw_error err;
    const qw_status status = qw_progress("training", done, total, &err);
    if (status != QW_OK) fail(self, NULL, status, &err);
}

static void take_turns(search *self) {
    while (self->status == QW_OK ? self->first_unfinished < self->count : count_running(self) > 0) {
        if (self->status == QW_OK) admit(self);
        if (!start_admitted(self)) await_news(self);
        collect(self);
        if (self->status == QW_OK) report_progress(self);
    }
}

static qw_status run_trials(const qw_trial *trials, int32_t count, bool is_cv,
                            qw_trial_result *results, qw_error *err) {
    if (count < 0) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The number of trials is %d", count);
    if (count > 0 && (!trials || !results))
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The trials or the place for their results is NULL");
    for (int32_t i = 0; i < count; i++) results[i] = (qw_trial_result){0};
    qw_status status = QW_OK;
    search self = {.count = count,
                   .err = err,
                   .mailbox = QW_MAILBOX_INIT,
                   .lock = QW_MUTEX_INIT,
                   .wake = QW_CONDITION_INIT};
    QW_TRY(QW_CALLOC(&self.devices, count, err));
    QW_TRY(QW_CALLOC(&self.entries, count, err));
    for (int32_t i = 0; i < count; i++) {
        entry *one = &self.entries[i];
        one->run.trial = &trials[i];
        one->run.is_cv = is_cv;
        one->search = &self;
        one->result = &results[i];
    }
    plan(&self);
    take_turns(&self);
    status = self.status;
    for (int32_t i = 0; i < count; i++) qw_trial_free_trainers(&self.entries[i].run);
    if (status != QW_OK) qw_trial_results_free(results, count);
done:
    qw_free(self.entries);
    qw_free(self.devices);
    return status;
}

qw_status qw_train_many(const qw_trial *trials, int32_t count, qw_trial_result *results,
                        qw_error *err) {
    return run_trials(trials, count, false, results, err);
}

qw_status qw_cv_many(const qw_trial *trials, int32_t count, qw_trial_result *results,
                     qw_error *err) {
    return run_trials(trials, count, true, results, err);
}

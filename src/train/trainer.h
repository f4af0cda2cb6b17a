/* A run of training, as the files of the boosting loop share it.
 *
 * The model is the truth, and only the calling thread changes it, between jobs. In a job every
 * member of the team runs the same program on its own rows and comes to the same trees; those of
 * the first member go into the model.
 *
 * The files of this folder:
 *
 *   trainer.c, settings.c, agree.c  starting a run: its data, parameters and checks
 *   create_model                    the empty model that a run starts from
 *   encode                          encoding its category columns
 *   base_objective                  the objective of a run that continues a model
 *   class_objective                 and that for labels that are named classes
 *   split.c                         rows divided at random, into folds or a held-out part
 *   run.c, evaluate.c, stopping     the loop over rounds, with metrics and early stopping
 *   many.c, trial, folds            many runs at once; one of them; folds that advance in step
 *   job.c, worker.c                 work for the team, and what each member needs for it
 *   round                           one round
 *   shared_round.c, sketch          one whose outputs share a tree; what its splits are found on
 *   resident                        rounds that a GPU has trained ahead of the caller
 *   random_state, sample, scale     its draws, its rows, and its gradients as integers
 *   grower.h, grow/                 growing its trees; grow/state.h has the map
 *   leaves, linear, solve           fitting their leaves
 *   convert                         splits as bins, and as values
 *   dart                            dropping earlier rounds
 *   baseline.c, fitted_values.c     the baseline hazard of Cox's model; what `normal` has fitted
 *   history.c, tree_list            adding rounds to the model, and taking them out
 *   scored_set, apply_trees         keeping the scores of a set of rows up to date
 *   replay, refit.c                 going through a model's rounds again
 *   arrays                          the caller's arrays, to and from a share
 */
#ifndef QW_TRAIN_TRAINER_H
#define QW_TRAIN_TRAINER_H

#include "objective/objective.h"
#include "train/dart.h"
#include "train/grower.h"
#include "train/random_state.h"
#include "train/scored_set.h"

#define QW_FOREST_WITH_INIT_SCORE \
    "boosting=rf cannot be used with init_score: a mean of trees has no offset"

/* What one member needs to train. Like the parts of a set, it is built when first needed. */
typedef struct qw_worker {
    const qw_share *share; /* of the training set */
    qw_objective *objective;
    double *initial_scores; /* the objective's, on the host; NULL until asked for */
    qw_grower *grower;
    int32_t gradient_bits; /* that the grower was made for */

    /* Back-end memory; NULL if the parameters have no use for it. */
    qw_gradient *gradients;
    qw_gradient *quantized; /* if leaves need the true gradients afterwards */
    qw_gradient *fixed;     /* a random forest's, which all rounds start from */
    double *undropped;      /* DART: the scores without the dropped trees */
    qw_gradient *sketch;    /* of a shared tree */
    uint8_t *is_labelled;   /* for a shared tree: whether a row has any known label */
    uint8_t *in_bag;
    uint8_t *known_in_bag; /* those of its rows that have a label for the present tree */

    bool has_fixed;
    bool has_undropped; /* for the coming round */
    int64_t n_bags;     /* `in_bag` is the last of so many; 0 if it is no bag */

    struct qw_resident_run *resident; /* rounds that the GPU works ahead on, or NULL */
    bool needs_waves;                 /* it cannot, with these data and parameters */
    bool has_lacked_histograms;       /* in those rounds, so they now keep them all */
} qw_worker;

typedef struct qw_device_name {
    char text[256];
} qw_device_name;

/* qw_trainer_count_fitted() of the first `n_trees`. Zeroed when any of them changes. */
typedef struct qw_fitted_count {
    int32_t n_trees;
    double sum;
} qw_fitted_count;

struct qw_trainer {
    qw_params *params;
    qw_binning *binning;        /* the Datasets', until the run begins and encodes it */
    qw_cluster *cluster;        /* borrowed from the training set, or NULL */
    int64_t n_cluster_failures; /* as of the last call */
    int32_t n_classes;          /* trees in a round */
    qw_metric_label *metrics;
    int32_t n_metrics;

    qw_model *model;
    qw_tree_list trees; /* the model's, as of `model_version` */
    uint64_t model_version;
    qw_tree_list base; /* the trees that the run started from */
    qw_fitted_count fitted;

    /* What continued training needs besides the trees. */
    qw_random_state random_state;
    qw_dart dart;
    float *objective_state;
    int32_t objective_state_size;

    /* One for each round that can be rolled back. */
    qw_drop *history;
    int32_t n_own_rounds;
    size_t history_capacity;
    int32_t n_unsettled_rounds; /* still to pass after an edit or a rollback, before a GPU works
                                   ahead */

    qw_scored_set **sets; /* the training data first */
    int32_t n_sets;

    qw_devices devices;
    qw_team *team;
    qw_worker workers[QW_MAX_GPUS];
    qw_device_name device; /* outlasts the team */

    /* For a run among others. */
    int32_t n_usual_threads; /* what `num_threads` meant when the team was made */
    int32_t max_threads;     /* its share of them, or 0 for all */
    qw_pool *pool_of_folds;  /* if it is the first of folds that train side by side */
    bool waits_for_memory;   /* so a GPU's lack of it is no reason to move to the CPU */
};

static inline int32_t qw_trainer_n_rounds(const qw_trainer *trainer) {
    return trainer->trees.count / trainer->n_classes;
}

static inline qw_status qw_trainer_check(const qw_trainer *trainer, qw_error *err) {
    return trainer ? QW_OK : QW_FAIL(err, QW_ERROR_ARGUMENT, "The trainer is NULL");
}

static inline int32_t qw_trainer_n_threads(const qw_trainer *trainer) {
    return trainer->max_threads ? QW_MIN(trainer->max_threads, trainer->n_usual_threads)
                                : trainer->n_usual_threads;
}

static inline bool qw_trainer_is_on_cpu(const qw_trainer *trainer) {
    return trainer->devices.gpus[0] == QW_CPU;
}

/* ---- trainer.c ------------------------------------------------------------------------------ */

/* Making a trainer and adding its validation sets, in two halves. The first checks what it can and
 * chooses the devices, and the second takes memory there. `*out` is the caller's even on failure.
 */
qw_status qw_trainer_plan(qw_dataset *const *sets, int32_t n_sets, const char *params,
                          qw_trainer **out, qw_error *err);
qw_status qw_trainer_begin(qw_trainer *trainer, qw_error *err);

/* A run that has begun on the CPU builds its state again if this changes its number of threads. */
qw_status qw_trainer_limit_threads(qw_trainer *trainer, int32_t max_threads, qw_error *err);

/* ---- job.c: for the calling thread ---------------------------------------------------------- */

/* Takes in what the caller has done to the model and the Datasets since the last call. */
qw_status qw_trainer_refresh(qw_trainer *trainer, qw_error *err);

/* Runs a job on the team, and again on the CPU if a GPU that nobody asked for lets it down. After a
 * failure nothing is left on the devices. */
qw_status qw_trainer_perform(qw_trainer *trainer, qw_job_fn *job, void *context, qw_error *err);

/* Passes a failure that came before a job to the processes that wait in that job. */
void qw_trainer_tell_ranks(qw_trainer *trainer, qw_status status, qw_error *err);

/* Returns the outcome of the checks before a job, after doing that if they failed. */
static inline qw_status qw_trainer_gate(qw_trainer *trainer, qw_status status, qw_error *err) {
    if (status != QW_OK) qw_trainer_tell_ranks(trainer, status, err);
    return status;
}

void qw_trainer_release_workers(qw_trainer *trainer);
void qw_trainer_release(qw_trainer *trainer);
void qw_trainer_close_team(qw_trainer *trainer);

/* ---- agree.c -------------------------------------------------------------------------------- */

/* Fails unless all processes continue the same model, with the same forced splits. */
qw_status qw_trainer_agree_on_inputs(const qw_trainer *trainer, qw_error *err);

/* ---- history.c: changing the model ---------------------------------------------------------- */

qw_status qw_trainer_change_model(qw_trainer *trainer, const qw_model_change *change,
                                  qw_error *err);

/* These read what the model records for continued training: the first before the workers are
 * prepared, and the second after. */
qw_status qw_trainer_resume(qw_trainer *trainer, qw_error *err);
qw_status qw_trainer_resume_random_state(qw_trainer *trainer, qw_error *err);

typedef struct qw_finished_round {
    qw_tree **trees;
    qw_random_state random_state;
    float *objective_state;
    int32_t objective_state_size;
    double hidden_rate; /* the trees' rate if a bias has reset their shrinkage, otherwise 0 */
} qw_finished_round;

/* Adds the round to the model, or changes nothing. Takes the drop and the state, if it succeeds. */
qw_status qw_trainer_commit(qw_trainer *trainer, qw_finished_round *round, qw_drop *drop,
                            qw_error *err);

/* Comes before the trainer's list of trees changes other than by a round. */
qw_status qw_trainer_expect_change(qw_trainer *trainer, qw_error *err);

/* Takes the last rounds out of the model. */
qw_status qw_trainer_remove_rounds(qw_trainer *trainer, int32_t count, qw_error *err);
void qw_trainer_forget_history(qw_trainer *trainer);

/* The learning rate of the model's first round, which its bias hides; 0 if it is not recorded. */
qw_status qw_trainer_first_rate(const qw_trainer *trainer, double *out, qw_error *err);

/* ---- settings.c ----------------------------------------------------------------------------- */

/* Gives a new trainer its parameters, checked against the Dataset. `base` may be NULL. */
qw_status qw_trainer_read_params(qw_trainer *trainer, const qw_dataset *dataset, const char *text,
                                 const qw_model *base, qw_error *err);
qw_status qw_trainer_choose_devices(const qw_trainer *trainer, qw_devices *out, qw_error *err);

/* Fails unless the ranks have the same parameters and as many trees. For jobs. */
qw_status qw_trainer_agree(const qw_trainer *trainer, const qw_member *member, qw_error *err);

/* ---- worker.c: for jobs --------------------------------------------------------------------- */

/* Builds whatever the member lacks, apart from scores. A qw_job_fn, whose context is the trainer.
 */
qw_status qw_worker_prepare(void *context, const qw_member *member, qw_error *err);
void qw_worker_release(qw_worker *worker);
void qw_worker_drop_objective(qw_worker *worker);

/* What a first tree adds to its leaves, and what it gives if it has only one. */
typedef struct qw_start_score {
    double bias;
    double constant;
} qw_start_score;

/* One for each class. All ranks call it together. */
qw_status qw_worker_start_scores(qw_trainer *trainer, int32_t member, qw_start_score *out,
                                 qw_error *err);

/* Fills `undropped` from scores that follow the model, unless that has been done. */
qw_status qw_worker_drop(qw_trainer *trainer, int32_t member, const qw_drop *drop, qw_error *err);

/* ---- evaluate.c ----------------------------------------------------------------------------- */

/* Puts a set on the devices, which shows whether the metrics accept its fields. */
qw_status qw_trainer_open_set(qw_trainer *trainer, int32_t set, qw_error *err);

/* Turns a random forest's sums into means, in back-end memory that the caller frees. */
qw_status qw_trainer_average(const qw_trainer *trainer, const qw_scored_set_part *part,
                             int32_t n_rounds, double **out, qw_error *err);

/* ---- baseline.c ----------------------------------------------------------------------------- */

/* qw_trainer_fit_baseline() after a change of the model that cannot be taken back. If memory or
 * the device fails it only warns, since the caller would otherwise make the change again. */
qw_status qw_trainer_renew_baseline(qw_trainer *trainer, qw_error *err);

/* ---- fitted_values.c ------------------------------------------------------------------------ */

/* The splits and linear terms of the first output's trees, each times its tree's shrinkage. */
qw_status qw_trainer_count_fitted(qw_trainer *trainer, double *out, qw_error *err);

/* ---- round.c -------------------------------------------------------------------------------- */

typedef struct qw_round_request {
    const qw_array *derivatives; /* the caller's gradients and hessians, or NULL */
    int64_t n_done;              /* for reports of progress */
    int64_t n_total;
} qw_round_request;

qw_status qw_trainer_round(qw_trainer *trainer, const qw_round_request *request, bool *no_split,
                           qw_error *err);

#endif

/* Boosters, and training them. */
#include "adapter.h"

/* At the highest verbosity a run's end has messages too. */
static void free_trainer(qw_trainer *trainer) {
    (void)begin_call();
    qw_trainer_free(trainer);
    (void)end_call();
}

/* Evaluates a call on a booster that can train, with its lock held alone. */
#define TRAINING(booster, call) (check_trains(booster) ? -1 : WRITING(booster, call))

static void adopt(BoosterHandle booster) {
    if (!begin_adoption(&booster->process)) return;
    booster->is_torn |= booster->is_being_written;
    booster->is_being_written = false;
    booster->lock = (qw_shared_mutex)QW_SHARED_MUTEX_INIT;
    end_adoption(&booster->process);
}

void lock_booster(BoosterHandle booster, bool alone) {
    adopt(booster);
    qw_shared_mutex_lock(&booster->lock, alone);
    if (alone) booster->is_being_written = true;
}

int unlock_booster(BoosterHandle booster, int outcome) {
    const bool alone = booster->is_being_written;
    if (alone) booster->is_being_written = false;
    qw_shared_mutex_unlock(&booster->lock, alone);
    return outcome;
}

static int check_trains(BoosterHandle booster) {
    NEED(booster);
    adopt(booster);
    if (booster->is_torn)
        return REFUSE("This process was forked in the middle of a round of this booster, so it "
                      "cannot go on with that run");
    return booster->is_loaded ? REFUSE("A booster that was loaded has no training data") : 0;
}

int booster_wrap(qw_model *model, BoosterHandle *out) {
    if (allocate_bytes((void *)out, 1, sizeof **out) != 0) {
        qw_model_free(model);
        return -1;
    }
    (*out)->model = model;
    (*out)->is_loaded = model != NULL;
    return 0;
}

int LGBM_BoosterFree(BoosterHandle h) {
    if (!h) return 0;
    kept_predictor_free(&h->kept);
    adopt(h);
    if (!h->is_torn) free_trainer(h->trainer);
    qw_model_free(h->model);
    for (int i = 0; i < h->n_sets; i++) LGBM_DatasetFree(h->sets[i]);
    for (int i = 0; i < h->n_params; i++) free(h->params[i]);
    free((void *)h->sets);
    free((void *)h->params);
    free(h);
    return 0;
}

/* ---- Parameters and data -------------------------------------------------------------------- */

/* `list` is the address of an array of `count` pointers, which gets room for one more. */
static int make_room(void *list, int count) {
    void *items;
    memcpy((void *)&items, list, sizeof items);
    void *more = realloc(items, ((size_t)count + 1) * sizeof(void *));
    if (!more) return REFUSE("Out of memory");
    memcpy(list, (void *)&more, sizeof more);
    return 0;
}

static int note_objective(BoosterHandle booster, const char *params) {
    char *objective;
    bool is_given;
    CHECK(result(qw_params_value(params, "objective", &objective, &is_given, ERR)));
    if (is_given) booster->is_custom = strcmp(objective, "custom") == 0;
    qw_free(objective);
    return 0;
}

/* Creates the trainer, or changes its parameters. They are kept, since a merge needs them again. */
static int apply_params(BoosterHandle booster, const char *params) {
    char *own;
    CHECK(make_room((void *)&booster->params, booster->n_params));
    CHECK(with_verbosity(params, &own));
    const qw_status status = booster->trainer ? qw_trainer_set_params(booster->trainer, own, ERR)
                                              : qw_trainer_create(booster->sets[0]->core, own, NULL,
                                                                  NULL, &booster->trainer, ERR);
    if (result(status) != 0) {
        free(own);
        return -1;
    }
    booster->params[booster->n_params++] = own;
    return note_objective(booster, own);
}

static void hold(BoosterHandle booster, int set, DatasetHandle dataset) {
    dataset->n_references++;
    if (set < booster->n_sets) {
        LGBM_DatasetFree(booster->sets[set]);
    } else {
        booster->n_sets++;
    }
    booster->sets[set] = dataset;
}

int LGBM_BoosterCreate(DatasetHandle train_data, const char *params, BoosterHandle *out) {
    BoosterHandle booster;
    NEED(train_data, (void *)out);
    CHECK(booster_wrap(NULL, &booster));
    int outcome = make_room((void *)&booster->sets, 0);
    if (!outcome) hold(booster, 0, train_data);
    if (!outcome) outcome = apply_params(booster, params);
    if (outcome) {
        LGBM_BoosterFree(booster);
        return outcome;
    }
    booster->model = qw_trainer_model(booster->trainer);
    *out = booster;
    return 0;
}

int LGBM_BoosterResetParameter(BoosterHandle h, const char *params) {
    return TRAINING(h, apply_params(h, params));
}

static int64_t count_scores(BoosterHandle booster, DatasetHandle dataset) {
    return qw_dataset_n_rows(dataset->core) * qw_model_describe(booster->model).n_trees_per_round;
}

/* Row after row, for free(). `by_class` may be NULL for zeros. */
static int as_base_scores(BoosterHandle booster, DatasetHandle dataset, const double *by_class,
                          qw_array *out) {
    const int64_t n_rows = qw_dataset_n_rows(dataset->core);
    const int64_t length = count_scores(booster, dataset);
    double *scores;
    CHECK(ALLOCATE(&scores, length));
    for (int64_t i = 0; by_class && i < length; i++) {
        scores[i % n_rows * (length / n_rows) + i / n_rows] = by_class[i];
    }
    *out = (qw_array){.data = scores, .dtype = QW_FLOAT64, .length = length};
    return 0;
}

/* LightGBM's callers put a merged model's predictions into the initial scores themselves. */
static int initial_scores(BoosterHandle booster, DatasetHandle dataset, qw_array *out) {
    qw_array field;
    CHECK(result(qw_dataset_field(dataset->core, QW_FIELD_INIT_SCORE, &field, ERR)));
    if (field.length > 0 && field.length != count_scores(booster, dataset)) {
        return REFUSE("The initial scores do not have a value for each row and class");
    }
    return as_base_scores(booster, dataset, field.length > 0 ? field.data : NULL, out);
}

/* Set 0 replaces the training data; any other is added. */
static int attach(BoosterHandle booster, int set, DatasetHandle dataset) {
    qw_array scores = {0};
    NEED(dataset);
    CHECK(make_room((void *)&booster->sets, booster->n_sets));
    if (booster->base_is_in_scores) CHECK(initial_scores(booster, dataset, &scores));
    const qw_status status = (set == 0 ? qw_trainer_set_dataset : qw_trainer_add_validation)(
        booster->trainer, dataset->core, scores.data ? &scores : NULL, ERR);
    free((void *)scores.data);
    if (status == QW_OK) hold(booster, set, dataset);
    return result(status);
}

int LGBM_BoosterAddValidData(BoosterHandle h, DatasetHandle valid_data) {
    return TRAINING(h, attach(h, h->n_sets, valid_data));
}

int LGBM_BoosterResetTrainingData(BoosterHandle h, DatasetHandle train_data) {
    return TRAINING(h, attach(h, 0, train_data));
}

/* ---- Merging -------------------------------------------------------------------------------- */

static int present_scores(BoosterHandle booster, int set, qw_array *out) {
    DatasetHandle dataset = booster->sets[set];
    if (qw_model_describe(booster->model).n_rounds == 0)
        return initial_scores(booster, dataset, out);
    const int64_t length = count_scores(booster, dataset);
    double *by_class;
    CHECK(ALLOCATE(&by_class, length));
    int outcome =
        result(qw_trainer_scores(booster->trainer, set, true, by_class, length, NULL, ERR));
    if (!outcome) outcome = as_base_scores(booster, dataset, by_class, out);
    free(by_class);
    return outcome;
}

/* A trainer like the booster's that starts after `base`, from the scores as they are. */
static int restart(BoosterHandle booster, const qw_model *base, qw_trainer **out) {
    for (int set = 0; set < booster->n_sets; set++) {
        qw_dataset *dataset = booster->sets[set]->core;
        qw_array scores;
        CHECK(present_scores(booster, set, &scores));
        const qw_status status =
            set == 0 ? qw_trainer_create(dataset, booster->params[0], base, &scores, out, ERR)
                     : qw_trainer_add_validation(*out, dataset, &scores, ERR);
        free((void *)scores.data);
        CHECK(result(status));
    }
    for (int i = 1; i < booster->n_params; i++) {
        CHECK(result(qw_trainer_set_params(*out, booster->params[i], ERR)));
    }
    return 0;
}

/* A trainer's scores follow its model, whereas LightGBM's stay as they are. */
static int merge(BoosterHandle booster, const qw_model *other) {
    if (!booster->trainer) return result(qw_model_merge(booster->model, other, ERR));
    const bool has_trees = qw_model_describe(booster->model).n_rounds > 0;
    qw_model *both = NULL;
    qw_trainer *trainer = NULL;
    int outcome = 0;
    if (has_trees) outcome = result(qw_model_copy(booster->model, (qw_rounds){0}, &both, ERR));
    if (has_trees && !outcome) outcome = result(qw_model_merge(both, other, ERR));
    if (!outcome) outcome = restart(booster, has_trees ? both : other, &trainer);
    qw_model_free(both);
    if (outcome) {
        free_trainer(trainer);
        return outcome;
    }
    free_trainer(booster->trainer);
    qw_model_free(booster->model);
    booster->trainer = trainer;
    booster->model = qw_trainer_model(trainer);
    booster->generation++;
    booster->base_is_in_scores = !has_trees;
    return 0;
}

/* Copying first means that two boosters' locks are never held together. */
int LGBM_BoosterMerge(BoosterHandle h, BoosterHandle other_handle) {
    qw_model *other;
    NEED(h, other_handle);
    CHECK(READING(other_handle,
                  result(qw_model_copy(other_handle->model, (qw_rounds){0}, &other, ERR))));
    const int outcome = WRITING(h, merge(h, other));
    qw_model_free(other);
    return outcome;
}

/* ---- Rounds --------------------------------------------------------------------------------- */

int LGBM_BoosterUpdateOneIter(BoosterHandle h, int *no_split) {
    bool is_done = false;
    NEED(no_split);
    CHECK(TRAINING(h, result(qw_trainer_update(h->trainer, &is_done, ERR))));
    *no_split = is_done;
    return 0;
}

static int update_custom(BoosterHandle booster, const float *gradients, const float *hessians,
                         bool *no_split) {
    const int64_t length = count_scores(booster, booster->sets[0]);
    const qw_array first = {.data = gradients, .dtype = QW_FLOAT32, .length = length};
    const qw_array second = {.data = hessians, .dtype = QW_FLOAT32, .length = length};
    return result(qw_trainer_update_custom(booster->trainer, &first, &second, no_split, ERR));
}

int LGBM_BoosterUpdateOneIterCustom(BoosterHandle h, const float *grad, const float *hess,
                                    int *no_split) {
    bool is_done = false;
    NEED(grad, hess, no_split);
    CHECK(TRAINING(h, update_custom(h, grad, hess, &is_done)));
    *no_split = is_done;
    return 0;
}

int LGBM_BoosterRollbackOneIter(BoosterHandle h) {
    return TRAINING(h, result(qw_trainer_rollback(h->trainer, ERR)));
}

int LGBM_BoosterRefit(BoosterHandle h, const int32_t *leaf_preds, int32_t nrow, int32_t ncol) {
    const qw_array leaves = {.data = leaf_preds, .dtype = QW_INT32, .length = (int64_t)nrow * ncol};
    return TRAINING(h, result(qw_trainer_refit(h->trainer, &leaves, ERR)));
}

/* ---- Metrics and scores --------------------------------------------------------------------- */

static int list_metrics(BoosterHandle booster, const name_buffers *names) {
    CHECK(start_names(names, booster->trainer ? qw_trainer_n_metrics(booster->trainer) : 0));
    for (int i = 0; i < *names->count; i++) {
        give_name(names, i, qw_trainer_metric(booster->trainer, i).name);
    }
    return 0;
}

int LGBM_BoosterGetEvalNames(BoosterHandle h, int len, int *out_len, size_t buffer_len,
                             size_t *out_buffer_len, char **out_strs) {
    const name_buffers names = {len, buffer_len, out_strs, out_len, out_buffer_len};
    NEED(h);
    return READING(h, list_metrics(h, &names));
}

int LGBM_BoosterGetEvalCounts(BoosterHandle h, int *out_len) {
    size_t longest;
    return LGBM_BoosterGetEvalNames(h, 0, out_len, 0, &longest, NULL);
}

int LGBM_BoosterGetEval(BoosterHandle h, int data_idx, int *out_len, double *out_results) {
    CHECK(LGBM_BoosterGetEvalCounts(h, out_len));
    if (*out_len == 0) return 0;
    return TRAINING(h, result(qw_trainer_evaluate(h->trainer, data_idx, out_results, ERR)));
}

static int measure_set(BoosterHandle booster, int set, int64_t *out) {
    NEED(out);
    if (set < 0 || set >= booster->n_sets) {
        return REFUSE("There is no data set %d: the booster has %d", set, booster->n_sets);
    }
    *out = count_scores(booster, booster->sets[set]);
    return 0;
}

int LGBM_BoosterGetNumPredict(BoosterHandle h, int data_idx, int64_t *out_len) {
    return TRAINING(h, measure_set(h, data_idx, out_len));
}

int LGBM_BoosterGetPredict(BoosterHandle h, int data_idx, int64_t *out_len, double *out_result) {
    CHECK(LGBM_BoosterGetNumPredict(h, data_idx, out_len));
    return TRAINING(h, result(qw_trainer_scores(h->trainer, data_idx, h->is_custom && data_idx == 0,
                                                out_result, *out_len, NULL, ERR)));
}

/* A run's parameters: taking them in, and changing them between rounds. */
#include "base/log.h"
#include "base/memory.h"
#include "cluster/cluster.h"
#include "dataset/dataset.h"
#include "dataset/label_columns.h"
#include "train/base_objective.h"
#include "train/class_objective.h"
#include "train/resident.h"
#include "train/sample.h"

#define CHANGED(before, after, name) has_changed(before, after, QW_PARAM_##name)

static bool has_changed(const qw_params *before, const qw_params *after, qw_param_id id) {
    const char *a = before->given[id];
    const char *b = after->given[id];
    return a && b ? strcmp(a, b) != 0 : a != b;
}

static qw_status adopt_dataset(const qw_params *given, const qw_params *built,
                               const qw_schema *schema, qw_params **out, qw_error *err) {
    const qw_column_names columns = {schema->has_names ? (const char *const *)schema->names : NULL,
                                     (const char *const *)schema->plain_names, schema->n_columns};
    qw_params *numbered = NULL;
    QW_CHECK(qw_params_number_columns(given, &columns, &numbered, err));
    const qw_status status = qw_params_adopt_dataset(numbered, built, out, err);
    qw_params_free(numbered);
    return status;
}

static qw_status fit_to_dataset(const qw_params *given, const qw_dataset *dataset,
                                int32_t n_label_columns, qw_params **out, qw_error *err) {
    qw_params built = *dataset->params;
    /* A Dataset with the raw values of linear trees serves plain ones too. */
    if (QW_GIVEN(given, linear_tree) && !given->linear_tree) {
        built.linear_tree = false;
        built.given[QW_PARAM_linear_tree] = given->given[QW_PARAM_linear_tree];
    }
    QW_CHECK(qw_params_check_dataset(&built, given, err));
    QW_CHECK(qw_params_check_leaf_size(given, qw_dataset_leaf_sizes(dataset).least, err));
    QW_CHECK(adopt_dataset(given, &built, dataset->schema, out, err));
    QW_CHECK(qw_params_fit_labels(*out, n_label_columns, err));
    return qw_params_check_training(*out, dataset->binning->n_inputs, err);
}

static qw_status list_metrics(const qw_params *params, qw_metric_label **out, qw_error *err) {
    const int32_t count = qw_metrics_count(params);
    QW_CHECK(QW_MALLOC(out, count, err));
    for (int32_t i = 0; i < count; i++) (*out)[i] = qw_metrics_label(params, i);
    return QW_OK;
}

/* LightGBM passes over these in silence. */
static void advise(const qw_params *params) {
    const bool by_label = params->pos_bagging_fraction < 1 || params->neg_bagging_fraction < 1;
    const char *advice = NULL;
    if ((params->bagging_fraction < 1 || by_label) && params->bagging_freq <= 0)
        advice = "Bagging is off: its fractions need a bagging_freq above 0";
    else if (by_label && !qw_is_bagging_by_label(params))
        advice = "pos_bagging_fraction and neg_bagging_fraction have no effect: they need "
                 "objective=binary, without GOSS or bagging_by_query";
    if (advice) qw_log(params->verbosity, QW_LOG_WARNING, "%s", advice);
    if (params->linear_tree && qw_has_monotone_column(params))
        qw_log(params->verbosity, QW_LOG_WARNING,
               "To keep monotone_constraints, the slopes of linear_tree are 0 in leaves below a "
               "split on a constrained feature");
}

qw_status qw_trainer_read_params(qw_trainer *trainer, const qw_dataset *dataset, const char *text,
                                 const qw_model *base, qw_error *err) {
    qw_status status = QW_OK;
    qw_params *given = NULL;
    qw_params *inherited = NULL;
    int32_t n_label_columns = 0;
    QW_TRY(qw_label_columns_count(dataset, &n_label_columns, err));
    QW_TRY(qw_params_parse(text, &given, err));
    const qw_levels *classes = qw_dataset_classes(dataset);
    QW_TRY(qw_check_same_classes(classes, qw_model_classes(base), err));
    if (base) QW_TRY(qw_objective_inherit(base, given, &inherited, err));
    if (classes && !base) QW_TRY(qw_objective_for_classes(classes, given, &inherited, err));
    QW_TRY(fit_to_dataset(inherited ? inherited : given, dataset, n_label_columns, &trainer->params,
                          err));
    QW_TRY(list_metrics(trainer->params, &trainer->metrics, err));
    trainer->n_metrics = qw_metrics_count(trainer->params);
    advise(trainer->params);
done:
    qw_params_free(inherited);
    qw_params_free(given);
    return status;
}

qw_status qw_trainer_choose_devices(const qw_trainer *trainer, qw_devices *out, qw_error *err) {
    const qw_dataset *dataset = trainer->sets[0]->dataset;
    enum { OUTPUTS_PER_TREE = 16 }; /* the passes over so many cost about as much as a tree */
    const int64_t round_trees = qw_shares_trees(trainer->params)
                                    ? 1 + trainer->n_classes / OUTPUTS_PER_TREE
                                    : trainer->n_classes;
    const qw_job job = {.kind = QW_JOB_TRAIN,
                        .n_rows = dataset->n_rows,
                        .n_values = qw_dataset_n_values(dataset),
                        .n_trees = trainer->params->num_iterations * round_trees,
                        .n_leaves = trainer->params->num_leaves,
                        .place = qw_dataset_place(dataset),
                        .is_resident = qw_resident_covers(trainer->params)};
    return qw_devices_choose(trainer->params, &job, out, err);
}

qw_status qw_trainer_agree(const qw_trainer *trainer, const qw_member *member, qw_error *err) {
    if (!member->ranks) return QW_OK;
    qw_status status = QW_OK;
    qw_text text = {0};
    qw_params_write_canonical(trainer->params, &text);
    qw_text_format(&text, "trees in the model=%d\n", trainer->trees.count);
    QW_TRY(qw_text_check(&text, err));
    QW_TRY(qw_ranks_agree(member->ranks, "parameters", text.data, err));
done:
    qw_text_free(&text);
    return status;
}

/* ---- Changes -------------------------------------------------------------------------------- */

static qw_status derive_params(const qw_trainer *trainer, const char *text, qw_params **out,
                               qw_error *err) {
    const qw_params *before = trainer->params;
    qw_status status = QW_OK;
    qw_params *given = NULL;
    QW_TRY(qw_params_update(before, text, &given, err));
    if (CHANGED(before, given, num_class) && given->num_class != before->num_class)
        QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT, "Cannot change num_class during training"));
    if (given->boosting != before->boosting)
        QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT, "Cannot change boosting during training"));
    if (given->linear_tree != before->linear_tree)
        QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT, "Cannot change linear_tree during training"));
    if (!qw_params_encode_alike(given, before))
        QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Cannot change category_encoders, num_target_encoding_folds or prior_weight "
                       "during training"));
    QW_TRY(qw_objective_check_link(trainer->model, given, err));
    QW_TRY(fit_to_dataset(given, trainer->sets[0]->dataset, before->n_label_columns, out, err));
    if ((*out)->num_class != before->num_class)
        QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "Cannot change the number of outputs during training, from %d to %d",
                       before->num_class, (*out)->num_class));
    /* A new objective does not bring its own metric, so a run's reports keep their columns. */
    if (!QW_GIVEN(*out, metric)) (*out)->metric = before->metric;
done:
    qw_params_free(given);
    return status;
}

static bool moves_team(const qw_params *before, const qw_params *after) {
    return before->device_type != after->device_type || before->num_gpu != after->num_gpu ||
           before->gpu_device_id != after->gpu_device_id ||
           CHANGED(before, after, gpu_device_id_list) ||
           before->num_threads != after->num_threads || before->time_out != after->time_out;
}

/* Making an objective takes passes over the rows, which a schedule of rates should not pay for. */
static bool changes_loss(const qw_trainer *trainer, const qw_params *before) {
    const qw_params *after = trainer->params;
    if (before->objective_seed != after->objective_seed) return true;
    /* Position offsets are learnt at the learning rate. */
    const qw_share *share = trainer->workers[0].share;
    if (before->learning_rate != after->learning_rate && share && share->n_positions) return true;
    qw_param_info info;
    for (qw_param_id id = 0; qw_param_describe((int32_t)id, &info); id++)
        if (has_changed(before, after, id) &&
            (strcmp(info.group, "objective") == 0 || strcmp(info.group, "metric") == 0))
            return true;
    return false;
}

static void drop_outdated(qw_trainer *trainer, const qw_params *before) {
    const bool is_new_loss = changes_loss(trainer, before);
    for (int32_t i = 0; i < trainer->n_sets && is_new_loss; i++)
        qw_scored_set_drop_metrics(trainer->sets[i]);
    for (int32_t i = 0; i < trainer->devices.count; i++) {
        qw_worker *worker = &trainer->workers[i];
        if (is_new_loss) qw_worker_drop_objective(worker);
        if (qw_bagging_differs(before, trainer->params)) worker->n_bags = 0;
        worker->has_undropped = false;
    }
}

static qw_status adopt_params(void *context, const qw_member *member, qw_error *err) {
    qw_trainer *trainer = context;
    qw_worker *worker = &trainer->workers[member->index];
    if (worker->grower) {
        const bool had_memory = qw_grower_has_memory(worker->grower);
        QW_CHECK(qw_trainer_agree(trainer, member, err));
        QW_CHECK(qw_grower_set_params(worker->grower, trainer->params, err));
        /* New costs count what the trees so far have used, as they do in a continued run. */
        if (!had_memory && qw_grower_has_memory(worker->grower)) worker->gradient_bits = 0;
    }
    return qw_worker_prepare(trainer, member, err);
}

/* Apart from the length of the run. */
static qw_status have_same_meaning(const qw_params *a, const qw_params *b, bool *out,
                                   qw_error *err) {
    qw_status status = QW_OK;
    qw_text texts[2] = {{0}, {0}};
    qw_params_write_canonical(a, &texts[0]);
    qw_params alike = *b;
    alike.num_iterations = a->num_iterations;
    qw_params_write_canonical(&alike, &texts[1]);
    QW_TRY(qw_text_check(&texts[0], err));
    QW_TRY(qw_text_check(&texts[1], err));
    *out = strcmp(texts[0].data, texts[1].data) == 0;
done:
    qw_text_free(&texts[0]);
    qw_text_free(&texts[1]);
    return status;
}

/* Clients repeat parameters as a run starts. An unbroken run would not do so again halfway, so in a
 * continued one that draws nothing. */
static qw_status change_random_state(const qw_trainer *trainer, const qw_params *after,
                                     qw_random_state *out, qw_error *err) {
    bool is_repeat = false;
    if (trainer->base.count && !trainer->n_own_rounds)
        QW_CHECK(have_same_meaning(trainer->params, after, &is_repeat, err));
    *out = trainer->random_state;
    if (is_repeat) return QW_OK;
    return qw_random_state_change(out, trainer->params, after, err);
}

/* The trainer already has the new parameters. */
static qw_status put_into_force(qw_trainer *trainer, const qw_params *before, qw_error *err) {
    /* Processes form their teams together, even if only one has other devices or threads. */
    int64_t n_moving = moves_team(before, trainer->params);
    QW_CHECK(qw_trainer_gate(trainer, qw_cluster_sum(trainer->cluster, &n_moving, 1, err), err));
    if (n_moving) {
        qw_trainer_close_team(trainer);
        const qw_status status = qw_trainer_choose_devices(trainer, &trainer->devices, err);
        QW_CHECK(qw_trainer_gate(trainer, status, err));
    }
    drop_outdated(trainer, before);
    QW_CHECK(qw_trainer_perform(trainer, adopt_params, trainer, err));
    QW_CHECK(qw_model_set_params(trainer->model, trainer->params, err));
    trainer->model_version = qw_model_version(trainer->model);
    return QW_OK;
}

typedef struct settings {
    qw_params *params;
    qw_metric_label *metrics;
    qw_random_state random_state;
} settings;

static void swap_settings(qw_trainer *trainer, settings *other) {
    const settings held = {trainer->params, trainer->metrics, trainer->random_state};
    trainer->params = other->params;
    trainer->metrics = other->metrics;
    trainer->n_metrics = qw_metrics_count(trainer->params);
    trainer->random_state = other->random_state;
    *other = held;
}

static qw_status prepare_settings(qw_trainer *trainer, const char *text, settings *out,
                                  qw_error *err) {
    QW_CHECK(qw_trainer_refresh(trainer, err));
    QW_CHECK(derive_params(trainer, text, &out->params, err));
    QW_CHECK(list_metrics(out->params, &out->metrics, err));
    return change_random_state(trainer, out->params, &out->random_state, err);
}

qw_status qw_trainer_set_params(qw_trainer *trainer, const char *params, qw_error *err) {
    QW_CHECK(qw_trainer_check(trainer, err));
    settings other = {0};
    qw_status status = QW_OK;
    QW_TRY(qw_trainer_gate(trainer, prepare_settings(trainer, params, &other, err), err));

    qw_resident_stop(trainer->workers);
    const qw_devices devices = trainer->devices;
    const qw_device_name device = trainer->device;
    swap_settings(trainer, &other);
    status = put_into_force(trainer, other.params, err);
    if (status != QW_OK) {
        qw_trainer_close_team(trainer);
        trainer->devices = devices;
        trainer->device = device;
        swap_settings(trainer, &other);
    } else if (qw_bagging_differs(other.params, trainer->params) ||
               CHANGED(other.params, trainer->params, monotone_constraints)) {
        advise(trainer->params);
    }
done:
    qw_free(other.metrics);
    qw_params_free(other.params);
    return status;
}

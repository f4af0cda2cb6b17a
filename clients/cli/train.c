/* The tasks that read rows into a Dataset: train, refit and save_binary. */
#include <stdlib.h>
#include <string.h>

#include "base/path.h"
#include "cli.h"

typedef struct run {
    job *task;
    const char *output;
    qw_importance importance;
    int snapshot_period;
    int n_rounds;
    bool is_resumed;   /* so it has fewer rounds to go than num_iterations */
    uint32_t checksum; /* of the run, if it has snapshots */
    qw_model *base;
    const char **paths; /* the training rows, then the validation sets */
    qw_dataset **sets;
    int n_sets;
} run;

static qw_dataset *read_rows(const job *task, const char *path, const qw_dataset *reference,
                             const qw_model *base) {
    const qw_dataset_options options = {
        .params = task->params, .reference = reference, .base = base, .cluster = cluster};
    qw_dataset *dataset;
    check(qw_dataset_read(path, &options, &dataset, &failure));
    if (setting_int(task, "save_binary")) {
        check(qw_dataset_save(dataset, format("%s.bin", path), &failure));
    }
    return dataset;
}

static bool looks_binary(const qw_dataset *dataset) {
    qw_array labels;
    bool has_one = false;
    check(qw_dataset_field(dataset, QW_FIELD_LABEL, &labels, &failure));
    for (int64_t i = 0; labels.dtype == QW_FLOAT32 && i < labels.length; i++) {
        const float label = ((const float *)labels.data)[i];
        if (label != 0 && label != 1) return false;
        has_one |= label == 1;
    }
    return has_one;
}

/* The natural form finds the classes, and points out labels that look binary. */
static void look_at_labels(const run *work) {
    job *task = work->task;
    qw_objective_traits objective;
    check(qw_params_objective(task->params, &objective, &failure));
    if (objective.is_multiclass && work->base) {
        set_default(task, "num_class", format("%d", qw_model_describe(work->base).n_classes));
    } else if (objective.is_multiclass && !cluster) {
        int32_t n_classes = is_given(task, "num_class") ? setting_int(task, "num_class") : 0;
        check(qw_dataset_number_classes(work->sets[0], &n_classes, &failure));
        set_default(task, "num_class", format("%d", n_classes));
    } else if (!is_given(task, "objective") && looks_binary(work->sets[0])) {
        tell("The labels are all 0 or 1. For probabilities, give --objective binary");
    }
}

static void read_sets(run *work) {
    job *task = work->task;
    const char *data = required(task, "data");
    work->paths = allocate((size_t)task->n_valid + 1, sizeof *work->paths);
    work->sets = allocate((size_t)task->n_valid + 1, sizeof(qw_dataset *));
    if (setting_int(task, "num_machines") > 1) {
        if (setting_int(task, "save_binary") && !setting_int(task, "pre_partition")) {
            fail(EXIT_USAGE,
                 "save_binary would save only this machine's share of %s. Run task=save_binary on "
                 "one machine first",
                 data);
        }
        check(qw_cluster_join(task->params, NULL, &cluster, &failure));
    }
    work->paths[work->n_sets++] = data;
    for (int i = 0; i < task->n_valid; i++) {
        if (strcmp(task->valid[i], data) == 0) {
            set_default(task, "is_provide_training_metric", "true");
        } else {
            work->paths[work->n_sets++] = task->valid[i];
        }
    }
    for (int i = 0; i < work->n_sets; i++) {
        work->sets[i] = read_rows(task, work->paths[i], work->sets[0], i == 0 ? work->base : NULL);
        if (i == 0 && task->command) look_at_labels(work);
    }
}

static run start_run(job *task) {
    return (run){
        .task = task,
        .output = output_path(task, "output_model"),
        .importance = (qw_importance)setting_int(task, "saved_feature_importance_type"),
        .snapshot_period = setting_int(task, "snapshot_freq"),
        .n_rounds = setting_int(task, "num_iterations"),
    };
}

static void end_run(run *work, qw_trainer *trainer) {
    qw_trainer_free(trainer);
    qw_model_free(work->base);
    for (int i = 0; i < work->n_sets; i++) qw_dataset_free(work->sets[i]);
}

static void save(const run *work, qw_trainer *trainer, qw_model_format kind, const char *path) {
    qw_model *model = qw_trainer_model(trainer);
    check(qw_model_save(model, kind, (qw_rounds){0}, work->importance, path, &failure));
    qw_model_free(model);
}

/* ---- Starting from a model ------------------------------------------------------------------ */

/* Takes the parameters of one group, where they are not given, from the model's own block. */
static void inherit(job *task, const qw_model *model, const char *group) {
    qw_param_info info;
    for (int32_t i = 0; qw_param_describe(i, &info); i++) {
        if (strcmp(info.group, group) != 0) continue;
        char *value;
        check(qw_model_param(model, info.name, &value, &failure));
        if (value) set_default(task, info.name, value);
        qw_free(value);
    }
}

static void load_base(run *work, const char *path) {
    work->base = load_model(path);
    if (!is_given(work->task, "objective")) inherit(work->task, work->base, "objective");
}

typedef struct snapshots {
    const char *prefix;
    int last;
} snapshots;

static void note_snapshot(void *context, const char *name) {
    snapshots *found = context;
    char *end;
    if (strncmp(name, found->prefix, strlen(found->prefix)) != 0) return;
    const long long n_rounds = strtoll(name + strlen(found->prefix), &end, 10);
    if (!*end && n_rounds > found->last && n_rounds <= INT32_MAX) found->last = (int)n_rounds;
}

/* The rounds in the output's last snapshot, or 0. */
static int last_snapshot(const char *output) {
    snapshots found = {.prefix = format("%s.snapshot_iter_", qw_path_name(output))};
    qw_folder_list(folder_of(output), note_snapshot, &found);
    return found.last;
}

/* Trains only the rounds that the same command had left. */
static void resume(run *work) {
    const int n_done = last_snapshot(work->output);
    const int n_first = work->base ? qw_model_describe(work->base).n_rounds : 0;
    if (n_done <= n_first) return;
    const char *path = format("%s.snapshot_iter_%d", work->output, n_done);
    qw_model_free(work->base);
    check(qw_snapshot_load(path, work->checksum, &work->base, &failure));
    if (n_done - n_first > work->n_rounds) {
        fail(EXIT_FAILURE, "%s has more rounds than num_iterations asks for", path);
    }
    tell("Resuming from %s", path);
    work->n_rounds -= n_done - n_first;
    work->is_resumed = true;
}

static qw_array predict_leaves(const run *work) {
    const char *params = work->task->params;
    qw_predictor *predictor;
    double *values;
    check(qw_predictor_create(work->base, QW_PREDICT_LEAF, (qw_rounds){0}, params, &predictor,
                              &failure));
    check(qw_predictor_run_source(predictor, work->sets[0], work->paths[0], params, &values,
                                  &failure));
    const int64_t length = qw_dataset_n_rows(work->sets[0]) * qw_predictor_width(predictor);
    qw_predictor_free(predictor);
    return (qw_array){.data = values, .dtype = QW_FLOAT64, .length = length};
}

static qw_status create_trainer(const run *work, qw_trainer **out) {
    qw_status status =
        qw_trainer_create(work->sets[0], work->task->params, work->base, NULL, out, &failure);
    for (int set = 1; set < work->n_sets && status == QW_OK; set++) {
        status = qw_trainer_add_validation(*out, work->sets[set], NULL, &failure);
    }
    return status;
}

/* Scores from the bins continue a run exactly, and need no text. The bins of other rows may not
 * tell the base's splits apart, which shows when scores are first wanted. */
static qw_trainer *start_trainer(const run *work) {
    qw_trainer *trainer = NULL;
    qw_status status = create_trainer(work, &trainer);
    if (status == QW_OK && work->base) {
        const int64_t length =
            qw_dataset_n_rows(work->sets[0]) * qw_model_describe(work->base).n_trees_per_round;
        double *scores = malloc((size_t)(length + 1) * sizeof *scores);
        if (!scores) fail(EXIT_FAILURE, "Out of memory");
        status = qw_trainer_scores(trainer, 0, false, scores, length, NULL, &failure);
        free(scores);
    }
    if (status == QW_ERROR_ARGUMENT && trainer && work->base) {
        qw_trainer_free(trainer);
        for (int set = 0; set < work->n_sets; set++) {
            const qw_raw_rows rows = {.params = work->task->params, .path = work->paths[set]};
            check(qw_dataset_score(work->sets[set], work->base, &rows, &failure));
        }
        status = create_trainer(work, &trainer);
    }
    check(status);
    return trainer;
}

/* ---- Training ------------------------------------------------------------------------------- */

/* Rounds are the model's, so they count those of the base too. */
static bool on_round(void *context, qw_trainer *trainer, int32_t round) {
    const run *work = context;
    const int n_done = round - (work->base ? qw_model_describe(work->base).n_rounds : 0);
    console_rounds(n_done, work->n_rounds);
    if (work->snapshot_period > 0 && round % work->snapshot_period == 0) {
        qw_model *model = qw_trainer_model(trainer);
        check(qw_snapshot_save(model, work->importance, work->checksum,
                               format("%s.snapshot_iter_%d", work->output, round), &failure));
        qw_model_free(model);
    }
    check(QW_OK); /* hears of Ctrl-C */
    return !work->is_resumed || n_done < work->n_rounds;
}

static void print_metrics(const run *work, qw_trainer *trainer) {
    const int32_t n_metrics = qw_trainer_n_metrics(trainer);
    double *values = allocate((size_t)n_metrics, sizeof *values);
    for (int set = 0; set < work->n_sets; set++) {
        check(qw_trainer_evaluate(trainer, set, values, &failure));
        for (int32_t i = 0; i < n_metrics; i++) {
            print("%s\t%s\t%g\n", set == 0 ? "training" : format("valid_%d", set),
                  qw_trainer_metric(trainer, i).name, values[i]);
        }
    }
}

static void summarise(const run *work, qw_trainer *trainer, int32_t best_round) {
    qw_model *model = qw_trainer_model(trainer);
    const qw_model_info info = qw_model_describe(model);
    qw_model_free(model);
    if (strcmp(work->output, "/dev/stdout") != 0) print_metrics(work, trainer);
    tell("Saved %s: %d rounds%s on %lld rows of %d features (%s)", work->output, info.n_rounds,
         best_round > 0 ? ", the best before early stopping," : "",
         (long long)qw_dataset_n_rows(work->sets[0]), info.n_features, qw_trainer_device(trainer));
}

void run_train(job *task) {
    static run work;
    work = start_run(task);
    if (is_given(task, "input_model")) load_base(&work, setting(task, "input_model"));
    read_sets(&work);
    if (task->resume || work.snapshot_period > 0)
        check(qw_run_checksum(work.sets[0], task->params, work.base, &work.checksum, &failure));
    if (task->resume) resume(&work);

    qw_trainer *trainer = start_trainer(&work);
    int32_t best_round = 0;
    console_rounds(0, work.n_rounds);
    if (!work.is_resumed || work.n_rounds > 0) {
        check(qw_trainer_run(trainer, on_round, &work, &best_round, &failure));
    }
    save(&work, trainer, QW_FORMAT_TEXT, work.output);
    if (is_given(task, "convert_model_language")) {
        task->output = NULL;
        save(&work, trainer, QW_FORMAT_C, output_path(task, "convert_model"));
    }
    if (task->command) {
        summarise(&work, trainer, best_round);
    } else {
        tell("Finished training");
    }
    end_run(&work, trainer);
}

void run_refit(job *task) {
    static run work;
    work = start_run(task);
    load_base(&work, required(task, "input_model"));
    inherit(task, work.base, "learning");
    if (qw_model_describe(work.base).is_linear) set_default(task, "linear_tree", "true");
    task->n_valid = 0;
    read_sets(&work);

    qw_trainer *trainer;
    check(create_trainer(&work, &trainer));
    const qw_array leaves = predict_leaves(&work);
    check(qw_trainer_refit(trainer, &leaves, &failure));
    qw_free((void *)leaves.data);
    if (!task->command) { /* LightGBM leaves the rows' leaves behind */
        job listing = *task;
        listing.output = NULL;
        listing.command = "predict";
        set_override(&listing, "predict_leaf_index", "true");
        run_predict(&listing);
    }
    save(&work, trainer, QW_FORMAT_TEXT, work.output);
    tell("Finished refitting, and saved %s", work.output);
    end_run(&work, trainer);
}

void run_save_binary(job *task) {
    const char *data = required(task, "data");
    if (!task->output) task->output = format("%s.bin", data);
    const char *path = output_path(task, "output_result");
    qw_dataset *dataset = read_rows(task, data, NULL, NULL);
    check(qw_dataset_save(dataset, path, &failure));
    tell("Saved %s", path);
    qw_dataset_free(dataset);
}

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
    qw_dataset *whole;  /* with --holdout: the file's rows, of which the first two sets are parts */
    const char **paths; /* the training rows, then the validation sets */
    qw_dataset **sets;
    int n_sets;
} run;

static void hold_out(run *work) {
    qw_dataset_free(work->sets[0]);
    qw_dataset_free(work->sets[1]);
    check(qw_dataset_hold_out(work->whole, work->task->params, work->task->holdout, work->sets,
                              &failure));
}

static void read_sets(run *work) {
    job *task = work->task;
    const char *data = required(task, "data");
    work->paths = allocate((size_t)task->n_valid + 2, sizeof *work->paths);
    work->sets = allocate((size_t)task->n_valid + 2, sizeof(qw_dataset *));
    if (setting_int(task, "num_machines") > 1) {
        if (task->holdout > 0) fail(EXIT_USAGE, "--holdout is for one machine: give --valid");
        if (setting_int(task, "save_binary") && !setting_int(task, "pre_partition")) {
            fail(EXIT_USAGE,
                 "save_binary would save only this machine's share of %s. Run task=save_binary on "
                 "one machine first",
                 data);
        }
        check(qw_cluster_join(task->params, NULL, &cluster, &failure));
    }
    work->paths[work->n_sets++] = data;
    if (task->holdout > 0) work->n_sets++;
    for (int i = 0; i < task->n_valid; i++) {
        if (strcmp(task->valid[i], data) == 0 && task->holdout == 0) {
            set_default(task, "is_provide_training_metric", "true");
        } else {
            work->paths[work->n_sets++] = task->valid[i];
        }
    }
    qw_dataset *rows = read_training_rows(task, data, work->base);
    *(task->holdout > 0 ? &work->whole : &work->sets[0]) = rows;
    if (work->whole) {
        hold_out(work);
        tell("Holding out %lld rows as valid_1", (long long)qw_dataset_n_rows(work->sets[1]));
    }
    for (int i = 1; i < work->n_sets; i++)
        if (work->paths[i]) work->sets[i] = read_rows(task, work->paths[i], rows, NULL);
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
    qw_dataset_free(work->whole);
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

static void score_from_text(run *work) {
    for (int set = 0; set < work->n_sets; set++) {
        const qw_raw_rows rows = {.params = work->task->params, .path = work->paths[set]};
        qw_dataset *read = set == 0 && work->whole ? work->whole : work->sets[set];
        if (rows.path) check(qw_dataset_score(read, work->base, &rows, &failure));
    }
    if (work->whole) hold_out(work);
}

/* Scores from the bins continue a run exactly, and need no text. The bins of other rows may not
 * tell the base's splits apart, which shows when scores are first wanted. */
static qw_trainer *start_trainer(run *work) {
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
        score_from_text(work);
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

/* The tasks that apply a model: predict and convert_model. */
#include <stdlib.h>
#include <string.h>

#include "cli.h"

qw_model *load_model(const char *path) {
    qw_model *model;
    check(qw_model_load(path, &model, &failure));
    return model;
}

qw_rounds chosen_rounds(const job *task) {
    return (qw_rounds){setting_int(task, "start_iteration_predict"),
                       setting_int(task, "num_iteration_predict")};
}

static qw_predict_kind chosen_kind(const job *task) {
    const bool leaf = setting_int(task, "predict_leaf_index");
    const bool contributions = setting_int(task, "predict_contrib");
    if (leaf && contributions)
        fail(EXIT_USAGE, "Give predict_leaf_index or predict_contrib, not both");
    if (leaf && task->command && setting_int(task, "predict_raw_score"))
        fail(EXIT_USAGE, "Give --leaf or --raw, not both");
    if (leaf) return QW_PREDICT_LEAF;
    if (contributions) return QW_PREDICT_CONTRIBUTION;
    return setting_int(task, "predict_raw_score") ? QW_PREDICT_RAW : QW_PREDICT_VALUE;
}

void run_predict(job *task) {
    const char *data = required(task, "data");
    const char *path = output_path(task, "output_result");
    const qw_predict_kind kind = chosen_kind(task);
    if (task->format && strcmp(task->format, "csv") != 0)
        fail(EXIT_USAGE, "--format must be csv, but is %s", task->format);
    qw_model *model = load_model(required(task, "input_model"));
    qw_predictor *predictor;
    if (strcmp(path, "/dev/stdout") == 0) console_hide_bar();
    check(
        qw_predictor_create(model, kind, chosen_rounds(task), task->params, &predictor, &failure));
    const qw_table_output table = {path, task->kept, task->n_kept};
    check(task->format || task->n_kept
              ? qw_predictor_write_table(predictor, data, task->params, &table, &failure)
              : qw_predictor_run_file(predictor, data, task->params, path, &failure));
    if (!task->command) tell("Finished prediction");
    qw_predictor_free(predictor);
    qw_model_free(model);
}

static qw_model_format chosen_format(const job *task, const char *path) {
    const char *extension = strrchr(path, '.');
    const char *name = task->format;
    if (!name) name = extension && strcmp(extension, ".json") == 0 ? "json" : "c";
    if (strcmp(name, "c") == 0 || strcmp(name, "cpp") == 0) return QW_FORMAT_C;
    if (strcmp(name, "json") == 0) return QW_FORMAT_JSON;
    if (strcmp(name, "text") == 0) return QW_FORMAT_TEXT;
    fail(EXIT_USAGE, "--format must be c, json or text, but is %s", name);
}

void run_convert(job *task) {
    const char *path = output_path(task, "convert_model");
    const qw_model_format model_format = chosen_format(task, path);
    qw_model *model = load_model(required(task, "input_model"));
    check(qw_model_save(model, model_format, chosen_rounds(task),
                        (qw_importance)setting_int(task, "saved_feature_importance_type"), path,
                        &failure));
    qw_model_free(model);
}

/* The commands that only describe: info and params. */
#include <stdlib.h>

#include "cli.h"

static void describe_model(const char *path) {
    qw_model *model = load_model(path);
    const qw_model_info info = qw_model_describe(model);
    double *splits = allocate((size_t)info.n_features, sizeof *splits);
    double *gains = allocate((size_t)info.n_features, sizeof *gains);
    check(qw_model_importance(model, (qw_rounds){0}, QW_IMPORTANCE_SPLIT, splits, &failure));
    check(qw_model_importance(model, (qw_rounds){0}, QW_IMPORTANCE_GAIN, gains, &failure));
    print("rounds: %d\nclasses: %d\nfeatures: %d\nleaves: %s\n", info.n_rounds, info.n_classes,
          info.n_features, info.is_linear ? "linear" : "constant");
    const qw_levels *classes = qw_model_classes(model);
    for (int32_t i = 0; classes && i < classes->count; i++)
        print("%s %s%s",
              i == 0                           ? "labels:"
              : classes->type == QW_LEVEL_TEXT ? ","
                                               : "",
              printable(classes->values[i]), i + 1 == classes->count ? "\n" : "");
    print("\n%8s %12s  %-11s  feature\n", "splits", "gain", "kind");
    for (int32_t i = 0; i < info.n_features; i++) {
        qw_feature_info feature;
        check(qw_model_feature(model, i, &feature, &failure));
        print("%8.0f %12.6g  %-11s  ", splits[i], gains[i],
              feature.is_categorical ? "categorical" : "numerical");
        print("%s\n", printable(feature.name));
    }
    qw_model_free(model);
}

void run_info(job *task) {
    char *report;
    if (task->topic) {
        describe_model(task->topic);
        return;
    }
    check(qw_system_report(&report, &failure));
    print("%s", report);
    qw_free(report);
}

static void describe_parameter(const qw_param_info *info) {
    print("%s (%s", info->name, info->type);
    if (*info->default_value) print(", default %s", info->default_value);
    print(")\n    %s\n", info->help);
    if (*info->range) print("    Values: %s\n", info->range);
    if (*info->aliases) print("    Aliases: %s\n", info->aliases);
}

void run_params(job *task) {
    qw_param_info info;
    if (!task->topic) {
        for (int32_t i = 0; qw_param_describe(i, &info); i++) describe_parameter(&info);
    } else if (find_parameter(task->topic, &info)) {
        describe_parameter(&info);
    } else {
        fail(EXIT_USAGE, "Unknown parameter: %s", task->topic);
    }
}

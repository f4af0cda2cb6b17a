/* Options that are repeated, and options that a command has no use for. */
#include <string.h>

#include "cli.h"

static bool is_listed(const char *words, const char *word) {
    return strstr(format(" %s ", words), format(" %s ", word));
}

void add_option(job *task, const char *name, const char *value) {
    static const char *const lists[] = {"ignore_column", "categorical_feature", "metric",
                                        "eval_at"};
    static const char *so_far[sizeof lists / sizeof *lists];
    qw_param_info info;
    for (size_t i = 0; task->command && i < sizeof lists / sizeof *lists; i++) {
        if (!find_parameter(name, &info) || strcmp(info.name, lists[i]) != 0) continue;
        const char *old = so_far[i];
        if (!old) {
            add_setting(task, lists[i], so_far[i] = value);
            return;
        }
        const bool has_names = strncmp(value, "name:", 5) == 0;
        if (has_names != (strncmp(old, "name:", 5) == 0))
            fail(EXIT_USAGE, "Give the columns of %s all by name or all by index", lists[i]);
        so_far[i] = format("%s,%s", old, value + (has_names ? 5 : 0));
        replace_setting(task, lists[i], old, so_far[i]);
        return;
    }
    add_setting(task, name, value);
}

/* What each command passes over: groups of parameters and single ones, and the exceptions. */
static const struct {
    const char *command;
    const char *unused;
    const char *used;
} uses[] = {
    {"train", "predict output_result", ""},
    {"refit",
     "predict output_result valid metric num_iterations early_stopping_round snapshot_freq", ""},
    {"save_binary", "predict metric valid input_model output_model snapshot_freq", ""},
    {"predict",
     "learning objective metric network dataset valid output_model snapshot_freq save_binary",
     "num_threads num_iterations header label_column weight_column group_column ignore_column "
     "categorical_feature decimal_mark two_round precise_float_parser"},
    {"convert_model",
     "learning objective metric network dataset predict valid data output_model snapshot_freq",
     "num_threads num_iterations start_iteration_predict num_iteration_predict"},
};

void check_options(job *task) {
    qw_param_info info;
    for (size_t i = 0; task->command && i < sizeof uses / sizeof *uses; i++) {
        if (strcmp(task->command, uses[i].command) != 0) continue;
        for (int32_t k = 0; qw_param_describe(k, &info); k++) {
            const bool is_valid = task->n_valid > 0 && strcmp(info.name, "valid") == 0;
            if (!is_listed(uses[i].unused, info.group) && !is_listed(uses[i].unused, info.name))
                continue;
            if (is_listed(uses[i].used, info.name) || !(is_valid || is_given(task, info.name)))
                continue;
            fail(EXIT_USAGE, "%s has no use for %s", task->command, info.name);
        }
        if (is_listed(uses[i].used, "num_iterations") && is_given(task, "num_iterations"))
            set_default(task, "num_iteration_predict", setting(task, "num_iterations"));
    }
}

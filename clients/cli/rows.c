/* Reading a file into a Dataset, and what the natural form makes of its labels. */
#include <math.h>

#include "cli.h"

qw_dataset *read_rows(const job *task, const char *path, const qw_dataset *reference,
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
        if (label != 0 && label != 1 && !isnan(label)) return false;
        has_one |= label == 1;
    }
    return has_one;
}

const char *list_classes(const qw_levels *classes, int32_t most) {
    const char *list = "";
    for (int32_t i = 0; i < classes->count && i < most; i++)
        list = format("%s%s%s", list, i ? ", " : "", printable(classes->values[i]));
    return classes->count > most ? format("%s, ...", list) : list;
}

static void look_at_labels(job *task, qw_dataset *rows, const qw_model *base) {
    enum { SHOWN_CLASSES = 10 };
    qw_objective_traits objective;
    check(qw_params_objective(task->params, &objective, &failure));
    if (objective.is_multiclass && base) {
        set_default(task, "num_class", format("%d", qw_model_describe(base).n_classes));
    } else if (objective.is_multiclass && !cluster) {
        int32_t n_classes = is_given(task, "num_class") ? setting_int(task, "num_class") : 0;
        check(qw_dataset_number_classes(rows, &n_classes, &failure));
        set_default(task, "num_class", format("%d", n_classes));
    }
    const qw_levels *classes = qw_dataset_classes(rows);
    if (base) return;
    if (classes)
        tell("The labels are %d classes: %s", classes->count, list_classes(classes, SHOWN_CLASSES));
    else if (!is_given(task, "objective") && looks_binary(rows))
        tell("The labels are all 0 or 1. For probabilities, give --objective binary");
}

qw_dataset *read_training_rows(job *task, const char *path, const qw_model *base) {
    qw_dataset *rows = read_rows(task, path, NULL, base);
    if (task->command) look_at_labels(task, rows, base);
    return rows;
}

#include "train/class_objective.h"

#include <stdio.h>
#include <string.h>

#include "math/objectives.h"
#include "params/table.h"

qw_status qw_objective_for_classes(const qw_levels *classes, const qw_params *given,
                                   qw_params **out, qw_error *err) {
    const int32_t count = classes->count;
    qw_objective_kind objective = given->objective;
    if (!QW_GIVEN(given, objective))
        objective =
            count > 2 || given->num_class > 1 ? QW_OBJECTIVE_MULTICLASS : QW_OBJECTIVE_BINARY;
    const bool is_multiclass = qw_objective_has(objective, QW_MULTICLASS);
    if (!is_multiclass && count > 2 && objective != QW_OBJECTIVE_CUSTOM)
        return QW_FAIL(
            err, QW_ERROR_ARGUMENT,
            "The labels are %d classes (%.40s, %.40s, %.40s%s), which objective=%s cannot "
            "take. Use multiclass, or write the labels as numbers",
            count, classes->values[0], classes->values[1], classes->values[2],
            count > 3 ? ", ..." : "", qw_objective_name(objective));
    if (is_multiclass && QW_GIVEN(given, num_class) && given->num_class != count)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The labels are %d classes, but num_class=%d", count,
                       given->num_class);
    char text[64] = "";
    if (is_multiclass || count > 2) (void)snprintf(text, sizeof text, "num_class=%d ", count);
    if (!QW_GIVEN(given, objective))
        (void)snprintf(text + strlen(text), sizeof text - strlen(text), "objective=%s",
                       qw_objective_name(objective));
    return qw_params_update_quietly(given, text, out, err);
}

qw_status qw_check_same_classes(const qw_levels *of_rows, const qw_levels *of_base, qw_error *err) {
    if (!of_rows || !of_base) return QW_OK;
    for (int32_t i = 0; i < of_rows->count || i < of_base->count; i++) {
        const char *own = i < of_rows->count ? of_rows->values[i] : "";
        const char *old = i < of_base->count ? of_base->values[i] : "";
        if (strcmp(own, old) != 0)
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "Class %d is \"%.60s\" in the Dataset, but \"%.60s\" in the model to "
                           "continue. Read the rows again from their text, with that model",
                           i, own, old);
    }
    return QW_OK;
}

#include "dataset/classes.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/sort.h"
#include "dataset/field_values.h"
#include "input/match_levels.h"
#include "math/values.h"

static bool are_no_and_yes(const qw_levels *classes) {
    double no = 1;
    double yes = 0;
    return classes->count == 2 && qw_text_boolean(qw_span_of(classes->values[0]), &no) &&
           qw_text_boolean(qw_span_of(classes->values[1]), &yes) && no < yes;
}

int32_t qw_class_of_number(const qw_level_set *classes, double label, bool takes_codes) {
    const int32_t found =
        qw_level_of_value(classes, &(qw_value){QW_VALUE_REAL, label, QW_NO_LEVEL});
    if (found >= 0) return found;
    const bool is_position = label >= 0 && label < classes->view.count && label == floor(label);
    const bool has_positions =
        are_no_and_yes(&classes->view) || (takes_codes && qw_levels_take_codes(classes));
    return is_position && has_positions ? (int32_t)label : -1;
}

qw_status qw_dataset_first_labels(const qw_dataset *dataset, double **out, qw_error *err) {
    qw_array given;
    *out = NULL;
    QW_CHECK(qw_dataset_field(dataset, QW_FIELD_PRECISE_LABEL, &given, err));
    if (given.length == 0) QW_CHECK(qw_dataset_field(dataset, QW_FIELD_LABEL, &given, err));
    if (given.length == 0) return QW_OK;
    QW_CHECK(QW_MALLOC(out, dataset->n_rows, err));
    for (int64_t row = 0; row < dataset->n_rows; row++)
        (*out)[row] = qw_load_item(given.data, (int32_t)given.dtype, row);
    return QW_OK;
}

void qw_dataset_drop_classes(qw_dataset *dataset, const qw_field_values *labels) {
    qw_origin *origin = &dataset->schema->origin;
    const qw_field_values *old = dataset->fields[QW_FIELD_LABEL];
    if (!origin->classes || !old) return;
    if (labels && labels->host && old->host && labels->length == old->length &&
        memcmp(labels->host, old->host, (size_t)old->length * sizeof(float)) == 0)
        return;
    qw_level_set_free(origin->classes);
    origin->classes = NULL;
}

/* ---- Numbering ------------------------------------------------------------------------------ */

/* The distinct labels, ascending. */
typedef struct label_list {
    double *items;
    size_t capacity;
    int32_t count;
} label_list;

static int32_t place_of(const label_list *list, double label) {
    return (int32_t)qw_first_double_at_least(list->items, list->count, label);
}

static qw_status list_labels(const double *labels, int64_t n_rows, label_list *out, qw_error *err) {
    for (int64_t row = 0; row < n_rows; row++) {
        const int32_t at = place_of(out, labels[row]);
        if (out->items && at < out->count && out->items[at] == labels[row]) continue;
        if (labels[row] != rint(labels[row]) || fabs(labels[row]) > 0x1p53 ||
            out->count == QW_MAX_FOUND_CLASSES)
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "The label of row %lld is %s, but classes are whole numbers, "
                           "and at most %d different ones",
                           (long long)row, qw_spell(labels[row]).text, QW_MAX_FOUND_CLASSES);
        QW_CHECK(QW_RESERVE(&out->items, &out->capacity, out->count + 1, err));
        memmove(out->items + at + 1, out->items + at, (size_t)(out->count++ - at) * sizeof(double));
        out->items[at] = labels[row];
    }
    return QW_OK;
}

static qw_status renumber(qw_dataset *dataset, double *labels, const label_list *found,
                          qw_error *err) {
    qw_status status = QW_OK;
    qw_level_set *classes = NULL;
    QW_TRY(qw_level_set_create(QW_LEVEL_INTEGER, false, &classes, err));
    for (int32_t i = 0; i < found->count; i++) {
        qw_spelling buffer;
        QW_TRY(qw_level_set_add(classes, qw_level_of_number(found->items[i], &buffer), err));
    }
    for (int64_t row = 0; row < dataset->n_rows; row++) labels[row] = place_of(found, labels[row]);
    QW_TRY(qw_dataset_set_field(dataset, QW_FIELD_LABEL,
                                &(qw_array){labels, QW_FLOAT64, dataset->n_rows, {0}}, err));
    dataset->schema->origin.classes = classes;
    classes = NULL;
done:
    qw_level_set_free(classes);
    return status;
}

qw_status qw_dataset_number_classes(qw_dataset *dataset, int32_t *n_classes, qw_error *err) {
    qw_status status = QW_OK;
    label_list found = {0};
    double *labels = NULL;
    if (!n_classes) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The number of classes is NULL");
    QW_CHECK(qw_dataset_check_ready(dataset, err));
    if (qw_dataset_n_label_columns(dataset) > 1)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Classes are one column of labels, but there are %d",
                       qw_dataset_n_label_columns(dataset));
    const qw_levels *named = qw_dataset_classes(dataset);
    if (named && *n_classes == 0) *n_classes = named->count;
    if (!named) QW_CHECK(qw_dataset_first_labels(dataset, &labels, err));
    if (!labels) return QW_OK;
    QW_TRY(list_labels(labels, dataset->n_rows, &found, err));
    if (*n_classes == 0) *n_classes = found.count;
    const bool are_classes =
        !found.items || (found.items[0] >= 0 && found.items[found.count - 1] < *n_classes);
    if (!are_classes && *n_classes == found.count) status = renumber(dataset, labels, &found, err);
done:
    qw_free(found.items);
    qw_free(labels);
    return status;
}

const qw_levels *qw_dataset_classes(const qw_dataset *dataset) {
    const qw_level_set *classes = dataset ? dataset->schema->origin.classes : NULL;
    return classes ? &classes->view : NULL;
}

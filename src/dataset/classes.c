#include "dataset/classes.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/number.h"
#include "dataset/dataset.h"

static int compare_labels(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

int32_t qw_class_of(const qw_origin *origin, double label) {
    const double *found =
        bsearch(&label, origin->classes, (size_t)origin->n_classes, sizeof label, compare_labels);
    return found && *found == label ? (int32_t)(found - origin->classes) : -1;
}

/* The distinct labels, ascending. */
static qw_status find_classes(const double *labels, int64_t n_rows, qw_origin *out, qw_error *err) {
    enum { MAX_CLASSES = 1 << 16 };
    size_t capacity = 0;
    for (int64_t row = 0; row < n_rows; row++) {
        if (out->n_classes > 0 && qw_class_of(out, labels[row]) >= 0) continue;
        if (labels[row] != rint(labels[row]) || out->n_classes == MAX_CLASSES) {
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "The label of row %lld is %s, but classes are whole numbers, "
                           "and at most %d different ones",
                           (long long)row, qw_spell(labels[row]).text, MAX_CLASSES);
        }
        QW_CHECK(QW_RESERVE(&out->classes, &capacity, out->n_classes + 1, err));
        int32_t at = out->n_classes++;
        for (; at > 0 && out->classes[at - 1] > labels[row]; at--)
            out->classes[at] = out->classes[at - 1];
        out->classes[at] = labels[row];
    }
    return QW_OK;
}

qw_status qw_dataset_number_classes(qw_dataset *dataset, int32_t *n_classes, qw_error *err) {
    qw_status status = QW_OK;
    qw_origin found = {0};
    double *labels = NULL;
    qw_array given;
    if (!n_classes) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The number of classes is NULL");
    if (qw_dataset_n_label_columns(dataset) > 1)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Classes are one column of labels, but there are %d",
                       qw_dataset_n_label_columns(dataset));
    QW_CHECK(qw_dataset_field(dataset, QW_FIELD_LABEL, &given, err));
    qw_origin *origin = &dataset->schema->origin;
    if (origin->n_classes > 0 && *n_classes == 0) *n_classes = origin->n_classes;
    if (origin->n_classes > 0 || given.length == 0) return QW_OK;
    QW_TRY(QW_MALLOC(&labels, given.length, err));
    for (int64_t row = 0; row < given.length; row++)
        labels[row] = given.dtype == QW_FLOAT64 ? ((const double *)given.data)[row]
                                                : ((const float *)given.data)[row];
    QW_TRY(find_classes(labels, given.length, &found, err));
    if (*n_classes == 0) *n_classes = found.n_classes;
    const bool are_classes = !found.classes || (found.classes[0] >= 0 &&
                                                found.classes[found.n_classes - 1] < *n_classes);
    if (are_classes || *n_classes != found.n_classes) goto done;
    for (int64_t row = 0; row < given.length; row++) labels[row] = qw_class_of(&found, labels[row]);
    QW_TRY(qw_dataset_set_field(dataset, QW_FIELD_LABEL,
                                &(qw_array){labels, QW_FLOAT64, given.length, {0}}, err));
    origin->classes = found.classes;
    origin->n_classes = found.n_classes;
    found.classes = NULL;
done:
    qw_free(found.classes);
    qw_free(labels);
    return status;
}

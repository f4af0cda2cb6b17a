/* Labels such as "cat" and "dog", or 200, 300 and 400, that stand for the classes 0, 1 and so on.
 * The Dataset holds the classes' numbers, and the origin in its schema their names. */
#ifndef QW_DATASET_CLASSES_H
#define QW_DATASET_CLASSES_H

#include "dataset/dataset.h"

enum { QW_MAX_FOUND_CLASSES = 1 << 16 };

/* The class that a number stands for, or -1. Names that are words leave it their positions, if
 * `takes_codes`. The names' index must be prepared. */
int32_t qw_class_of_number(const qw_level_set *classes, double label, bool takes_codes);

/* Each row's label, or its first, in an array that is the caller's. NULL if there are none. */
qw_status qw_dataset_first_labels(const qw_dataset *dataset, double **out, qw_error *err);

/* Forgets the names if the labels are about to be replaced by others, which may be NULL. */
void qw_dataset_drop_classes(qw_dataset *dataset, const struct qw_field_values *labels);

#endif

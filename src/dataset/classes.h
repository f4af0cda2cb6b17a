/* Labels such as 200, 300 and 400 that stand for the classes 0, 1 and 2. */
#ifndef QW_DATASET_CLASSES_H
#define QW_DATASET_CLASSES_H

#include "input/origin.h"

/* The label's class, or -1. */
int32_t qw_class_of(const qw_origin *origin, double label);

#endif

/* What the fuzz targets share. */
#ifndef QW_TESTS_FUZZ_SUPPORT_H
#define QW_TESTS_FUZZ_SUPPORT_H

#include <stdio.h>
#include <stdlib.h>

#include "quickwood.h"

#define require(holds) require_at(holds, #holds, __FILE__, __LINE__)

static inline void require_at(bool holds, const char *claim, const char *file, int line) {
    if (holds) return;
    (void)fprintf(stderr, "%s:%d: not true: %s\n", file, line, claim);
    abort();
}

enum { N_ODD_ROWS = 60, MOST_ODD_COLUMNS = 5, MOST_ODD_CLASSES = 4 };

/* Makes these bytes the content of a file in a folder of the process's own, and gives its path,
 * which holds until the next call. NULL `data` removes the file. */
const char *write_input(const char *name, const uint8_t *data, size_t size_bytes);

/* The first `n_columns` of: signed, gappy, whole from 0 to 3, constant and mostly zero. The labels
 * are 0 and 1, in two queries. NULL if the options are refused. */
qw_dataset *odd_rows(int32_t n_columns, const qw_dataset_options *options);

/* The text is the caller's. */
char *text_of(const qw_model *model, qw_model_format format);

/* Trains and evaluates two rounds after those of `base`, which may be NULL. That may be refused,
 * but a model that it gives must load again. */
void train_and_reload(qw_dataset *dataset, const char *params, const qw_model *base);

#endif

/* Small runs of training, through the public API. */
#ifndef QW_TESTS_RUNS_H
#define QW_TESTS_RUNS_H

#include "quickwood.h"

enum { N_ROWS = 600, N_COLUMNS = 4 };

/* Uniform values, with labels of 0 and 1 that they explain only in part. */
qw_dataset *noisy_rows(uint64_t seed, const char *params, const qw_dataset *reference);

/* Replaces those labels with times that have ties, as survival_cox or survival_aft takes them. A
 * row of label 1 has the shorter time, and every third row is censored. */
void give_times(qw_dataset *dataset, bool as_bounds);

/* Frees the trainer, and gives its model as text that is the caller's. */
char *final_text(qw_trainer *trainer);

#endif

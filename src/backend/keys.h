/* Sorting the keys of math/bounds.h in a back end's memory, and telling the host which there are.
 */
#ifndef QW_BACKEND_KEYS_H
#define QW_BACKEND_KEYS_H

#include "backend/steps.h"

/* Runs a MAX step that writes the keys and gives their qw_low_bit_term(), and sorts them by the
 * bits that need it. */
qw_status qw_keys_make_and_sort(qw_backend *backend, qw_step_call make_keys, qw_sort sort,
                                qw_error *err);

/* Sorted keys as runs of equal ones, in host memory. All zeros is an empty list. */
typedef struct qw_key_runs {
    int64_t count;
    uint64_t *keys;
    int64_t *ends; /* the place after each run */
} qw_key_runs;

/* Gives only their count if there are more than `most`. The caller frees them, also on failure. */
qw_status qw_key_runs_find(qw_backend *backend, const uint64_t *sorted, int64_t n_keys,
                           int64_t most, qw_key_runs *out, qw_error *err);
void qw_key_runs_free(qw_key_runs *runs);

#endif

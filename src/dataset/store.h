/* A store: consecutive binned rows of a Dataset, in the memory of one device.
 *
 * A finished Dataset has a store of all its rows on the host, or stores on GPUs that between them
 * have each row once, or the first and any copies of parts of it. Stores do not change once filled,
 * and count their references. */
#ifndef QW_DATASET_STORE_H
#define QW_DATASET_STORE_H

#include "backend/bin.h"
#include "dataset/dataset.h"

typedef struct qw_store {
    atomic_int n_references;
    struct qw_store *next; /* in its Dataset's list */
    qw_backend *backend;   /* its own, which holds the memory */
    qw_binning *binning;
    int64_t first_row;
    int64_t n_sparse_cells;
    qw_bins bins;
    float *raw_values; /* for linear trees, or NULL */
} qw_store;

typedef struct qw_store_shape {
    int32_t gpu; /* or QW_CPU */
    int64_t first_row;
    int64_t n_rows;
    bool has_raw_values;
} qw_store_shape;

/* Rows whose codes are not yet written. They are the caller's to free, also after a failure. */
qw_status qw_bins_create(qw_backend *backend, const qw_binning *binning, int64_t n_rows,
                         qw_bins *out, qw_error *err);
void qw_bins_free(qw_backend *backend, const qw_bins *bins);

/* Its codes and raw values are not yet written, and its sparse store is empty. */
qw_status qw_store_create(qw_binning *binning, qw_store_shape shape, qw_store **out, qw_error *err);
qw_store *qw_store_retain(qw_store *store);
void qw_store_release(qw_store *store);

/* Releases each store of a list. */
void qw_stores_release(qw_store *first);

/* Allocates a sparse store that is not yet written. Does nothing for 0 cells. */
qw_status qw_store_reserve_cells(qw_store *store, int64_t n_cells, qw_error *err);

/* Where rows go from the Dataset's row `row` on. */
qw_code_target qw_store_target(const qw_store *store, int64_t row);

/* Copies between any two devices, through whichever of the two back ends is a GPU's. The source
 * must be complete. The copy may be queued on `to_backend`. */
qw_status qw_transfer(qw_backend *to_backend, void *to, qw_backend *from_backend, const void *from,
                      size_t size_bytes, qw_error *err);

/* Copies the codes and raw values of the rows that both have, and waits. `worker` is a back end on
 * the device of `to`. */
qw_status qw_store_copy_codes(qw_store *to, qw_backend *worker, const qw_store *from,
                              qw_error *err);

/* A reference to a GPU's store of all the rows, if there is one and the host has none; or NULL. */
qw_store *qw_dataset_gpu_store(const qw_dataset *dataset);

/* These give a reference to a store that the Dataset keeps for later callers. The first has all the
 * rows, on the host. The second has some of them, on the device of `worker`. */
qw_status qw_dataset_host_store(const qw_dataset *dataset, qw_store **out, qw_error *err);
qw_status qw_dataset_store(qw_dataset *dataset, qw_row_run rows, qw_backend *worker, qw_store **out,
                           qw_error *err);

#endif

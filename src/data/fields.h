/* A Dataset's labels, weights and the like. */
#ifndef QW_DATA_FIELDS_H
#define QW_DATA_FIELDS_H

#include "backend/backend.h"
#include "data/dataset.h"

/* The contents of a field, which never change and count their references. Those that were given on
 * a GPU stay there until the host asks for them; queries and positions are always on the host. */
typedef struct qw_values {
    atomic_int n_references;
    int64_t length;
    qw_dtype dtype;
    void *host;          /* set under the Dataset's lock */
    int32_t *renumbered; /* likewise: positions by first appearance, once they have been read */
    void *device;
    qw_backend *backend; /* holds `device` */
} qw_values;

qw_dtype qw_field_dtype(qw_field field);
const char *qw_field_name(qw_field field);

/* On the host, and not yet written. */
qw_status qw_values_create(qw_field field, int64_t length, qw_values **out, qw_error *err);
void qw_values_free(qw_values *values);

/* A reference to the field's contents, or NULL if there are none. */
qw_values *qw_dataset_values(const qw_dataset *dataset, qw_field field);

/* Makes sure of `values->host`. */
qw_status qw_values_to_host(const qw_dataset *dataset, qw_values *values, qw_error *err);

/* Both of those. `*out` is the caller's even on failure. */
qw_status qw_dataset_host_values(const qw_dataset *dataset, qw_field field, qw_values **out,
                                 qw_error *err);

/* Reads whole numbers from `least` to `most`, of any type and from any place. They are the
 * caller's. */
qw_status qw_array_integers(const qw_array *array, const char *what, int64_t least, int64_t most,
                            int64_t **out, qw_error *err);

/* The distinct values, ascending, which are the caller's. `*count` goes from that of `positions` to
 * theirs. */
qw_status qw_distinct_positions(const int32_t *positions, int64_t *count, int32_t **out,
                                qw_error *err);

#endif

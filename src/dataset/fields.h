/* A Dataset's labels, weights and the like. */
#ifndef QW_DATASET_FIELDS_H
#define QW_DATASET_FIELDS_H

#include "dataset/field_values.h"

qw_dtype qw_field_dtype(qw_field field);
const char *qw_field_name(qw_field field);

/* A reference to the field's contents, or NULL if there are none. Queries are always on the host.
 */
qw_field_values *qw_dataset_values(const qw_dataset *dataset, qw_field field);

/* The same, after qw_field_values_to_host(). `*out` is the caller's even on failure. */
qw_status qw_dataset_host_values(const qw_dataset *dataset, qw_field field, qw_field_values **out,
                                 qw_error *err);

/* Reads whole numbers from `least` to `most`, of any type and from any place. They are the
 * caller's. */
qw_status qw_array_integers(const qw_array *array, const char *what, int64_t least, int64_t most,
                            int64_t **out, qw_error *err);

#endif

/* A Dataset's labels, weights and the like. */
#ifndef QW_DATASET_FIELDS_H
#define QW_DATASET_FIELDS_H

#include "base/number.h"
#include "dataset/field_values.h"

/* For messages: what QW_GREATEST_FIELD allows; and a value that may have been through float32, as
 * 0.1 and not 0.10000000149011612. */
#define QW_FINITE_TEXT "a finite number (up to 1e38 in size)"
qw_spelling qw_spell_field(double value);

qw_dtype qw_field_dtype(qw_field field);
const char *qw_field_name(qw_field field);

/* A reference to the field's contents, or NULL if there are none. Queries are always on the host.
 */
qw_field_values *qw_dataset_values(const qw_dataset *dataset, qw_field field);

/* The same, after qw_field_values_to_host(). `*out` is the caller's even on failure. */
qw_status qw_dataset_host_values(const qw_dataset *dataset, qw_field field, qw_field_values **out,
                                 qw_error *err);

/* For a Dataset in the making, whose labels were copied in as qw_field_values_given() has them. */
qw_status qw_dataset_round_labels(qw_dataset *dataset, qw_error *err);

/* Reads whole numbers from `least` to `most`, of any type and from any place. They are the
 * caller's. */
qw_status qw_array_integers(const qw_array *array, const char *what, int64_t least, int64_t most,
                            int64_t **out, qw_error *err);

#endif

/* Work on arrays of numbers where they lie. The public calls on arrays are made of these. */
#ifndef QW_BACKEND_ARRAY_OPS_H
#define QW_BACKEND_ARRAY_OPS_H

#include "backend/keys.h"

/* A back end for the device of `place`, whose work follows what is queued on its stream. The caller
 * frees it, also after a failure. */
qw_status qw_place_visit(qw_place place, int32_t num_threads, int32_t verbosity, qw_backend **out,
                         qw_error *err);

/* The distinct values of an array in the back end's memory, as qw_key_runs_find() gives them; but
 * the count may be cut to `most` + 1. */
qw_status qw_array_runs(qw_backend *backend, const qw_array *array, int64_t most, qw_key_runs *out,
                        qw_error *err);

/* Reads one value, from any place. */
qw_status qw_array_value(const qw_array *array, int64_t index, double *out, qw_error *err);

#endif

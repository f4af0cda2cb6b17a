/* What a model keeps of its objective: its `objective=` line, and the transform that it implies. */
#ifndef QW_OBJECTIVE_OUTPUT_H
#define QW_OBJECTIVE_OUTPUT_H

#include "backend/backend.h"
#include "math/output.h"
#include "params/params.h"

qw_output qw_output_of(const qw_params *params);

/* Reads what follows `objective=`, such as "binary sigmoid:1", for a model of `n_classes` trees a
 * round. Empty text is the custom objective. */
qw_status qw_output_parse(const char *text, size_t size_bytes, int32_t n_classes, qw_output *out,
                          qw_error *err);

/* Adds that text. A model with the custom objective has no such line. */
void qw_output_write(const qw_output *output, qw_text *text);

/* Queues the transform of scores that lie class after class in back-end memory. `out` may be
 * `scores`. */
qw_status qw_output_transform(qw_backend *backend, const qw_output *output, const double *scores,
                              int64_t n_rows, double *out, qw_error *err);

#endif

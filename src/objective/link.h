/* What a model keeps of its objective: its `objective=` line, and the transform that it implies. */
#ifndef QW_OBJECTIVE_LINK_H
#define QW_OBJECTIVE_LINK_H

#include "backend/backend.h"
#include "math/link.h"
#include "params/params.h"

qw_link qw_link_of(const qw_params *params);

/* Reads what follows `objective=`, such as "binary sigmoid:1", for a model of `n_classes` trees a
 * round. Empty text is the custom objective. */
qw_status qw_link_parse(const char *text, size_t size_bytes, int32_t n_classes, qw_link *out,
                        qw_error *err);

/* Adds that text. A model with the custom objective has no such line. */
void qw_link_write(const qw_link *link, qw_text *text);

/* Queues the transform of scores that lie class after class in back-end memory. `out` may be
 * `scores`. */
qw_status qw_link_transform(qw_backend *backend, const qw_link *link, const double *scores,
                            int64_t n_rows, double *out, qw_error *err);

#endif

/* Encoding rows, from wherever they lie, into new stores on the devices that were chosen. */
#ifndef QW_DATASET_BUILD_ENCODER_H
#define QW_DATASET_BUILD_ENCODER_H

#include "dataset/build/backends.h"
#include "dataset/store.h"

typedef struct qw_encoder qw_encoder;

typedef struct qw_encoder_plan {
    qw_binning *binning;
    int64_t n_rows;
    bool has_raw_values;
    qw_devices devices; /* each gets an equal part; if they were chosen automatically, the host
                           takes over when they run out of memory */
} qw_encoder_plan;

/* `backends` is borrowed. */
qw_status qw_encoder_create(qw_backends *backends, const qw_encoder_plan *plan, qw_encoder **out,
                            qw_error *err);
void qw_encoder_free(qw_encoder *encoder);

/* Encodes the part's rows as the rows from `first_row` on; it is done with the source when it
 * returns. No row is added twice, but those of a call that failed may be added again. */
qw_status qw_encoder_add(qw_encoder *encoder, qw_sample_part part, int64_t first_row,
                         qw_error *err);

typedef qw_status qw_code_check_fn(void *context, const qw_source *source, int64_t first_row,
                                   qw_error *err);

/* The same for all the rows of a source, which must then pass `check`, unless a GPU has seen only
 * codes in their categorical columns. */
qw_status qw_encoder_add_all(qw_encoder *encoder, const qw_source *source, int64_t first_row,
                             qw_code_check_fn *check, void *context, qw_error *err);

/* Hands over a list of the stores, in the order of their rows, once all those were added. */
qw_status qw_encoder_finish(qw_encoder *encoder, qw_store **out, qw_error *err);

#endif

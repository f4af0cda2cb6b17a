/* What a Dataset needs while it is being built.
 *
 * The files of this folder, in the order of their work:
 *
 *   api.c                         the public calls, for a whole table or batch by batch
 *   builder.c                     the stages that those share
 *   columns                       which columns a Dataset has, and matching tables to them
 *   backends                      a back end for each device that is needed
 *   level_collector               the levels of all batches and ranks
 *   sample_copy, sample_copy_gpu  sampled rows that cannot be read in place
 *   choose_storage, bundles.c     columns, a bundle or the sparse store for each feature
 *   code_check                    numbers that are named categorical
 *   encoder                       rows to codes
 *   role_columns                  weights and queries from the columns that parameters name
 */
#ifndef QW_DATASET_BUILD_BUILDER_H
#define QW_DATASET_BUILD_BUILDER_H

#include "binning/find_bins.h"
#include "dataset/build/columns.h"
#include "dataset/build/encoder.h"
#include "dataset/build/level_collector.h"
#include "dataset/build/role_columns.h"
#include "dataset/build/sample_copy.h"

typedef struct qw_builder {
    qw_mutex lock; /* held during each call */
    qw_dataset *dataset;
    qw_backends backends;
    double lap_start_s;
    qw_devices devices; /* none until the first table is met */
    qw_model *base;     /* or NULL */
    bool has_reference;
    qw_columns columns;
    qw_role_columns roles;

    /* Until the bins are known. */
    qw_bin_finder *finder;
    qw_level_collector *collector; /* NULL if the levels are lent or final */
    int64_t *sample_rows;
    int64_t n_sample_rows;
    int64_t n_sampled;
    int64_t sampled_end; /* the row after the last batch */
    qw_sample_copy sample_copy;
    bool is_gathered;

    /* After that. */
    qw_encoder *encoder;
    qw_row_run *pushed; /* ascending, and none touches the next */
    size_t n_pushed;
    size_t pushed_capacity;
} qw_builder;

/* Makes a Dataset with its builder. All ranks call this together, and the other collective calls
 * below; none of them settles the cluster. */
qw_status qw_builder_begin(int64_t n_rows, int32_t n_columns, const qw_dataset_options *options,
                           qw_dataset **out, qw_error *err);
void qw_builder_free(qw_builder *builder);

/* qw_dataset_sample_rows(), for parameters that have been parsed. */
qw_status qw_builder_pick_sample(int64_t n_rows, const qw_params *params, int64_t **out,
                                 int64_t *count, qw_error *err);

/* Logs, for debugging, how long it has been since the last stage ended. */
void qw_builder_lap(qw_builder *builder, const char *stage);

/* Checks a table's shape. The first one also decides the devices, and where the levels of a base
 * belong. */
qw_status qw_builder_meet(qw_builder *builder, const qw_table *table, qw_error *err);

/* The sampled rows that come next, as rows of a source that starts at `first_row`. */
qw_sample_part qw_builder_next_sample(const qw_builder *builder, const qw_source *source,
                                      int64_t first_row);

/* Collective: makes the levels final. */
qw_status qw_builder_fix_levels(qw_builder *builder, qw_error *err);

/* Collective: finds the bins, unless they are known, and makes room for the rows. `sample` is NULL
 * to use the rows that were copied. */
qw_status qw_builder_fix_bins(qw_builder *builder, const qw_sample *sample, qw_error *err);

/* Collective: fails unless all ranks' Datasets have the same bins and levels. */
qw_status qw_dataset_agree_on_bins(const qw_dataset *dataset, qw_error *err);

#endif

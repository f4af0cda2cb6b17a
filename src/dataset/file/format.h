/* The saved form of a Dataset, which docs/formats.md describes. */
#ifndef QW_DATASET_FILE_FORMAT_H
#define QW_DATASET_FILE_FORMAT_H

#include "base/wire.h"
#include "dataset/store.h"

/* No text file starts so, and a transfer that changes line ends changes it. */
#define QW_DATASET_MAGIC "\x89Quickwood set\r\n"

enum { QW_MAGIC_BYTES = sizeof QW_DATASET_MAGIC - 1, QW_DATASET_VERSION = 2 };

/* An input column's levels and bins. */
void qw_write_column(qw_writer *writer, const qw_dataset *dataset, int32_t column);

/* The checksum that its saved form ends in. */
qw_status qw_dataset_checksum(const qw_dataset *dataset, uint32_t *out, qw_error *err);

/* Whether the bins of an input column, and its place in a bundle, are such as building makes.
 * `bundle_bins` has a count for each input column, from 0, and columns are checked in order. */
bool qw_input_is_sound(const qw_binning *binning, int32_t column, int32_t *bundle_bins);

/* Fails unless the rows of a host store are such as encoding makes, so that no reader can go
 * astray. */
qw_status qw_store_verify(const qw_store *store, qw_pool *pool, qw_error *err);

#endif

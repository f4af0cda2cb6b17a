/* Rows are binned onto several cards in equal parts, before their queries are known. Training needs
 * each query on one card. */
#ifndef QW_DATASET_CUT_AT_QUERIES_H
#define QW_DATASET_CUT_AT_QUERIES_H

#include "dataset/dataset.h"

/* Moves the cuts between the cards to the starts of queries, where shares will look for them. Only
 * the rows that change cards pass through the host. Does nothing if a card has no room for its rows
 * twice, or some are stored sparsely: shares then fetch theirs from a copy on the host. */
qw_status qw_dataset_cut_at_queries(qw_dataset *dataset, qw_error *err);

#endif

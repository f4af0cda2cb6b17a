/* Matching a table wherever it lies. A matrix on a GPU nearly always holds what the trees want. For
 * a column whose values may be levels, the host reads that column, and a copy is made on the card
 * if any value changes. */
#ifndef QW_BACKEND_GPU_MATCH_H
#define QW_BACKEND_GPU_MATCH_H

#include "input/match.h"

/* qw_source_match(), whose source is released with qw_source_free_window(). `*opened` is the table
 * that qw_source_check_on_gpu() needs: the one that was given, or its copy. */
qw_status qw_source_match_anywhere(qw_source *source, const qw_match *match, qw_pool *pool,
                                   qw_table *opened, qw_error *err);

#endif

/* Tree growth on a GPU. A wave is five launches and one wait. */
#ifndef QW_BACKEND_CUDA_GROW_H
#define QW_BACKEND_CUDA_GROW_H

#include "backend/cuda/backend.h"
#include "backend/cuda/grow_args.h"
#include "backend/grow.h"
#include "backend/staging.h"

/* The strips that the trees in hand are summed from. */
typedef struct qw_strips {
    qw_staging table; /* the strips; then, if packed, their columns' ranges and sources */
    int32_t count;
    qw_grid block; /* two to an SM, or one twice as large where the cells of two do not fit */
    int64_t n_resident_blocks;
    int64_t *carries; /* for each of those blocks, and each column of the widest strip */
    int64_t n_carries;
    uint8_t *used_columns; /* for which they were made */
    bool are_made;
    uint8_t *packed_codes;
    size_t packed_bytes;
} qw_strips;

/* The memory of one wave. Two take turns, since a wave is queued while the one before it runs. */
typedef struct qw_wave_room {
    char *pinned;
    char *device;
    size_t size_bytes;
    qw_wave_plan plan;       /* on the device */
    qw_wave_results results; /* pinned */
} qw_wave_room;

typedef struct qw_cuda_workspace {
    qw_workspace base;
    int32_t *rows;    /* n_rows for each tree */
    uint8_t *columns; /* the column-major copy, or NULL if memory is short */
    int64_t column_bytes;
    qw_strips strips;
    int64_t *rare_paths;

    bool has_spread_features;
    bool has_unscreened_features;
    bool has_unsure_rows; /* which two columns may not settle */

    qw_wave_room rooms[2];
    qw_wave_tally *tallies;    /* waves take them in turn, so that one fill clears many */
    uint32_t n_waves;          /* built */
    bool ends_with_histograms; /* the wave in hand, so that its counts are older */
    int64_t n_route_blocks;
    int64_t n_screen_warps;
    int64_t max_search_warps;
    int64_t n_flags; /* of search.is_open */
    qw_search_args search;
} qw_cuda_workspace;

enum { QW_WAVE_TALLIES = 256 };

/* Of the wave just built or, with `n_before` at 1, of the one before it. */
static inline qw_wave_room *qw_wave_room_of(qw_cuda_workspace *workspace, uint32_t n_before) {
    return &workspace->rooms[(workspace->n_waves - n_before) % 2];
}

/* strips.c */
qw_status qw_cuda_copy_columns(qw_cuda_workspace *workspace, qw_error *err);
qw_status qw_cuda_make_strips(qw_cuda_workspace *workspace, qw_error *err);
void qw_cuda_free_strips(qw_cuda_workspace *workspace);

/* wave.c */
void qw_cuda_free_plan(qw_backend *backend, qw_wave_room *room);
qw_status qw_cuda_report_wave(qw_cuda_workspace *workspace, qw_error *err); /* if none follows */
qw_status qw_cuda_build_wave(qw_workspace *base, const qw_wave *wave, const int64_t **counts,
                             qw_error *err);

#endif

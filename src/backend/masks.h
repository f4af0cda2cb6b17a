/* The masks of math/interventional.h for many rows at once, on the host: for a background's rows,
 * and for those that the CPU explains. */
#ifndef QW_BACKEND_MASKS_H
#define QW_BACKEND_MASKS_H

#include "backend/predict.h"

typedef struct qw_row_masks {
    const qw_packed_model *model;
    const uint64_t *keys; /* in groups of QW_LANES rows, slot after slot; the last is whole too */
    int32_t n_rows;
    uint64_t *words; /* for each level, row after row */

    /* Set by qw_row_masks_group(). */
    int32_t n_groups;
    int32_t *group_of_row;
    int32_t *first_rows; /* of each group */
    int32_t *slots;      /* a hash table of groups, plus 1; all 0 between calls */
    int32_t *used_slots;
} qw_row_masks;

/* The working memory for each row, in items of 8 bytes. Rows count in whole groups of keys. */
int64_t qw_row_masks_room(const qw_packed_model *model);
qw_row_masks qw_row_masks_begin(const qw_packed_model *model, const uint64_t *keys, int32_t n_rows,
                                void *room);

/* Works out the masks at the level of a stop that enters a node or a leaf. */
void qw_row_masks_follow(const qw_row_masks *masks, const qw_stop *stop);

/* Groups the rows whose masks are equal there, in the order of their first rows. */
void qw_row_masks_group(qw_row_masks *masks, const qw_stop *stop);

static inline int64_t qw_padded_rows(int64_t n_rows) {
    return qw_divide_up(n_rows, QW_LANES) * QW_LANES;
}

static inline uint64_t *qw_row_mask(const qw_row_masks *masks, int32_t level, int32_t row) {
    return masks->words +
           (level * qw_padded_rows(masks->n_rows) + row) * masks->model->paths.n_mask_words;
}

#endif

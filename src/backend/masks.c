#include "backend/masks.h"

enum {
    SLOTS_PER_ROW = 8, /* at most; the table is the largest power of two in that */
    LISTS = 3,
};

int64_t qw_row_masks_room(const qw_packed_model *model) {
    return (int64_t)model->paths.n_levels * model->paths.n_mask_words +
           qw_divide_up(SLOTS_PER_ROW + LISTS, 2);
}

qw_row_masks qw_row_masks_begin(const qw_packed_model *model, const uint64_t *keys, int32_t n_rows,
                                void *room) {
    const int64_t n_padded = qw_padded_rows(n_rows);
    qw_row_masks masks = {.model = model, .keys = keys, .n_rows = n_rows, .words = room};
    masks.group_of_row = (int32_t *)qw_row_mask(&masks, model->paths.n_levels, 0);
    masks.first_rows = masks.group_of_row + n_padded;
    masks.used_slots = masks.first_rows + n_padded;
    masks.slots = masks.used_slots + n_padded;
    memset(masks.words, 0, (size_t)(n_padded * model->paths.n_mask_words) * sizeof *masks.words);
    memset(masks.slots, 0, (size_t)n_padded * SLOTS_PER_ROW * sizeof *masks.slots);
    return masks;
}

QW_SPECIALISED void follow(const qw_row_masks *masks, qw_stop stop, int64_t n_words, int32_t mode) {
    const qw_forest *forest = &masks->model->forest;
    const int64_t word = stop.position / QW_MASK_BITS;
    const uint64_t *restrict above = qw_row_mask(masks, stop.level - 1, 0) + word;
    uint64_t *restrict below = qw_row_mask(masks, stop.level, 0) + word;
    const int64_t n_rows = masks->n_rows;
    const int64_t n_slots = forest->n_slots;
    for (int64_t row = 0; row < n_rows; row += QW_LANES) {
        QW_EACH_LANE
        for (int32_t lane = 0; lane < QW_LANES; lane++) {
            const qw_row_keys keys = {masks->keys + row * n_slots + lane, QW_LANES};
            below[(row + lane) * n_words] =
                qw_mask_below(&stop, above[(row + lane) * n_words], forest->sets, keys, mode);
        }
    }
}

void qw_row_masks_follow(const qw_row_masks *masks, const qw_stop *stop) {
    const int32_t n_words = masks->model->paths.n_mask_words;
    if (n_words > 1) {
        memcpy(qw_row_mask(masks, stop->level, 0), qw_row_mask(masks, stop->level - 1, 0),
               (size_t)qw_padded_rows(masks->n_rows) * (size_t)n_words * sizeof *masks->words);
        follow(masks, *stop, n_words, QW_WALK_ANY);
    } else if (stop->parent.slot & QW_SET_NODE) {
        follow(masks, *stop, 1, QW_WALK_ANY);
    } else {
        follow(masks, *stop, 1, 0);
    }
}

/* A short mask is its own slot, and meets no other there. */
QW_SPECIALISED void group(qw_row_masks *masks, const uint64_t *words, int64_t n_words,
                          int32_t n_slot_bits, bool is_short) {
    int32_t *restrict slots = masks->slots;
    int32_t n_groups = 0;
    for (int32_t row = 0; row < masks->n_rows; row++) {
        const uint64_t *mask = words + row * n_words;
        uint64_t hash = 0;
        for (int32_t word = 0; word < n_words; word++)
            hash = (hash ^ hash >> 32 ^ mask[word]) * 0x9E3779B97F4A7C15ULL;
        int32_t at = (int32_t)(is_short ? *mask : hash >> (64 - n_slot_bits));
        while (!is_short && slots[at] &&
               memcmp(words + masks->first_rows[slots[at] - 1] * n_words, mask,
                      (size_t)n_words * sizeof *mask) != 0)
            at = (at + 1) & ((1 << n_slot_bits) - 1);
        /* Written for every row, and kept for a new group, so that there is no branch to guess. */
        const int32_t found = slots[at];
        masks->first_rows[n_groups] = row;
        masks->used_slots[n_groups] = at;
        n_groups += found == 0;
        slots[at] = found | (n_groups & -(found == 0));
        masks->group_of_row[row] = slots[at] - 1;
    }
    for (int32_t i = 0; i < n_groups; i++) slots[masks->used_slots[i]] = 0;
    masks->n_groups = n_groups;
}

void qw_row_masks_group(qw_row_masks *masks, const qw_stop *stop) {
    const int32_t n_words = masks->model->paths.n_mask_words;
    const uint64_t *words = qw_row_mask(masks, stop->level, 0);
    const int32_t n_slot_bits =
        31 - __builtin_clz((uint32_t)qw_padded_rows(masks->n_rows) * SLOTS_PER_ROW);
    if (n_words > 1)
        group(masks, words, n_words, n_slot_bits, false);
    else if (stop->n_columns > n_slot_bits)
        group(masks, words, 1, n_slot_bits, false);
    else
        group(masks, words, 1, n_slot_bits, true);
}

/* What both devices' growth has in common. */
#include "backend/grow.h"

enum { MAX_PACKED_PERCENT = 60, MASK_WORDS = QW_MAX_CODES / 64 };

/* The bits of one word of a mask that stand for codes under `end`. */
static uint64_t codes_below(int32_t end, int32_t word) {
    const int32_t count = QW_MIN(QW_MAX(end - 64 * word, 0), 64);
    return (((uint64_t)1 << count % 64) - 1) | -(uint64_t)(count / 64);
}

static void mark_code(uint64_t *mask, int32_t code, bool is_set) {
    if (code < 0 || code >= QW_MAX_CODES) return;
    mask[code / 64] = (mask[code / 64] & ~((uint64_t)1 << code % 64)) | (uint64_t)is_set
                                                                            << code % 64;
}

/* Bits `first` to `first + 63` of a set, which has only zeros beyond its ends. */
static uint64_t bins_from(const uint32_t *set, int32_t n_words, int32_t first) {
    const int32_t shift = first & 31;
    uint64_t words[3];
    for (int32_t k = 0, word = (first - shift) / 32; k < 3; k++, word++)
        words[k] = word >= 0 && word < n_words ? set[word] : 0;
    return (words[0] | words[1] << 32) >> shift | words[2] << 32 << (32 - shift);
}

/* The codes that go left, if bin b has the code b + `offset`. */
static void mark_left(const qw_feature *feature, const qw_rule *rule, const uint32_t *sets,
                      int32_t offset, uint64_t *left) {
    for (int32_t i = 0; i < MASK_WORDS; i++)
        left[i] = feature->is_categorical
                      ? bins_from(sets + rule->threshold, qw_set_words(feature), 64 * i - offset)
                      : codes_below(rule->threshold + 1 + offset, i);
    if (!feature->is_categorical && qw_missing_bin(feature) >= 0)
        mark_code(left, qw_missing_bin(feature) + offset, rule->default_left);
}

/* Take a feature of 4 bins whose codes in a bundle are 3 to 6, with bin 0 absent. The split sends
 * bins 0 and 1 left, and it is the left child's rows that move:
 *
 *     code                   0     1  2    3     4    5  6   7...
 *     bin                  absent  others  0     1    2  3   others
 *     no sparse store      moves   moves  moves moves stays  moves
 *     with a sparse store  moves   unsure moves moves stays  unsure
 *
 * Rows with an unsure code look their bin up. A word of `out` has 16 codes' bits for moving, and
 * above them their bits for being unsure: the last line starts with 0xFF860019. */
void qw_route_codes(const qw_grow_setup *setup, const qw_grow_task *task, const uint32_t *sets,
                    int32_t part, qw_ways *out) {
    const qw_feature *feature = &setup->features[task->rule.feature];
    const bool is_spread = feature->storage == QW_STORAGE_SPREAD;
    const int32_t first = is_spread ? 1 : feature->first_code;
    const int32_t offset = is_spread ? 1 - part * QW_SPREAD_BINS : first;
    const int32_t end = part < qw_feature_n_columns(feature) ? feature->n_bins + offset : 0;
    uint64_t left[MASK_WORDS];
    mark_left(feature, &task->rule, sets, offset, left);

    /* Other codes of a bundle mean the absent bin. But if anything is in the sparse store, another
     * feature's code may hide one of ours. */
    const bool is_bundled = feature->storage == QW_STORAGE_BUNDLED && part == 0;
    const bool absent_moves = is_bundled && qw_task_moves(task, feature, sets, feature->absent_bin);
    const int32_t absent_end =
        is_bundled * (setup->layers[0].bins.sparse_offsets ? 1 : QW_MAX_CODES);
    for (int32_t i = 0; i < MASK_WORDS; i++) {
        const uint64_t own = codes_below(end, i) & ~codes_below(first, i);
        const uint64_t absent = codes_below(absent_end, i) & ~own;
        const uint64_t moves =
            (own & (left[i] ^ ((uint64_t)task->moves_left - 1))) | (absent_moves ? absent : 0);
        const uint64_t unsure = ~(own | absent);
        for (int32_t k = 0; k < 4; k++)
            out->words[4 * i + k] = (uint16_t)(moves >> 16 * k) | (uint32_t)(unsure >> 16 * k)
                                                                      << 16;
    }
}

int32_t qw_packed_column_count(const qw_workspace *workspace) {
    const int32_t n_columns = workspace->setup.layers[0].bins.n_columns;
    int64_t count = 0;
    for (int32_t i = 0; i < n_columns; i++) count += workspace->batch.used_columns[i];
    count = qw_divide_up(count, QW_NARROW_SLAB_COLUMNS) * QW_NARROW_SLAB_COLUMNS;
    return count * 100 <= (int64_t)n_columns * MAX_PACKED_PERCENT ? (int32_t)count : 0;
}

void qw_list_packed_columns(const qw_workspace *workspace, int32_t count, qw_code_range *ranges,
                            int32_t *sources) {
    const qw_layer *data = &workspace->setup.layers[0];
    for (int32_t i = 0, column = 0; i < count; i++, column++) {
        while (column < data->bins.n_columns && !workspace->batch.used_columns[column]) column++;
        sources[i] = column < data->bins.n_columns ? column : -1;
        ranges[i] = sources[i] < 0 ? (qw_code_range){0} : data->columns[column];
    }
}

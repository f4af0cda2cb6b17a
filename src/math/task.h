/* A task of a wave, and what it does with each code of its feature. */
#ifndef QW_MATH_TASK_H
#define QW_MATH_TASK_H

#include "math/split.h"

/* A task that is planned before its split is known. A GPU takes the split from a search of the wave
 * before, and searches both children, so that it need not wait for the host in between. */
typedef struct qw_sequel {
    double least_gain; /* with less, the task is void */
    uint8_t *live[2];  /* for the child that moves, and for the other */
    int32_t search;
} qw_sequel;

/* Moves the rows of `group` that fall on one side of `rule` to `new_group`, counts those that are
 * in the bag, and builds their histogram. With the feature -1 it takes all the group's rows, and
 * `new_group` is `group`. A sequel has no rule yet, and the rows of the task that it follows. */
typedef struct qw_grow_task {
    qw_rule rule;
    bool moves_left;
    bool counts_rows; /* each row adds g = 0, h = 1 in every layer */
    bool is_sequel;
    int32_t tree;
    int32_t group;
    int32_t new_group;
    int32_t n_rows;          /* of the group, in the bag, on this rank */
    int32_t first_place;     /* of those, if the tree's rows were listed group by group */
    int32_t n_expected_rows; /* a guess at how many of them move */
    qw_sum *cells;           /* overwritten, but for absent bins; NULL if no histogram is wanted */
    qw_sequel sequel;
} qw_grow_task;

/* The side that seems to have fewer rows moves, and is built from its rows. */
QW_INLINE void qw_task_take_split(qw_grow_task *task, const qw_split_rules *rules,
                                  const qw_split *split, qw_side total) {
    const int64_t left = rules->count_plane ? split->left.count : split->left.sum.h;
    const double left_share =
        (double)left / (double)(rules->count_plane ? total.count : total.sum.h);
    task->rule = split->rule;
    task->moves_left = left_share < 0.5;
    task->n_expected_rows = (int32_t)(task->n_rows * QW_MIN(left_share, 1 - left_share));
}

QW_INLINE bool qw_task_moves(const qw_grow_task *task, const qw_feature *feature,
                             const uint32_t *sets, int32_t bin) {
    return qw_goes_left(&task->rule, feature, sets, bin) == task->moves_left;
}

/* ---- Ways ----------------------------------------------------------------------------------- */

enum { QW_WAY_CODES = 64 };

/* A bit for each of QW_WAY_CODES codes. Rows whose way is unsure need qw_row_bin(). */
typedef struct qw_ways {
    uint64_t moves;
    uint64_t unsure;
} qw_ways;

QW_INLINE uint64_t qw_bits_below(int32_t end) {
    const int32_t count = QW_MIN(QW_MAX(end, 0), 64);
    return (((uint64_t)1 << count % 64) - 1) | -(uint64_t)(count / 64);
}

/* Which of the bins `first` to `first + 63` go left. Some of them may not exist. */
QW_INLINE uint64_t qw_left_bins(const qw_feature *feature, const qw_rule *rule,
                                const uint32_t *sets, int32_t first) {
    if (feature->is_categorical) {
        const int32_t shift = first & 31;
        uint64_t words[3];
        for (int32_t k = 0, word = (first - shift) / 32; k < 3; k++, word++)
            words[k] = word >= 0 && word < qw_set_words(feature) ? sets[rule->threshold + word] : 0;
        return (words[0] | words[1] << 32) >> shift | words[2] << 32 << (32 - shift);
    }
    const uint32_t at = (uint32_t)(qw_missing_bin(feature) - first);
    const uint64_t missing = qw_missing_bin(feature) >= 0 && at < 64 ? (uint64_t)1 << at : 0;
    const uint64_t left = qw_bits_below(rule->threshold + 1 - first);
    return rule->default_left ? left | missing : left & ~missing;
}

/* What a task does with the codes from `first_code` on, in column number `part` of its feature.
 *
 * Take a feature of 4 bins whose codes in a bundle are 3 to 6, with bin 0 absent. The split sends
 * bins 0 and 1 left, and it is the left child's rows that move:
 *
 *     code                   0     1  2    3     4    5  6   7...
 *     bin                  absent  others  0     1    2  3   others
 *     no sparse store      moves   moves  moves moves stays  moves
 *     with a sparse store  moves   unsure moves moves stays  unsure
 *
 * A sparse feature has no column, so all its codes are unsure. */
QW_INLINE qw_ways qw_task_ways(const qw_grow_task *task, const qw_feature *feature,
                               const uint32_t *sets, bool has_sparse_store, int32_t part,
                               int32_t first_code) {
    const bool is_spread = feature->storage == QW_STORAGE_SPREAD;
    const int32_t first = is_spread ? 1 : feature->first_code;
    const int32_t offset = is_spread ? 1 - part * QW_SPREAD_BINS : first; /* from bin to code */
    const int32_t end = part < qw_feature_n_columns(feature) ? feature->n_bins + offset : 0;
    const uint64_t own = qw_bits_below(end - first_code) & ~qw_bits_below(first - first_code);
    const uint64_t left = qw_left_bins(feature, &task->rule, sets, first_code - offset);
    qw_ways ways = {own & (task->moves_left ? left : ~left), ~own};
    if (feature->storage != QW_STORAGE_BUNDLED || part > 0) return ways;

    /* Other codes of a bundle mean the absent bin. But if anything is in the sparse store, another
     * feature's code may hide one of ours. */
    const uint64_t absent =
        qw_bits_below((has_sparse_store ? 1 : QW_MAX_CODES) - first_code) & ~own;
    if (qw_task_moves(task, feature, sets, feature->absent_bin)) ways.moves |= absent;
    ways.unsure &= ~absent;
    return ways;
}

#endif

#include "binning/categories.h"

#include "base/memory.h"
#include "base/number.h"
#include "base/sort.h"
#include "math/values.h"

enum { FEW_RARE = 10, LEAST_SINGLES = 3 };

/* A category and its count as one key, which puts the most frequent first, and of equally frequent
 * ones the smallest. */
static uint64_t key_of(int32_t category, int32_t count) {
    return (uint64_t)(INT32_MAX - count) << 32 | (uint32_t)category;
}

static int32_t count_of(uint64_t key) {
    return INT32_MAX - (int32_t)(key >> 32);
}

typedef struct tally {
    uint64_t *keys;
    int32_t n_categories;
    int32_t n_rows;
} tally;

/* Categories come in ascending order. */
static void count_category(tally *self, int32_t category, int32_t count) {
    self->n_rows += count;
    if (self->n_categories > 0 && (int32_t)(uint32_t)self->keys[self->n_categories - 1] == category)
        count += count_of(self->keys[--self->n_categories]);
    self->keys[self->n_categories++] = key_of(category, count);
}

static qw_status check_code(uint64_t key, qw_error *err) {
    const double value = qw_key_number(key);
    if (qw_is_code(value)) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "It is categorical, but %s %s", qw_spell(value).text,
                   QW_NO_CODE);
}

static qw_status count_categories(const qw_sorted *sorted, tally *self, qw_error *err) {
    if (qw_lists_zero(sorted)) count_category(self, 0, sorted->n_zeros);
    for (int32_t at = 0, end = 0; at < sorted->keys.end; at = end) {
        end = qw_entry_end(sorted->keys, at);
        const double value = qw_key_number(sorted->keys.items[end - 1]);
        QW_CHECK(check_code(sorted->keys.items[end - 1], err));
        if (value > -1) count_category(self, (int32_t)value, end - at);
    }
    return QW_OK;
}

/* Most of the texts are rare, and they are not just the long tail of a few common ones. Where
 * the rare ones are few, none repeats but perhaps one that stands for "unknown". Two rows
 * show nothing of that. */
static int32_t count_identities(tally all, int32_t n_sample) {
    int64_t n_rare = 0;
    int32_t n_singles = 0;
    for (int32_t i = 0; i < all.n_categories; i++) {
        n_rare += count_of(all.keys[i]) <= 2;
        n_singles += count_of(all.keys[i]) == 1;
    }
    if (n_sample < LEAST_SINGLES) return 0;
    if (n_rare <= FEW_RARE)
        return n_singles + (n_singles >= LEAST_SINGLES) >= all.n_categories ? (int32_t)n_rare : 0;
    const bool prevail = 10 * n_rare > all.n_rows || 10 * n_rare > 9 * (int64_t)all.n_categories;
    return 2 * n_rare > all.n_categories && prevail ? (int32_t)n_rare : 0;
}

/* A frame that was cut from a larger one keeps all its levels, of which the rows may use few. */
static int32_t count_unused_identities(tally all, int32_t n_texts) {
    enum { MANY_UNUSED = 100 };
    const int32_t n_unused = n_texts - all.n_categories;
    const bool prevail = n_unused > all.n_categories && 10 * (int64_t)n_unused > all.n_rows;
    return n_unused > MANY_UNUSED && prevail ? n_unused : 0;
}

/* How many of the most frequent categories get a bin, and how many rows those hold. */
static tally keep_frequent(tally all, const qw_bound_rule *rule, bool is_identifier) {
    const int64_t enough = (int64_t)((double)((float)all.n_rows * 0.99F) + 0.5);
    const int32_t wanted_bins =
        QW_MIN(rule->max_bin, all.n_categories + (all.n_rows < rule->n_sample));
    tally kept = {all.keys, 0, 0};
    while (all.n_rows > 0 && kept.n_categories < all.n_categories &&
           (kept.n_rows < enough || kept.n_categories + 1 < wanted_bins)) {
        const int32_t count = count_of(all.keys[kept.n_categories]);
        if (count < rule->min_data_in_bin && kept.n_categories > 1) break;
        if (count == 1 && is_identifier) break;
        kept.n_rows += count;
        kept.n_categories++;
    }
    return kept;
}

/* A model file spends a bit on every code below the greatest of a split. */
static qw_status check_sizes(tally kept, qw_error *err) {
    enum { MAX_BINNED_CODE = (1 << 28) - 1 };
    for (int32_t i = 0; i < kept.n_categories; i++)
        if ((uint32_t)kept.keys[i] > MAX_BINNED_CODE)
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "It has category codes as large as %u, and a model file has no room for "
                           "splits on those above %d. Give it a category type, or number its "
                           "values from 0",
                           (uint32_t)kept.keys[i], MAX_BINNED_CODE);
    return QW_OK;
}

qw_status qw_find_categories(const qw_sorted *sorted, const qw_bound_rule *rule, qw_categories *out,
                             qw_error *err) {
    qw_status status = QW_OK;
    const int64_t most = (int64_t)sorted->keys.end + 1;
    qw_bin_summary *summary = &out->summary;
    uint64_t *keys = NULL;
    QW_CHECK(QW_MALLOC(&keys, 2 * most, err));
    tally all = {keys, 0, 0};
    QW_TRY(count_categories(sorted, &all, err));
    all.keys = qw_sort_keys(keys, keys + all.n_categories, (size_t)all.n_categories);
    out->n_identities = out->is_text ? count_identities(all, rule->n_sample) : 0;
    out->n_identities += count_unused_identities(all, out->n_own_texts);
    const tally kept = keep_frequent(all, rule, out->n_identities > 0);
    QW_TRY(check_sizes(kept, err));

    QW_TRY(QW_MALLOC(&out->of_bins, kept.n_categories + 1, err));
    *summary = qw_summary_begin(sorted);
    out->of_bins[0] = -1;
    qw_summary_add_bin(summary, rule, rule->n_sample - kept.n_rows);
    for (int32_t bin = 1; bin <= kept.n_categories; bin++) {
        out->of_bins[bin] = (uint32_t)kept.keys[bin - 1];
        if (out->of_bins[bin] == 0) summary->zero_bin = bin;
        qw_summary_add_bin(summary, rule, count_of(kept.keys[bin - 1]));
    }
    if (kept.n_categories < all.n_categories || all.n_rows < rule->n_sample)
        summary->missing = QW_MISSING_NAN;
    /* A split may take any set of categories, so the order of the bins rules nothing out. */
    if (summary->n_bins > 2) summary->best_side = INT32_MAX;
done:
    qw_free(keys);
    return status;
}

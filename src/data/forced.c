#include "data/forced.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"

static qw_status read_entry(const qw_json *entry, int32_t n_columns, qw_forced_bounds *out,
                            qw_error *err) {
    const qw_json *bounds = qw_json_member(entry, "bin_upper_bound");
    int32_t column = 0;
    if (!qw_json_int32(qw_json_member(entry, "feature"), &column) ||
        !qw_json_is(bounds, QW_JSON_ARRAY))
        return QW_FAIL(err, QW_ERROR_FORMAT,
                       "Each entry needs a whole \"feature\" and a list \"bin_upper_bound\"");
    if (column < 0 || column >= n_columns)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "It names feature %d, but there are %d columns",
                       column, n_columns);
    qw_forced_bounds *own = &out[column];
    QW_CHECK(QW_RESIZE(&own->values, (int64_t)own->count + bounds->count, err));
    for (int32_t i = 0; i < bounds->count; i++) {
        const qw_json *bound = &bounds->items[i];
        if (!qw_json_is(bound, QW_JSON_NUMBER))
            return QW_FAIL(err, QW_ERROR_FORMAT, "A bound of feature %d is not a number", column);
        if (own->count == 0 || own->values[own->count - 1] != bound->number)
            own->values[own->count++] = bound->number;
    }
    return QW_OK;
}

qw_status qw_forced_bounds_read(const qw_params *params, int32_t n_columns, qw_forced_bounds *out,
                                qw_error *err) {
    qw_status status = QW_OK;
    const char *path = params->forcedbins_filename;
    if (!*path) return QW_OK;
    if (!qw_file_exists(path)) {
        qw_log(params->verbosity, QW_LOG_WARNING,
               "Could not open %s. Will ignore forcedbins_filename.", path);
        return QW_OK;
    }
    char *text = NULL;
    size_t size_bytes = 0;
    qw_json *root = NULL;
    QW_TRY(qw_file_read(path, &text, &size_bytes, err));
    QW_TRY(qw_json_parse(text, size_bytes, &root, err));
    if (!qw_json_is(root, QW_JSON_ARRAY)) QW_TRY(QW_FAIL(err, QW_ERROR_FORMAT, "It is not a list"));
    for (int32_t i = 0; i < root->count; i++)
        QW_TRY(read_entry(&root->items[i], n_columns, out, err));
done:
    if (status != QW_OK) qw_error_prefix(err, "The forced bins in %s", path);
    qw_json_free(root);
    qw_free(text);
    return status;
}

static int compare_bounds(const void *a, const void *b) {
    const double x = *(const double *)a;
    const double y = *(const double *)b;
    return (x > y) - (x < y);
}

/* Those around zero, the infinite one, and as many of the user's as fit. */
static int32_t write_fixed_bounds(const qw_sorted *sorted, int32_t max_bins,
                                  const qw_forced_bounds *forced, double *bounds) {
    const bool has_negatives = sorted->n_negative > 0;
    int32_t count = 0;
    if (max_bins >= 2 && has_negatives) bounds[count++] = -QW_ZERO;
    if (max_bins == 2 ? !has_negatives : max_bins > 2 && sorted->n_negative < sorted->keys.end)
        bounds[count++] = QW_ZERO;
    bounds[count++] = QW_INFINITY;
    for (int32_t i = 0; i < forced->count && count < max_bins; i++)
        if (fabs(forced->values[i]) > QW_ZERO) bounds[count++] = forced->values[i];
    qsort(bounds, (size_t)count, sizeof *bounds, compare_bounds);
    return count;
}

/* The other bins are shared among the ranges between the fixed bounds, by their counts. Zero is
 * alone in its range whenever there are any to share, so its count never matters. */
qw_status qw_find_forced_bounds(const qw_sorted *sorted, const qw_bound_rule *rule,
                                const qw_forced_bounds *forced, double **bounds, int32_t *n_bounds,
                                qw_error *err) {
    QW_CHECK(QW_MALLOC(bounds, qw_bound_capacity(rule, sorted->keys.end) + forced->count, err));
    const int32_t max_bins = rule->max_bin - (sorted->n_missing > 0);
    const int32_t n_fixed = write_fixed_bounds(sorted, max_bins, forced, *bounds);
    const double n_free = max_bins - n_fixed;
    int32_t count = n_fixed;
    for (int32_t i = 0, start = 0, end = 0; i < n_fixed; i++, start = end) {
        end = qw_entries_up_to(sorted->keys, qw_number_key((*bounds)[i]) - 1, start);
        if (end == start) continue;
        const double share = (end - start) * n_free / (rule->n_sample - sorted->n_missing);
        const int32_t left = max_bins - count;
        const int32_t n_cuts = i == n_fixed - 1 ? left : QW_MIN((int32_t)lround(share), left);
        count += qw_cut_keys(qw_keys_part(sorted->keys, start, end), n_cuts + 1,
                             rule->min_data_in_bin, *bounds + count);
    }
    qsort(*bounds, (size_t)count, sizeof **bounds, compare_bounds);
    *n_bounds = count;
    return QW_OK;
}

/* One feature's true counts in one node, which cost far less than a histogram of them all. */
#include "backend/cpu/grow.h"

enum { ENTRIES_PER_LOOKUP = 8 }; /* of the index, that cost as much as finding one row's bin */

/* Additions to one counter wait for each other, so rows take turns at several. */
static void count_by_code(qw_byte_column column, int64_t n_rows, const int32_t *rows,
                          const qw_feature *feature, qw_sum *counts) {
    enum { N_TABLES = 4 };
    uint32_t tables[N_TABLES][QW_MAX_CODES] = {{0}};
    int64_t i = 0;
    for (; i + N_TABLES <= n_rows; i += N_TABLES)
        for (int64_t k = 0; k < N_TABLES; k++)
            tables[k][column.codes[rows[i + k] * column.stride]]++;
    for (; i < n_rows; i++) tables[0][column.codes[rows[i] * column.stride]]++;
    int64_t n_absent = n_rows;
    for (int32_t bin = 0; bin < feature->n_bins; bin++) {
        for (int32_t k = 0; k < N_TABLES; k++)
            counts[bin].h += tables[k][feature->first_code + bin];
        n_absent -= counts[bin].h;
    }
    if (feature->absent_bin >= 0) counts[feature->absent_bin].h += n_absent;
}

/* False if the feature has so many entries that the node's own rows are the shorter way. */
static bool count_by_index(const qw_cpu_workspace *workspace, int32_t group,
                           const qw_feature *feature, qw_sum *counts) {
    const qw_by_column *columns = &workspace->by_column;
    if (feature->storage != QW_STORAGE_SPARSE || !columns->starts) return false;
    const qw_row_groups groups = workspace->base.batch.trees[0].groups;
    const int64_t *starts = columns->starts + feature->first_cell;
    int64_t n_absent = workspace->groups[group].parts[QW_IN_BAG].count;
    if (starts[feature->n_bins] - starts[0] > ENTRIES_PER_LOOKUP * n_absent) return false;
    for (int32_t bin = 0; bin < feature->n_bins; bin++) {
        for (int64_t i = starts[bin]; i < starts[bin + 1]; i++)
            counts[bin].h += (qw_row_group(groups, columns->rows[i]) == group) &
                             (int)qw_row_in_bag(groups, columns->rows[i]);
        n_absent -= counts[bin].h;
    }
    counts[feature->absent_bin].h += n_absent;
    return true;
}

void qw_cpu_count_bins(const qw_cpu_workspace *workspace, int32_t group, int32_t index,
                       qw_sum *counts) {
    const qw_bins bins = workspace->base.setup.layers[0].bins;
    const qw_feature feature = bins.features[index];
    const qw_stretch stretch = workspace->groups[group].parts[QW_IN_BAG];
    const int32_t *rows = workspace->rows + stretch.first;
    const uint16_t *wide = workspace->by_column.wide[index];
    memset(counts, 0, (size_t)feature.n_bins * sizeof *counts);
    if (wide) {
        for (int32_t i = 0; i < stretch.count; i++) counts[wide[rows[i]]].h++;
    } else if (feature.storage == QW_STORAGE_PLAIN ||
               (feature.storage == QW_STORAGE_BUNDLED && !bins.sparse_offsets)) {
        count_by_code(qw_routed_column(workspace, feature.column), stretch.count, rows, &feature,
                      counts);
    } else if (!count_by_index(workspace, group, &feature, counts)) {
        for (int32_t i = 0; i < stretch.count; i++)
            counts[qw_row_bin(&bins, &feature, rows[i])].h++;
    }
}

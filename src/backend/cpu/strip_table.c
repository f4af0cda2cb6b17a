/* Decides which features share a column of the strips, and fills them. */
#include "backend/cpu/strips.h"
#include "base/memory.h"

enum {
    MAX_TABLE_BYTES = 8 << 20, /* keeps the peak of memory low */
    MAX_CELLS = UINT16_MAX - QW_MAX_STRIP_WIDTH * QW_MAX_COMBINATIONS,
    MAX_NARROW_FEATURES = 2 * QW_MAX_STRIP_WIDTH, /* more may be worth packing for each tree */
    ROWS_PER_THREAD = 4096, /* with fewer, threads that divide the rows mostly merge */
    MANY_LEAVES = 256,      /* with more, nodes are small, and a wave has some for each thread */
    FEW_BINS = 16,          /* such features mostly share a column */
    SHARING_LEAVES = 31,    /* as good for larger trees, whose nodes hand out fewer combinations */
    MAX_MEMBERS = 32,
    MAX_SHARING_BINS = QW_MAX_COMBINATIONS / 2,
    PIECE_ROWS = 2048,
};

typedef struct making {
    const qw_cpu_workspace *workspace;
    qw_strip_table *table;
    /* For each member, if it has at most 256 bins: those of its rows, or their combinations if it
     * is the first of several. Few need their part of `room`, and the others never touch it. */
    const uint8_t *codes[QW_MAX_STRIP_FEATURES];
    uint8_t *room;
    int32_t starts[QW_MAX_STRIP_FEATURES + 1]; /* of the ranges */
} making;

/* ---- Ranges --------------------------------------------------------------------------------- */

/* Of a usual node that is summed. A tree of any size sums each row about three times. */
static int32_t count_usual_rows(int64_t n_rows, int32_t n_leaves) {
    return (int32_t)(3 * n_rows / (n_leaves + 5));
}

/* What summing and searching costs a usual node, in additions of a row. Most of a long list of
 * categories are too rare to be put in order. */
static int32_t feature_cost(int32_t n_rows, const qw_feature *feature) {
    enum { SEARCH_COST = 150, BIN_COST = 10, ORDERED_BIN_COST = 80, MAX_ORDERED_BINS = 64 };
    const int32_t n_ordered =
        feature->is_categorical ? QW_MIN(feature->n_bins, MAX_ORDERED_BINS) : 0;
    return (feature->n_bins <= FEW_BINS ? n_rows / 3 : n_rows) + SEARCH_COST +
           BIN_COST * feature->n_bins + ORDERED_BIN_COST * n_ordered;
}

/* A feature goes to the thread in whose share of the total its middle lies. */
int32_t qw_cpu_cut_features(const qw_strip_table *table, const int32_t *features, int32_t count,
                            int32_t *starts) {
    int64_t total = 0;
    for (int32_t i = 0; i < count; i++) total += table->costs[features[i]];
    int32_t n_runs = 1;
    starts[0] = 0;
    for (int64_t i = 0, before = 0, thread = 0; i < count; i++) {
        const int64_t cost = table->costs[features[i]];
        const int64_t middle = (before + cost / 2) * table->n_rooms;
        if (i > 0 && (count <= table->n_rooms || middle >= (thread + 1) * total))
            starts[n_runs++] = (int32_t)i;
        while (middle >= (thread + 1) * total) thread++;
        before += cost;
    }
    starts[n_runs] = count;
    return n_runs;
}

static void choose_ranges(making *job) {
    const qw_bins *bins = &job->workspace->base.setup.layers[0].bins;
    const int32_t n_rows =
        count_usual_rows(bins->n_rows, job->workspace->base.setup.n_likely_leaves);
    int32_t all[QW_MAX_STRIP_FEATURES];
    for (int32_t i = 0; i < bins->n_features; i++) {
        all[i] = i;
        job->table->costs[i] = feature_cost(n_rows, &bins->features[i]);
    }
    job->table->n_ranges = qw_cpu_cut_features(job->table, all, bins->n_features, job->starts);
}

/* ---- Columns -------------------------------------------------------------------------------- */

static const uint8_t *read_bins(const making *job, int64_t member) {
    const qw_bins bins = job->workspace->base.setup.layers[0].bins;
    const qw_feature feature = bins.features[job->table->members[member]];
    if (feature.n_bins > QW_MAX_CODES) return NULL;
    if (feature.storage == QW_STORAGE_PLAIN && job->workspace->by_column.codes)
        return qw_routed_column(job->workspace, feature.column).codes;
    uint8_t *out = job->room + member * bins.n_rows;
    for (int64_t row = 0; row < bins.n_rows; row++)
        out[row] = (uint8_t)qw_row_bin(&bins, &feature, row);
    return out;
}

/* What each combination costs a node, in additions: clearing, finding and handing it out. */
static int64_t combination_cost(int64_t n_members) {
    return n_members + 2;
}

/* Lengthens a column's combinations by a bin of the next member. */
static void extend_column(const qw_feature *features, qw_strip_column *column,
                          const uint8_t (*pairs)[2], int32_t count) {
    uint16_t extended[MAX_MEMBERS * QW_MAX_COMBINATIONS];
    uint16_t *out = extended;
    const int32_t n_before = column->n_members++;
    for (int32_t i = 0; i < count; i++) {
        for (int32_t k = 0; k < n_before; k++)
            *out++ = n_before > 1 ? column->combinations[pairs[i][0] * n_before + k]
                                  : (uint16_t)(column->first_cell + pairs[i][0]);
        *out++ = (uint16_t)(features[column->members[n_before]].first_cell + pairs[i][1]);
    }
    memcpy(column->combinations, extended, (size_t)(out - extended) * sizeof *out);
    column->n_cells = count;
}

/* Adds the next member to a column, unless the combinations would cost more than that saves. */
static bool share_column(making *job, qw_strip_column *column) {
    const qw_bins *bins = &job->workspace->base.setup.layers[0].bins;
    const int32_t *added = &column->members[column->n_members];
    const int64_t n_rows = bins->n_rows;
    const int64_t n_bins = bins->features[*added].n_bins;
    if (n_bins > MAX_SHARING_BINS || column->n_members == MAX_MEMBERS) return false;
    const int64_t n_members = column->n_members;
    const int64_t cost = n_members > 1 ? column->n_cells * combination_cost(n_members) : 0;
    const int64_t saving = count_usual_rows(n_rows, SHARING_LEAVES);
    const int64_t most =
        QW_MIN((cost + saving) / combination_cost(n_members + 1), QW_MAX_COMBINATIONS);
    const int64_t first = column->members - job->table->members;
    const uint8_t *codes = job->codes[first];
    const uint8_t *added_codes = job->codes[first + n_members];
    uint8_t numbers[QW_MAX_COMBINATIONS * MAX_SHARING_BINS]; /* at first, 1 if it occurs */
    uint8_t pairs[QW_MAX_COMBINATIONS][2];
    memset(numbers, 0, (size_t)(column->n_cells * n_bins));
    int32_t count = 0;
    for (int64_t row = 0; row < n_rows; row++) {
        uint8_t *number = &numbers[codes[row] * n_bins + added_codes[row]];
        if (*number) continue;
        if (count == most) return false;
        *number = 1;
        pairs[count][0] = codes[row];
        pairs[count++][1] = added_codes[row];
    }
    for (int32_t i = 0; i < count; i++) numbers[pairs[i][0] * n_bins + pairs[i][1]] = (uint8_t)i;
    uint8_t *combined = job->room + first * n_rows;
    for (int64_t row = 0; row < n_rows; row++)
        combined[row] = numbers[codes[row] * n_bins + added_codes[row]];
    job->codes[first] = combined;
    extend_column(bins->features, column, (const uint8_t(*)[2])pairs, count);
    return true;
}

/* Those of fewest bins come first. */
static void list_members(const qw_feature *features, int32_t first, int32_t end, int32_t *members) {
    for (int32_t index = first; index < end; index++) {
        int32_t at = index;
        for (; at > first && features[members[at - 1]].n_bins > features[index].n_bins; at--)
            members[at] = members[at - 1];
        members[at] = index;
    }
}

/* Returns how many columns the features make. */
static int32_t make_columns(making *job, int32_t first, int32_t end) {
    const qw_feature *features = job->workspace->base.setup.features;
    qw_strip_table *table = job->table;
    qw_strip_column *columns = table->columns + first;
    int32_t count = 0;
    list_members(features, first, end, table->members);
    for (int64_t i = first; i < end; i++) {
        int32_t *member = &table->members[i];
        const qw_feature *feature = &features[*member];
        job->codes[i] = read_bins(job, i);
        if (count > 0 && share_column(job, &columns[count - 1])) continue;
        columns[count++] = (qw_strip_column){member, table->combinations + i * QW_MAX_COMBINATIONS,
                                             1, feature->first_cell, feature->n_bins};
    }
    return count;
}

/* ---- Strips --------------------------------------------------------------------------------- */

static void fill_column(const making *job, const qw_cpu_strip *strip, int32_t k, int64_t first,
                        int64_t end) {
    const qw_bins bins = job->workspace->base.setup.layers[0].bins;
    const qw_strip_column column = strip->columns[k];
    const qw_feature feature = bins.features[*column.members];
    const uint16_t *wide = job->workspace->by_column.wide[*column.members];
    const uint8_t *codes = job->codes[column.members - job->table->members];
    uint16_t *entries = strip->entries + k;
    for (int64_t row = first, width = strip->width; row < end; row++) {
        const int32_t code = codes  ? codes[row]
                             : wide ? wide[row]
                                    : qw_row_bin(&bins, &feature, row);
        entries[row * width] = (uint16_t)(column.first_cell + code);
    }
}

static void fill_strip(const making *job, qw_cpu_strip *strip) {
    const qw_bins *bins = &job->workspace->base.setup.layers[0].bins;
    int32_t next_cell = bins->n_cells;
    for (qw_strip_column *one = strip->columns; one < strip->columns + strip->width; one++) {
        if (one->n_members == 1) continue;
        one->first_cell = next_cell;
        next_cell += one->n_cells;
        strip->has_combinations = true;
    }
    for (int64_t first = 0; first < bins->n_rows; first += PIECE_ROWS)
        for (int32_t k = 0; k < strip->width; k++)
            fill_column(job, strip, k, first, QW_MIN(first + PIECE_ROWS, bins->n_rows));
}

static void make_range(void *context, int64_t index, int32_t thread) {
    (void)thread;
    making *job = context;
    qw_strip_table *table = job->table;
    const qw_bins *bins = &job->workspace->base.setup.layers[0].bins;
    const int32_t first = job->starts[index];
    const int32_t end = job->starts[index + 1];
    const int32_t n_columns = make_columns(job, first, end);
    const int32_t n_strips = (int32_t)qw_divide_up(n_columns, QW_MAX_STRIP_WIDTH);
    table->ranges[index] = (qw_strip_range){table->strips + first, n_strips};
    for (int32_t i = 0; i < n_strips; i++) {
        const int32_t column = first + n_columns * i / n_strips;
        table->strips[first + i] =
            (qw_cpu_strip){.entries = table->entries + column * bins->n_rows,
                           .columns = table->columns + column,
                           .width = first + n_columns * (i + 1) / n_strips - column};
        fill_strip(job, &table->strips[first + i]);
    }
}

static bool table_fits(const qw_cpu_workspace *workspace) {
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    return workspace->base.setup.n_layers == 1 && !workspace->is_plain && bins->n_features > 0 &&
           bins->n_features <= QW_MAX_STRIP_FEATURES && bins->n_cells <= MAX_CELLS &&
           bins->n_rows * bins->n_features <= MAX_TABLE_BYTES / (int64_t)sizeof(uint16_t);
}

/* Large trees are left to the slabs, unless some features need two bytes a row. */
static bool never_pays(const qw_cpu_workspace *workspace) {
    return workspace->base.setup.n_likely_leaves > MANY_LEAVES && !workspace->by_column.wide_bins;
}

static bool always_pays(const qw_cpu_workspace *workspace, int32_t n_threads) {
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    if (workspace->by_column.wide_bins) return true;
    if (n_threads > 2 && bins->n_rows <= (int64_t)n_threads * ROWS_PER_THREAD) return true;
    return bins->n_features <= MAX_NARROW_FEATURES && n_threads <= QW_MAX(bins->n_features / 3, 2);
}

/* Wide data repays strips only through features that share a column. Each other one costs more than
 * a slab's column, and the slabs spend little on those that are bundled or sparse. */
static bool mostly_pays(const qw_cpu_workspace *workspace, int32_t n_threads) {
    enum { SHARER_COST = 1, LONE_COST = 6, SLAB_COLUMN_COST = 5 };
    const qw_layer *data = workspace->base.setup.layers;
    int64_t saving = 0;
    for (int32_t i = 0; i < data->bins.n_columns; i++)
        saving += data->columns[i].n_codes > 0 ? SLAB_COLUMN_COST : 0;
    for (int32_t i = 0; i < data->bins.n_features; i++)
        saving -= data->bins.features[i].n_bins <= FEW_BINS ? SHARER_COST : LONE_COST;
    return n_threads <= data->bins.n_features / QW_MAX_STRIP_WIDTH && saving > 0;
}

qw_status qw_cpu_make_strips(qw_cpu_workspace *workspace, qw_error *err) {
    const qw_bins *bins = &workspace->base.setup.layers[0].bins;
    qw_pool *pool = workspace->base.backend->pool;
    const int32_t n_threads = qw_pool_size(pool);
    if (!table_fits(workspace) || never_pays(workspace)) return QW_OK;
    const bool serves_every_tree = always_pays(workspace, n_threads);
    if (!serves_every_tree && !mostly_pays(workspace, n_threads)) return QW_OK;
    QW_CHECK(QW_CALLOC(&workspace->strips, 1, err));
    qw_strip_table *table = workspace->strips;
    table->serves_every_tree = serves_every_tree;
    QW_CHECK(QW_CALLOC(&table->rooms, n_threads, err));
    for (; table->n_rooms < n_threads; table->n_rooms++)
        QW_CHECK(QW_MALLOC_ALIGNED(&table->rooms[table->n_rooms],
                                   bins->n_cells + QW_MAX_STRIP_WIDTH * QW_MAX_COMBINATIONS, err));
    QW_CHECK(QW_MALLOC_ALIGNED(&table->entries, bins->n_rows * bins->n_features, err));
    making job = {.workspace = workspace, .table = table};
    choose_ranges(&job);
    QW_CHECK(QW_MALLOC(&job.room, bins->n_rows * bins->n_features, err));
    qw_pool_run(pool, table->n_ranges, make_range, &job);
    qw_free(job.room);
    return QW_OK;
}

void qw_cpu_free_strips(qw_strip_table *table) {
    if (!table) return;
    for (int32_t i = 0; i < table->n_rooms; i++) qw_free(table->rooms[i]);
    qw_free((void *)table->rooms);
    qw_free(table->entries);
    qw_free(table);
}

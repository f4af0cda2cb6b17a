/* Shares of a Dataset, and Datasets that span processes. */
#include "dataset/share.h"

#include "base/memory.h"
#include "check.h"
#include "cluster/team.h"
#include "dataset/dataset.h"
#include "datasets.h"
#include "emulated.h"
#include "processes.h"

/* Every 50 rows hold a query of 10 rows, an empty one, and one of 40. */
enum { BLOCK_ROWS = 50, BLOCK_QUERIES = 3 };

static int32_t position_of(int64_t row) {
    return 1000 - 7 * (int32_t)(row / 100);
}

static qw_status set_fields(qw_dataset *dataset, const qw_row_run *runs, int32_t n_runs,
                            qw_error *err) {
    float labels[SET_ROWS];
    double scores[2 * SET_ROWS];
    int32_t positions[SET_ROWS];
    int32_t sizes[SET_ROWS];
    const int64_t n_rows = dataset->n_rows;
    for (int64_t i = 0, local = 0; i < n_runs; i++) {
        for (int64_t row = runs[i].first_row; row < runs[i].first_row + runs[i].n_rows;
             row++, local++) {
            labels[local] = set_label(row);
            scores[local] = (double)row;
            scores[n_rows + local] = (double)-row;
            positions[local] = position_of(row);
            sizes[local] = (const int32_t[]){10, 0, 40}[local % BLOCK_QUERIES];
        }
    }
    const int64_t n_queries = n_rows / BLOCK_ROWS * BLOCK_QUERIES;
    QW_CHECK(qw_dataset_set_field(dataset, QW_FIELD_LABEL,
                                  &(qw_array){labels, QW_FLOAT32, .length = n_rows}, err));
    QW_CHECK(qw_dataset_set_field(dataset, QW_FIELD_INIT_SCORE,
                                  &(qw_array){scores, QW_FLOAT64, .length = 2 * n_rows}, err));
    QW_CHECK(qw_dataset_set_field(dataset, QW_FIELD_GROUP,
                                  &(qw_array){sizes, QW_INT32, .length = n_queries}, err));
    return qw_dataset_set_field(dataset, QW_FIELD_POSITION,
                                &(qw_array){positions, QW_INT32, .length = n_rows}, err);
}

/* ---- Checking a share against the rows that it stands for ----------------------------------- */

enum { MAX_COPIES = 12 };

typedef struct inspection {
    qw_share share; /* with host pointers */
    void *copies[MAX_COPIES];
    int32_t n_copies;
    qw_status status;
} inspection;

static const void *fetch(inspection *self, const void *array, int64_t size_bytes, qw_error *err) {
    uint8_t *copy = NULL;
    if (!array || self->status != QW_OK) return NULL;
    self->status = QW_MALLOC(&copy, size_bytes, err);
    if (self->status == QW_OK)
        self->status = QW_DOWNLOAD(self->share.backend, copy, array, size_bytes, err);
    return self->copies[self->n_copies++] = copy;
}

static void fetch_share(inspection *self, qw_error *err) {
    qw_share *share = &self->share;
    qw_bins *bins = &share->bins;
    const int64_t n_rows = share->n_rows;
    bins->codes = fetch(self, bins->codes, n_rows * bins->n_columns, err);
    bins->sparse_offsets = fetch(self, bins->sparse_offsets, 8 * (n_rows + 1), err);
    if (bins->sparse_offsets)
        bins->sparse_cells = fetch(self, bins->sparse_cells, 4 * bins->sparse_offsets[n_rows], err);
    share->raw_values = fetch(self, share->raw_values, 4 * n_rows * bins->n_features, err);
    share->labels = fetch(self, share->labels, 4 * n_rows, err);
    share->positions = fetch(self, share->positions, 4 * n_rows, err);
    share->query_starts = fetch(self, share->query_starts, 4 * (share->n_queries + 1), err);
    share->global_rows.starts =
        fetch(self, share->global_rows.starts, 16L * share->global_rows.n_runs, err);
    share->global_queries.starts =
        fetch(self, share->global_queries.starts, 16L * share->global_queries.n_runs, err);
}

static qw_status inspect_rows(const qw_share *share, const double *scores, qw_error *err) {
    for (int64_t local = 0; local < share->n_rows; local++) {
        const int64_t row = qw_global_index(share->global_rows, local);
        EXPECT(err, share->labels[local] == set_label(row));
        EXPECT(err, scores[local] == (double)row && scores[share->n_rows + local] == (double)-row);
        EXPECT(err, share->positions[local] == SET_ROWS / 100 - 1 - row / 100);
        EXPECT(err, share->raw_values[2 * share->n_rows + local] == set_value(row, 2));
        for (int32_t i = 0; i < share->bins.n_features; i++) {
            const int32_t column = share->features[i].input_column;
            EXPECT(err, qw_row_bin(&share->bins, &share->features[i], local) ==
                            qw_input_bin(&share->binning->inputs[column], set_value(row, column)));
        }
    }
    return QW_OK;
}

static qw_status inspect_queries(const qw_share *share, qw_error *err) {
    EXPECT(err, share->n_global_queries == (int64_t)SET_ROWS / BLOCK_ROWS * BLOCK_QUERIES);
    EXPECT(err,
           share->query_starts[0] == 0 && share->query_starts[share->n_queries] == share->n_rows);
    for (int64_t local = 0; local < share->n_queries; local++) {
        const int64_t query = qw_global_index(share->global_queries, local);
        const int64_t row = query / BLOCK_QUERIES * BLOCK_ROWS + (query % BLOCK_QUERIES ? 10 : 0);
        EXPECT(err, qw_global_index(share->global_rows, share->query_starts[local]) == row);
    }
    return QW_OK;
}

static qw_status inspect(const qw_share *share, qw_error *err) {
    qw_status status = QW_OK;
    inspection self = {.share = *share};
    double *scores = NULL;
    int64_t counts[2] = {share->n_rows, share->n_queries};
    QW_CHECK(qw_ranks_sum_host(share->ranks, counts, 2, err));
    EXPECT(err, counts[0] == SET_ROWS && share->n_global_rows == SET_ROWS);
    EXPECT(err, counts[1] == share->n_global_queries && share->n_positions == SET_ROWS / 100);
    EXPECT(err, share->labels && !share->weights && share->n_init_classes == 2);
    QW_TRY(QW_DEVICE_ALLOC(share->backend, &scores, 2 * share->n_rows, err));
    QW_TRY(qw_share_copy_rows(share, share->dataset->fields[QW_FIELD_INIT_SCORE], 2, scores, err));
    const double *fetched_scores = fetch(&self, scores, 16 * share->n_rows, err);
    fetch_share(&self, err);
    QW_TRY(self.status);
    QW_TRY(inspect_rows(&self.share, fetched_scores, err));
    QW_TRY(inspect_queries(&self.share, err));
done:
    QW_DEVICE_FREE(share->backend, scores);
    while (self.n_copies) qw_free(self.copies[--self.n_copies]);
    return status;
}

typedef struct sharing {
    qw_dataset *dataset;
    int32_t n_parts;
} sharing;

static qw_status share_and_inspect(void *context, const qw_member *member, qw_error *err) {
    const sharing *job = context;
    qw_share *share = NULL;
    QW_CHECK(qw_share_create(job->dataset, member->index, job->n_parts, member->backend,
                             member->ranks, &share, err));
    const qw_status status = inspect(share, err);
    qw_share_free(share);
    return status;
}

static qw_status share_among(qw_dataset *dataset, int32_t gpu, int32_t n_parts, qw_error *err) {
    const int32_t gpus[] = {gpu, gpu, gpu, gpu, gpu, gpu, gpu};
    const qw_team_options options = {gpus, n_parts, 1, -1, 1, dataset->cluster};
    qw_team *team = NULL;
    QW_CHECK(qw_team_create(&options, &team, err));
    const qw_status status =
        qw_team_run(team, share_and_inspect, &(sharing){dataset, n_parts}, err);
    qw_team_free(team);
    return status;
}

/* ---- One process ---------------------------------------------------------------------------- */

static qw_dataset *with_fields(const char *params) {
    const qw_table table = set_dense(0, SET_ROWS);
    const qw_dataset_options options = {.params = params, .reference = set_expected()};
    qw_dataset *dataset = NULL;
    CHECK_OK(qw_dataset_create(&table, 1, &options, &dataset, ERR));
    CHECK_OK(set_fields(dataset, &(qw_row_run){0, SET_ROWS}, 1, ERR));
    return dataset;
}

TEST(parts_on_the_cpu) {
    qw_dataset *dataset = with_fields("device_type=cpu");
    for (int32_t n_parts = 1; n_parts <= 7; n_parts += 3)
        CHECK_OK(share_among(dataset, QW_CPU, n_parts, ERR));
    qw_dataset_free(dataset);
}

TEST(parts_that_were_binned_before_the_queries_were_known) {
    check_needs_gpu();
    qw_dataset *dataset = with_fields("device_type=cuda gpu_device_id_list=0,0,0,0,0,0,0");
    CHECK_OK(share_among(dataset, 0, 7, ERR));
    CHECK_OK(share_among(dataset, 0, 1, ERR));
    CHECK_OK(share_among(dataset, QW_CPU, 1, ERR));
    qw_dataset_free(dataset);
}

/* The device memory that a share of all the rows should take, with its fields. */
static int64_t share_bytes(const qw_dataset *dataset) {
    const qw_binning *binning = dataset->binning;
    const int64_t n_sparse = qw_dataset_n_values(dataset) -
                             dataset->n_rows * QW_MIN(binning->n_columns, binning->n_features);
    const int64_t row_bytes = binning->n_columns + (n_sparse ? 8 : 0) +
                              (dataset->params->linear_tree ? 4 * (int64_t)binning->n_features : 0);
    int64_t size_bytes = dataset->n_rows * row_bytes + 4 * n_sparse;
    for (qw_field field = 0; field <= QW_FIELD_POSITION; field++)
        if (field != QW_FIELD_INIT_SCORE) size_bytes += 4 * qw_dataset_field_length(dataset, field);
    return size_bytes;
}

TEST(a_card_holds_the_rows_once) {
    check_needs_emulator();
    const int64_t before = emulated_get("used_bytes", 0);
    qw_dataset *dataset = with_fields("device_type=cuda gpu_device_id_list=0,0");
    const int64_t n_bytes = share_bytes(dataset);
    static const int32_t n_parts[] = {2, 2, 7, 7, 1};
    for (size_t i = 0; i < QW_COUNT_OF(n_parts); i++) {
        emulated_set("uploaded_bytes", 0);
        CHECK_OK(share_among(dataset, 0, n_parts[i], ERR));
        const bool is_cut_anew = i > 0 && n_parts[i] != n_parts[i - 1];
        CHECK_INT(emulated_get("uploaded_bytes", 0) > n_bytes / 2, is_cut_anew);
        CHECK_NEAR((double)(emulated_get("used_bytes", 0) - before), (double)n_bytes,
                   0.1 * (double)n_bytes);
    }
    CHECK_OK(qw_dataset_leave_gpus(dataset, ERR));
    CHECK_INT(emulated_get("used_bytes", 0), before);
    qw_dataset_free(dataset);
}

TEST(a_share_outlives_changes_and_its_dataset) {
    qw_dataset *dataset = with_fields("device_type=cpu");
    qw_backend *backend = NULL;
    qw_share *share = NULL;
    CHECK_OK(qw_backend_create(QW_CPU, 1, 0, &backend, ERR));
    CHECK_OK(qw_share_create(dataset, 0, 1, backend, NULL, &share, ERR));
    CHECK_OK(qw_dataset_set_field(dataset, QW_FIELD_LABEL, &(qw_array){0}, ERR));
    CHECK(share->version != dataset->version);
    CHECK_OK(qw_dataset_add_features(dataset, dataset, ERR));
    qw_dataset_free(dataset);
    CHECK_OK(inspect(share, ERR));
    qw_share_free(share);
    qw_backend_free(backend);
}

TEST(bad_fields_are_named_and_change_nothing) {
    qw_dataset *dataset = with_fields("device_type=cpu");
    const qw_array odd = {(double[]){2000, 400.5, -1}, QW_FLOAT64, .length = 3};
    const qw_array short_of_rows = {odd.data, QW_FLOAT64, .length = 1};
    CHECK_FAILS(qw_dataset_set_field(dataset, QW_FIELD_LABEL, &odd, ERR), QW_ERROR_ARGUMENT,
                "Length of labels differs");
    CHECK_FAILS(qw_dataset_set_field(dataset, QW_FIELD_INIT_SCORE, &odd, ERR), QW_ERROR_ARGUMENT,
                "multiple");
    CHECK_FAILS(qw_dataset_set_field(dataset, QW_FIELD_GROUP, &odd, ERR), QW_ERROR_ARGUMENT,
                "item 1 is 400.5");
    CHECK_FAILS(qw_dataset_set_field(dataset, QW_FIELD_GROUP, &short_of_rows, ERR),
                QW_ERROR_ARGUMENT, "Sum of query counts (2000)");
    CHECK_FAILS(qw_dataset_set_field(dataset, (qw_field)9, &odd, ERR), QW_ERROR_ARGUMENT,
                "Unknown field");
    CHECK_OK(share_among(dataset, QW_CPU, 1, ERR));
    qw_array positions;
    CHECK_OK(qw_dataset_field(dataset, QW_FIELD_POSITION, &positions, ERR));
    CHECK_INT(((const int32_t *)positions.data)[250], 2);
    qw_dataset_free(dataset);
}

/* ---- Several processes ---------------------------------------------------------------------- */

/* Rank 0 has two runs, rank 1 nothing, and rank 2, whose rows are sparse, what lies around them. */
static const qw_row_run runs_of[3][3] = {
    {{100, 900}, {1500, 50}}, {{0, 0}}, {{0, 100}, {1000, 500}, {1550, 850}}};

static qw_status create_part(process *self, const char *params, const qw_row_run *runs,
                             qw_dataset **out) {
    qw_table tables[3];
    for (int32_t i = 0; i < 3; i++)
        tables[i] = (self->rank == 2 ? set_sparse : set_dense)(runs[i].first_row, runs[i].n_rows);
    const qw_dataset_options options = {
        .params = params, .cluster = self->cluster, .runs = runs, .n_runs = 3};
    return qw_dataset_create(tables, 3, &options, out, &self->err);
}

/* Every other row of all is every other row of each run. */
static qw_status check_subset(const qw_dataset *dataset, const qw_row_run *runs, qw_error *err) {
    int64_t rows[SET_ROWS];
    qw_dataset *subset = NULL;
    for (int64_t i = 0; i < SET_ROWS; i++) rows[i] = 2 * i;
    QW_CHECK(qw_dataset_subset(dataset, &(qw_array){rows, QW_INT64, .length = dataset->n_rows / 2},
                               &subset, err));
    bool is_right = subset->n_global_rows == SET_ROWS / 2 && subset->n_runs == dataset->n_runs;
    for (int32_t i = 0; i < subset->n_runs; i++)
        is_right &= 2 * subset->runs[i].first_row == runs[i].first_row;
    qw_dataset_free(subset);
    EXPECT(err, is_right);
    return QW_OK;
}

static qw_status build_together(process *self) {
    qw_status status = QW_OK;
    const qw_row_run *runs = runs_of[self->rank];
    qw_dataset *dataset = NULL;
    QW_CHECK(create_part(self, SET_PARAMS "device_type=cpu", runs, &dataset));
    QW_TRY(set_compare(dataset, self->context, false, &self->err));
    QW_TRY(set_fields(dataset, runs, 3, &self->err));
    QW_TRY(share_among(dataset, QW_CPU, 1, &self->err));
    QW_TRY(share_among(dataset, QW_CPU, 2, &self->err));
    QW_TRY(check_subset(dataset, runs, &self->err));
done:
    qw_dataset_free(dataset);
    return status;
}

TEST(processes_get_the_bins_of_one_with_all_the_rows) {
    processes_succeed(3, build_together, set_expected());
}

static qw_status build_with_levels(process *self) {
    static const char *const words[3][2] = {{"m", "b"}, {"", ""}, {"z", "m"}};
    const qw_levels levels = {words[self->rank], self->rank == 1 ? 0 : 2, QW_LEVEL_TEXT, false};
    const qw_column column = {
        .data = (int8_t[]){0, 1}, .dtype = QW_INT8, .stride_bytes = 1, .levels = &levels};
    const qw_table table = {QW_TABLE_COLUMNS, levels.count, 1, .columns = &column};
    const qw_row_run run = {2 - self->rank, table.n_rows};
    const qw_dataset_options options = {.params = "verbosity=-1 device_type=cpu",
                                        .cluster = self->cluster,
                                        .runs = &run,
                                        .n_runs = 1};
    qw_status status = QW_OK;
    qw_dataset *dataset = NULL;
    QW_CHECK(qw_dataset_begin(table.n_rows, 1, &options, &dataset, &self->err));
    if (table.n_rows) QW_TRY(qw_dataset_sample(dataset, &table, 0, &self->err));
    if (table.n_rows) QW_TRY(qw_dataset_push(dataset, &table, 0, &self->err));
    QW_TRY(qw_dataset_finish(dataset, &self->err));
    const qw_levels *all = qw_schema_levels(dataset->schema, 0);
    if (all->count != 3 || *all->values[0] != 'z' || *all->values[1] != 'm')
        status =
            QW_FAIL(&self->err, QW_ERROR_FORMAT, "The levels are not in the order of the rows");
done:
    qw_dataset_free(dataset);
    return status;
}

TEST(levels_follow_the_rows_not_the_ranks) {
    processes_succeed(3, build_with_levels, NULL);
}

static qw_status disagree_then_agree(process *self) {
    const qw_row_run *runs = runs_of[self->rank];
    qw_dataset *dataset = NULL;
    const char *params = self->rank == 1 ? "max_bin=7 device_type=cpu" : "device_type=cpu";
    EXPECT(&self->err, create_part(self, params, runs, &dataset) != QW_OK);
    EXPECT(&self->err, strstr(self->err.message, "max_bin=7") && !dataset);
    EXPECT(&self->err,
           create_part(self, "device_type=cpu", runs_of[self->rank ? 2 : 0], &dataset) != QW_OK);
    EXPECT(&self->err, strstr(self->err.message, "hold row 0 twice") && !dataset);
    return build_together(self);
}

TEST(ranks_that_disagree_all_hear_why) {
    processes_succeed(3, disagree_then_agree, set_expected());
}

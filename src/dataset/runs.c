#include "dataset/runs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cluster/cluster.h"

/* Empty runs come before another that starts at the same row. */
static int compare_runs(const void *a, const void *b) {
    const qw_row_run *x = a;
    const qw_row_run *y = b;
    if (x->first_row != y->first_row) return x->first_row < y->first_row ? -1 : 1;
    return (x->n_rows > y->n_rows) - (x->n_rows < y->n_rows);
}

int64_t qw_runs_number(qw_row_run *all, int64_t n_all, qw_row_run *own, int32_t n_own) {
    if (n_all) qsort(all, (size_t)n_all, sizeof *all, compare_runs);
    int64_t total = 0;
    for (int64_t i = 0, next = 0; i < n_all; total += all[i++].n_rows)
        if (next < n_own && own[next].first_row == all[i].first_row) own[next++].first_row = total;
    return total;
}

/* Joins runs that touch, and drops empty ones. */
static qw_status keep_runs(qw_dataset *dataset, const qw_row_run *runs, int32_t count,
                           qw_error *err) {
    QW_CHECK(QW_MALLOC(&dataset->runs, count, err));
    int64_t n_rows = 0;
    int64_t end = 0;
    for (const qw_row_run *run = runs; run < runs + count; run++) {
        if (run->n_rows == 0) continue;
        if (run->n_rows < 0 || run->first_row < end || run->n_rows > INT64_MAX - run->first_row)
            return QW_FAIL(err, QW_ERROR_ARGUMENT,
                           "A rank's runs of rows must ascend without overlapping, but run %d has "
                           "%" PRId64 " rows from row %" PRId64,
                           (int)(run - runs), run->n_rows, run->first_row);
        if (dataset->n_runs > 0 && run->first_row == end)
            dataset->runs[dataset->n_runs - 1].n_rows += run->n_rows;
        else
            dataset->runs[dataset->n_runs++] = *run;
        end = run->first_row + run->n_rows;
        n_rows += run->n_rows;
    }
    if (n_rows == dataset->n_rows) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The runs hold %" PRId64 " rows, but the data has %" PRId64, n_rows,
                   dataset->n_rows);
}

static qw_status check_cover(qw_dataset *dataset, qw_error *err) {
    qw_status status = QW_OK;
    qw_parts parts;
    QW_CHECK(qw_cluster_gather_parts(dataset->cluster, dataset->runs,
                                     (size_t)dataset->n_runs * sizeof *dataset->runs, &parts, err));
    qw_row_run *all = (qw_row_run *)parts.bytes;
    const size_t count = parts.starts[qw_cluster_size(dataset->cluster)] / sizeof *all;
    if (count) qsort(all, count, sizeof *all, compare_runs);
    int64_t end = 0;
    for (size_t i = 0; i < count; end += all[i++].n_rows)
        if (all[i].first_row != end)
            QW_TRY(QW_FAIL(err, QW_ERROR_ARGUMENT, "The ranks' runs hold row %" PRId64 " %s",
                           QW_MIN(end, all[i].first_row),
                           all[i].first_row < end ? "twice" : "nowhere"));
    dataset->n_global_rows = end;
done:
    qw_parts_free(&parts);
    return status;
}

static qw_status find_rank_order(const qw_dataset *dataset, qw_row_run *out, qw_error *err) {
    qw_status status = QW_OK;
    int64_t *counts = NULL;
    QW_CHECK(QW_MALLOC(&counts, qw_cluster_size(dataset->cluster), err));
    QW_TRY(qw_cluster_gather(dataset->cluster, &dataset->n_rows, sizeof *counts, counts, err));
    *out = (qw_row_run){0, dataset->n_rows};
    for (int32_t rank = 0; rank < qw_cluster_rank(dataset->cluster); rank++)
        out->first_row += counts[rank];
done:
    qw_free(counts);
    return status;
}

qw_status qw_dataset_place_rows(qw_dataset *dataset, const qw_dataset_options *options,
                                qw_error *err) {
    qw_row_run in_rank_order;
    if (options->cluster) dataset->cluster = qw_cluster_retain(options->cluster);
    if (options->n_runs < 0 || (options->n_runs > 0 && !options->runs))
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "The list of %d runs is not there", options->n_runs);
    QW_CHECK(find_rank_order(dataset, &in_rank_order, err));
    QW_CHECK(options->runs ? keep_runs(dataset, options->runs, options->n_runs, err)
                           : keep_runs(dataset, &in_rank_order, 1, err));
    QW_CHECK(check_cover(dataset, err));
    if (dataset->n_global_rows > 0) return QW_OK;
    return QW_FAIL(err, QW_ERROR_ARGUMENT, "A Dataset needs at least one row");
}

int64_t qw_dataset_global_row(const qw_dataset *dataset, int64_t row) {
    for (int32_t i = 0; i < dataset->n_runs; row -= dataset->runs[i++].n_rows)
        if (row < dataset->runs[i].n_rows) return dataset->runs[i].first_row + row;
    return dataset->n_global_rows;
}

int64_t qw_dataset_own_rows(const qw_dataset *dataset, int64_t *rows, int64_t count) {
    int64_t n_own = 0;
    int64_t next = 0;
    int64_t local = 0;
    for (int32_t i = 0; i < dataset->n_runs; local += dataset->runs[i++].n_rows) {
        const qw_row_run run = dataset->runs[i];
        for (; next < count && rows[next] < run.first_row + run.n_rows; next++)
            if (rows[next] >= run.first_row) rows[n_own++] = rows[next] - run.first_row + local;
    }
    return n_own;
}

/* The files for qw_dataset_read() that are not text, but saved Datasets. */
#include "base/memory.h"
#include "base/wire.h"
#include "cluster/cluster.h"
#include "dataset/build/builder.h"
#include "dataset/runs.h"
#include "reader/reader.h"

/* Where a rank's share starts: at its fraction of the rows, or the next query after that. */
static int64_t share_start(const qw_dataset *whole, qw_array queries, const qw_cluster *cluster,
                           int32_t rank) {
    const int64_t row = whole->n_rows * rank / qw_cluster_size(cluster);
    const int32_t *starts = queries.data;
    for (int64_t i = 0; i < queries.length; i++) {
        if (starts[i] >= row) return starts[i];
    }
    return row;
}

/* Ranks that have each saved their own rows would keep only a part. The labels tell them apart. */
static qw_status agree_on_file(const qw_dataset *whole, qw_cluster *cluster, qw_error *err) {
    qw_array labels;
    QW_CHECK(qw_dataset_field(whole, QW_FIELD_LABEL, &labels, err));
    const size_t size_bytes = (size_t)labels.length * sizeof(float);
    const uint32_t crc = size_bytes ? qw_crc32(0, labels.data, size_bytes) : 0;
    return qw_cluster_agree_on_data(cluster, QW_UNSHARED_FILES, whole->n_rows, "rows", crc, err);
}

static qw_status take_share(const qw_dataset *whole, const qw_dataset_options *options,
                            qw_dataset **out, qw_error *err) {
    const int32_t rank = qw_cluster_rank(options->cluster);
    qw_array queries;
    int64_t *rows;
    QW_CHECK(agree_on_file(whole, options->cluster, err));
    QW_CHECK(qw_dataset_field(whole, QW_FIELD_GROUP, &queries, err));
    const int64_t first = share_start(whole, queries, options->cluster, rank);
    const int64_t count = share_start(whole, queries, options->cluster, rank + 1) - first;
    QW_CHECK(QW_MALLOC(&rows, count, err));
    for (int64_t i = 0; i < count; i++) rows[i] = first + i;
    const qw_status status =
        qw_dataset_subset(whole, &(qw_array){rows, QW_INT64, count, {0}}, out, err);
    qw_free(rows);
    QW_CHECK(status);
    /* It was placed as a Dataset on its own. */
    qw_free((*out)->runs);
    (*out)->runs = NULL;
    (*out)->n_runs = 0;
    QW_CHECK(qw_dataset_place_rows(*out, options, err));
    return qw_dataset_agree_on_bins(*out, err);
}

static qw_status load(const char *path, const qw_dataset_options *options, bool shares_file,
                      qw_dataset **out, qw_error *err) {
    if (!shares_file) return qw_dataset_load(path, options, out, err);
    qw_dataset_options alone = *options;
    qw_dataset *whole;
    alone.cluster = NULL;
    QW_CHECK(qw_dataset_load(path, &alone, &whole, err));
    if (!whole) return QW_OK;
    const qw_status status = take_share(whole, options, out, err);
    qw_dataset_free(whole);
    return qw_dataset_settle(options->cluster, status, out, err);
}

/* The file that may be a saved Dataset: `path`, or PATH.bin in its absence. Empty for neither. */
static qw_status find_file(const char *path, qw_text *found, qw_error *err) {
    qw_text_format(found, qw_file_exists(path) ? "%s" : "%s.bin", path);
    QW_CHECK(qw_text_check(found, err));
    if (!qw_file_is_regular(found->data)) found->size_bytes = 0;
    return QW_OK;
}

qw_status qw_read_saved(const char *path, const qw_dataset_options *options, bool shares_file,
                        qw_dataset **out, qw_error *err) {
    qw_text found = {0};
    qw_status status = find_file(path, &found, err);
    if (status == QW_OK && found.size_bytes)
        status = load(found.data, options, shares_file, out, err);
    qw_text_free(&found);
    return status;
}

qw_status qw_dataset_is_saved(const char *path, bool *out, qw_error *err) {
    if (!path || !out) return QW_FAIL(err, QW_ERROR_ARGUMENT, "The path or the result is NULL");
    qw_text found = {0};
    *out = false;
    qw_status status = find_file(path, &found, err);
    if (status == QW_OK && found.size_bytes) status = qw_file_is_dataset(found.data, out, err);
    qw_text_free(&found);
    return status;
}

/* Matching a sparse matrix, by writing its rows again. That is needed only where its columns have
 * names in another order, or its values may be something else than codes from 0. */
#include <inttypes.h>

#include "base/memory.h"
#include "input/match.h"

typedef struct rewriting {
    const qw_match *match;
    int32_t *features;          /* for each column, or -1 */
    qw_matched_column *columns; /* for each feature */
    int32_t *matched;           /* the features whose values may change, their zeros included */
    int32_t n_matched;
    double *row_values; /* for each feature: 0 between rows */
    qw_entry *entries;

    int64_t *offsets; /* these three are one block */
    double *values;
    int32_t *indices;
} rewriting;

static qw_status open_features(rewriting *job, qw_error *err) {
    const qw_match *match = job->match;
    for (int32_t i = 0; i < match->table->n_columns; i++) job->features[i] = -1;
    for (int32_t i = 0; i < match->target->schema->n_columns; i++) {
        qw_matched_column *column = &job->columns[i];
        if (qw_match_place(match, i) < 0) continue;
        job->features[qw_match_place(match, i)] = i;
        column->given.is_of_matrix = true;
        column->given.items.dtype = (int32_t)match->table->dtype;
        column->first_code = match->table->first_code;
        QW_CHECK(qw_matched_open(column, match->target, i, err));
        if (column->reading == QW_READ_MATRIX) job->matched[job->n_matched++] = i;
    }
    return QW_OK;
}

static qw_status write_row(const rewriting *job, const qw_source *source, int64_t row,
                           qw_error *err) {
    int64_t at = job->offsets[row];
    const int32_t count = qw_source_entries(source, row, job->entries);
    for (int32_t i = 0; i < count; i++) {
        const int32_t feature = job->features[job->entries[i].column];
        if (feature < 0) continue;
        if (job->columns[feature].reading == QW_READ_MATRIX) {
            job->row_values[feature] = job->entries[i].value;
        } else {
            job->indices[at] = feature;
            job->values[at++] = job->entries[i].value;
        }
    }
    for (int32_t i = 0; i < job->n_matched; i++) {
        const int32_t feature = job->matched[i];
        const qw_status status = qw_matched_code(&job->columns[feature], job->row_values[feature],
                                                 &job->values[at], err);
        if (status != QW_OK) {
            qw_error_prefix(err, "Row %" PRId64, row);
            qw_match_blame(job->match, feature, err);
            return status;
        }
        job->row_values[feature] = 0;
        job->indices[at] = feature;
        at += job->values[at] != 0;
    }
    job->offsets[row + 1] = at;
    return QW_OK;
}

static qw_status write_rows(rewriting *job, qw_source *source, qw_error *err) {
    const size_t n_rows = (size_t)source->n_rows;
    const int64_t n_stored = n_rows ? qw_csr_start(&source->csr, source->n_rows) : 0;
    size_t most = 0;
    QW_CHECK(qw_size_mul(n_rows, (size_t)job->n_matched, &most, err));
    QW_CHECK(qw_size_add(most, (size_t)n_stored + n_rows + 1, &most, err));
    QW_CHECK(qw_alloc(&job->offsets, most, sizeof(double) + sizeof(int32_t), false, err));
    job->values = (double *)(job->offsets + n_rows + 1);
    job->indices = (int32_t *)(job->offsets + most);
    job->offsets[0] = 0;
    for (int64_t row = 0; row < source->n_rows; row++) QW_CHECK(write_row(job, source, row, err));
    QW_CHECK(qw_source_set_longest(source, (int64_t)source->max_entries + job->n_matched, err));
    qw_free(source->own_rows);
    source->own_rows = job->offsets;
    source->csr = (qw_csr){job->offsets, job->indices, job->values, QW_TYPE_FLOAT64, true, false};
    source->n_columns = job->match->target->schema->n_columns;
    source->is_narrow = false;
    job->offsets = NULL;
    return QW_OK;
}

qw_status qw_sparse_match(qw_source *source, const qw_match *match, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t n_features = match->target->schema->n_columns;
    rewriting job = {.match = match};
    QW_TRY(QW_MALLOC(&job.features, source->n_columns, err));
    QW_TRY(QW_CALLOC(&job.columns, n_features, err));
    QW_TRY(QW_MALLOC(&job.matched, n_features, err));
    QW_TRY(QW_CALLOC(&job.row_values, n_features, err));
    QW_TRY(QW_MALLOC(&job.entries, source->max_entries, err));
    QW_TRY(open_features(&job, err));
    status = write_rows(&job, source, err);
done:
    qw_free(job.features);
    qw_free(job.columns);
    qw_free(job.matched);
    qw_free(job.row_values);
    qw_free(job.entries);
    qw_free(job.offsets);
    return status;
}

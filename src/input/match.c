#include "input/match.h"

#include "base/memory.h"
#include "base/tasks.h"
#include "input/arrow.h"

enum { FEW_ROWS = 1024 };

/* ---- Columns -------------------------------------------------------------------------------- */

qw_status qw_table_names(const qw_table *table, const char ***out, qw_error *err) {
    *out = NULL;
    if (table->names) return QW_DUPLICATE(out, table->names, table->n_columns, err);
    bool has_names = false;
    for (int32_t i = 0; table->kind == QW_TABLE_ARROW && i < table->n_columns; i++)
        has_names |= table->schema->children[i]->name && *table->schema->children[i]->name;
    if (!has_names) return QW_OK;
    QW_CHECK(QW_MALLOC(out, table->n_columns, err));
    for (int32_t i = 0; i < table->n_columns; i++)
        (*out)[i] = table->schema->children[i]->name ? table->schema->children[i]->name : "";
    return QW_OK;
}

qw_status qw_match_columns(const qw_match_target *target, const char *const *names, int32_t count,
                           int32_t **places, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t n_features = target->schema->n_columns;
    bool by_name = false;
    *places = NULL;
    if (names) {
        QW_CHECK(QW_MALLOC(places, n_features, err));
        status = qw_match_names(target, names, count, *places, &by_name, err);
        if (status == QW_OK && by_name) return QW_OK;
        qw_free(*places);
        *places = NULL;
    }
    if (status != QW_OK || count == n_features || target->is_lenient) return status;
    return QW_FAIL(err, QW_ERROR_ARGUMENT,
                   "The number of features in data (%d) is not the same as it was in training data "
                   "(%d), and without names on both sides they go by position. To predict all the "
                   "same, set predict_disable_shape_check=true",
                   count, n_features);
}

qw_status qw_match_features(const qw_match_target *target, const char *const *names, int32_t count,
                            int32_t *features, qw_error *err) {
    int32_t *places = NULL;
    if (count < 0 || !features)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "There is no room for the features of %d columns",
                       count);
    QW_CHECK(qw_match_columns(target, names, count, &places, err));
    const qw_match match = {target, &(qw_table){.n_columns = count}, places};
    for (int32_t i = 0; i < count; i++) features[i] = -1;
    for (int32_t i = 0; i < target->schema->n_columns; i++)
        if (qw_match_place(&match, i) >= 0 && qw_target_use(target, i) & QW_USE_READ)
            features[qw_match_place(&match, i)] = i;
    qw_free(places);
    return QW_OK;
}

void qw_match_blame(const qw_match *match, int32_t feature, qw_error *err) {
    const qw_table *table = match->table;
    const qw_schema *schema = match->target->schema;
    const int32_t column = qw_match_place(match, feature);
    const char *name = table->names ? table->names[column] : NULL;
    if (!name && table->kind == QW_TABLE_ARROW) name = table->schema->children[column]->name;
    if (!name && schema->has_names) name = schema->names[feature];
    if (name)
        qw_error_prefix(err, "Column %d (%.100s)", column, name);
    else
        qw_error_prefix(err, "Column %d", column);
}

qw_status qw_match_is_plain(const qw_match *match, bool *out, qw_error *err) {
    const qw_match_target *target = match->target;
    *out = !qw_table_is_frame(match->table) &&
           (!match->places || match->table->n_columns == target->schema->n_columns);
    for (int32_t i = 0; *out && i < target->schema->n_columns; i++) {
        bool is_matched = match->places && match->places[i] != i;
        if (!is_matched)
            QW_CHECK(qw_matrix_column_needs_matching(target, i, match->table->first_code,
                                                     &is_matched, err));
        *out = !is_matched;
    }
    return QW_OK;
}

/* ---- Values --------------------------------------------------------------------------------- */

typedef struct column_job {
    const qw_source *source;
    const qw_match *match;
} column_job;

static qw_status open_column(void *context, int64_t task, int32_t thread, qw_error *err) {
    (void)thread;
    const column_job *job = context;
    const qw_match *match = job->match;
    const int32_t feature = (int32_t)task;
    const int32_t place = qw_match_place(match, feature);
    qw_matched_column *column = &job->source->columns[feature];
    if (place < 0 || !(qw_target_use(match->target, feature) & QW_USE_READ)) {
        column->reading = QW_READ_CONSTANT;
        column->constant = match->target->is_lenient ? 0 : QW_NAN;
        return QW_OK;
    }
    column->first_code = match->table->first_code;
    qw_status status = qw_frame_describe(match->table, place, &column->given, err);
    if (status == QW_OK) status = qw_matched_open(column, match->target, feature, err);
    if (status != QW_OK) qw_match_blame(match, feature, err);
    return status;
}

static qw_status open_columns(qw_source *source, const qw_match *match, qw_pool *pool,
                              qw_error *err) {
    const int32_t n_features = match->target->schema->n_columns;
    *source = (qw_source){.n_rows = match->table->n_rows,
                          .n_columns = n_features,
                          .max_entries = n_features,
                          .is_narrow = true};
    QW_CHECK(QW_CALLOC(&source->columns, n_features, err));
    column_job job = {source, match};
    QW_CHECK(qw_tasks_run(source->n_rows < FEW_ROWS ? NULL : pool,
                          (qw_tasks){n_features, open_column, &job, NULL}, err));
    for (int32_t i = 0; i < n_features; i++)
        source->is_narrow &= qw_matched_is_narrow(&source->columns[i]);
    return QW_OK;
}

qw_status qw_source_match(qw_source *source, const qw_match *match, qw_pool *pool, qw_error *err) {
    qw_status status = QW_OK;
    const qw_table *table = match->table;
    bool is_plain = false;
    *source = (qw_source){0};
    QW_CHECK(qw_match_is_plain(match, &is_plain, err));
    if (is_plain) return qw_source_open(source, table, pool, err);
    if (table->kind == QW_TABLE_CSR || table->kind == QW_TABLE_CSC) {
        QW_CHECK(qw_source_open(source, table, pool, err));
        status = qw_sparse_match(source, match, err);
    } else {
        status = open_columns(source, match, pool, err);
    }
    if (status != QW_OK) qw_source_close(source);
    return status;
}

static qw_status check_column(void *context, int64_t task, int32_t thread, qw_error *err) {
    (void)thread;
    const column_job *job = context;
    const qw_status status = qw_matched_check(&job->source->columns[task], err);
    if (status != QW_OK) qw_match_blame(job->match, (int32_t)task, err);
    return status;
}

qw_status qw_source_check(const qw_source *source, const qw_match *match, qw_pool *pool,
                          qw_error *err) {
    column_job job = {source, match};
    if (!source->columns) return QW_OK;
    return qw_tasks_run(source->n_rows < FEW_ROWS ? NULL : pool,
                        (qw_tasks){source->n_columns, check_column, &job, NULL}, err);
}

qw_status qw_source_verdict(const qw_source *source, const qw_match *match, qw_error *err) {
    for (int32_t i = 0; source->columns && i < source->n_columns; i++) {
        const qw_status status = qw_matched_verdict(&source->columns[i], err);
        if (status == QW_OK) continue;
        qw_match_blame(match, i, err);
        return status;
    }
    return QW_OK;
}

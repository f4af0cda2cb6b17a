/* Contributions as a sparse matrix. Batches of rows come with only the columns that the trees use,
 * so neither time nor memory follows the columns that they do not. */
#include "base/memory.h"
#include "predict/predictor.h"

typedef struct class_entries {
    int32_t *indices;
    double *values;
    size_t count;
    size_t index_capacity;
    size_t value_capacity;
} class_entries;

typedef struct collector {
    int64_t n_rows;
    int32_t n_classes;
    int64_t *offsets; /* at first, each row's count in the place of its end */
    class_entries *classes;
} collector;

static qw_status reserve(class_entries *entries, size_t count, qw_error *err) {
    QW_CHECK(QW_RESERVE(&entries->indices, &entries->index_capacity, count, err));
    return QW_RESERVE(&entries->values, &entries->value_capacity, count, err);
}

static void add_row(class_entries *entries, const qw_plan *plan, const double *values) {
    for (int32_t i = 0; i <= plan->packed.n_inputs; i++) {
        if (values[i] == 0) continue;
        entries->indices[entries->count] =
            i < plan->packed.n_inputs ? plan->packed.columns[i] : plan->packed.n_columns;
        entries->values[entries->count++] = values[i];
    }
}

/* Room is made first, so that a batch is taken whole or not at all. */
static qw_status collect(void *context, const qw_plan *plan, const qw_predict_batch *batch,
                         qw_error *err) {
    collector *all = context;
    const int64_t width = plan->packed.n_inputs + 1;
    for (int32_t k = 0; k < all->n_classes; k++) {
        class_entries *entries = &all->classes[k];
        QW_CHECK(reserve(entries, entries->count + (size_t)(batch->n_rows * width), err));
    }
    for (int64_t row = 0; row < batch->n_rows; row++) {
        for (int32_t k = 0; k < all->n_classes; k++) {
            class_entries *entries = &all->classes[k];
            const size_t before = entries->count;
            add_row(entries, plan, batch->out + row * batch->width + k * width);
            all->offsets[k * all->n_rows + batch->first_row + row + 1] =
                (int64_t)(entries->count - before);
        }
    }
    return QW_OK;
}

static void free_entries(class_entries *entries) {
    qw_free(entries->indices);
    qw_free(entries->values);
    *entries = (class_entries){0};
}

/* Appends the other classes to the first, and hands that over. */
static qw_status join(collector *all, qw_sparse_result *out, qw_error *err) {
    const int64_t n_lines = all->n_rows * all->n_classes;
    for (int64_t i = 0; i < n_lines; i++) all->offsets[i + 1] += all->offsets[i];
    class_entries *first = &all->classes[0];
    QW_CHECK(QW_RESIZE(&first->indices, all->offsets[n_lines], err));
    QW_CHECK(QW_RESIZE(&first->values, all->offsets[n_lines], err));
    for (class_entries *next = first + 1; next < first + all->n_classes; free_entries(next++)) {
        if (next->count == 0) continue;
        memcpy(first->indices + first->count, next->indices, next->count * sizeof *next->indices);
        memcpy(first->values + first->count, next->values, next->count * sizeof *next->values);
        first->count += next->count;
    }
    *out = (qw_sparse_result){all->offsets, first->indices, first->values};
    all->offsets = NULL;
    *first = (class_entries){0};
    return QW_OK;
}

qw_status qw_predictor_run_sparse(const qw_predictor *predictor, const qw_table *table,
                                  qw_sparse_result *out, qw_error *err) {
    qw_status status = QW_OK;
    *out = (qw_sparse_result){0};
    if (predictor->kind != QW_PREDICT_CONTRIBUTION && predictor->kind != QW_PREDICT_INTERVENTIONAL)
        return QW_FAIL(err, QW_ERROR_ARGUMENT, "Only contributions can be a sparse result");
    QW_CHECK(qw_table_check(table, err));
    collector all = {.n_rows = table->n_rows, .n_classes = predictor->model->n_classes};
    size_t n_lines = 0;
    QW_CHECK(qw_size_mul((size_t)all.n_rows + 1, (size_t)all.n_classes, &n_lines, err));
    QW_TRY(QW_CALLOC(&all.offsets, n_lines, err));
    QW_TRY(QW_CALLOC(&all.classes, all.n_classes, err));
    const qw_prediction call = {.table = table, .sink = collect, .context = &all};
    QW_TRY(qw_predict(predictor, &call, err));
    QW_TRY(join(&all, out, err));
done:
    for (int32_t k = 0; all.classes && k < all.n_classes; k++) free_entries(&all.classes[k]);
    qw_free(all.classes);
    qw_free(all.offsets);
    return status;
}

#include "dataset/cut_at_queries.h"

#include "base/sort.h"
#include "dataset/fields.h"
#include "dataset/store.h"

static int64_t end_of(const qw_store *store) {
    return store->first_row + store->bins.n_rows;
}

static int64_t next_query_start(const qw_field_values *queries, int64_t row) {
    const int32_t *starts = queries->host;
    return starts[qw_first_at_least(starts, queries->length, row)];
}

/* Without a store on the host, the list has each row once, in order. */
static bool is_movable(const qw_store *stores, const qw_field_values *queries) {
    bool cuts_a_query = false;
    for (const qw_store *store = stores; store; store = store->next) {
        if (store->backend->gpu == QW_CPU || store->n_sparse_cells) return false;
        if (next_query_start(queries, store->first_row) != store->first_row) cuts_a_query = true;
    }
    return cuts_a_query;
}

static qw_status create_like(const qw_store *model, int32_t gpu, int64_t first, int64_t end,
                             qw_store **out, qw_error *err) {
    const qw_store_shape shape = {gpu, first, end - first, model->raw_values != NULL};
    return qw_store_create(model->binning, shape, out, err);
}

/* `*out` is the caller's list, also after a failure. */
static qw_status cut_anew(const qw_store *stores, const qw_field_values *queries, qw_store **out,
                          qw_error *err) {
    for (const qw_store *old = stores; old; old = old->next, out = &(*out)->next) {
        QW_CHECK(create_like(old, old->backend->gpu, next_query_start(queries, old->first_row),
                             next_query_start(queries, end_of(old)), out, err));
        for (const qw_store *from = old; from; from = from->next) {
            const qw_status status = qw_store_copy_codes(*out, (*out)->backend, from, err);
            if (status != QW_OK) (void)(*out)->backend->memory->wait((*out)->backend, NULL);
            QW_CHECK(status);
        }
    }
    return QW_OK;
}

qw_status qw_dataset_cut_at_queries(qw_dataset *dataset, qw_error *err) {
    qw_status status = QW_OK;
    qw_store *spare = NULL;
    qw_dataset_lock(dataset);
    const qw_field_values *queries = dataset->fields[QW_FIELD_GROUP];
    if (queries && is_movable(dataset->stores, queries)) {
        qw_store *old = dataset->stores;
        status = cut_anew(old, queries, &spare, err);
        if (status == QW_OK) {
            dataset->stores = spare;
            spare = old;
        }
    }
    qw_dataset_unlock(dataset);
    qw_stores_release(spare);
    return status == QW_ERROR_MEMORY ? QW_OK : status;
}

#include "dataset/positions.h"

#include "backend/array_ops.h"
#include "base/memory.h"
#include "base/sort.h"
#include "steps/array.h"

qw_status qw_distinct_positions(const int32_t *positions, int64_t *count, int32_t **out,
                                qw_error *err) {
    qw_status status = QW_OK;
    const int64_t length = *count;
    uint64_t *keys = NULL;
    *out = NULL;
    QW_CHECK(QW_MALLOC(&keys, 2 * length, err));
    for (int64_t i = 0; i < length; i++) keys[i] = (uint64_t)((int64_t)positions[i] - INT32_MIN);
    uint64_t *sorted = qw_sort_keys(keys, keys + length, (size_t)length);
    *count = 0;
    for (int64_t i = 0; i < length; i++)
        if (*count == 0 || sorted[*count - 1] != sorted[i]) sorted[(*count)++] = sorted[i];
    QW_TRY(QW_MALLOC(out, *count, err));
    for (int64_t i = 0; i < *count; i++) (*out)[i] = (int32_t)((int64_t)sorted[i] + INT32_MIN);
done:
    qw_free(keys);
    return status;
}

qw_status qw_positions_list(const qw_dataset *dataset, const qw_field_values *positions,
                            int64_t *count, int32_t **out, qw_error *err) {
    *count = positions ? positions->length : 0;
    if (!positions || !positions->device)
        return qw_distinct_positions(positions ? positions->host : NULL, count, out, err);
    const qw_array array = {.data = positions->device, .dtype = QW_INT32, .length = *count};
    qw_key_runs runs;
    qw_dataset *locked = qw_dataset_lock(dataset);
    qw_status status = qw_array_runs(positions->backend, &array, INT64_MAX, &runs, err);
    qw_dataset_unlock(locked);
    *count = runs.count;
    if (status == QW_OK) status = QW_MALLOC(out, runs.count, err);
    for (int64_t i = 0; status == QW_OK && i < runs.count; i++)
        (*out)[i] = (int32_t)qw_key_number(runs.keys[i]);
    qw_key_runs_free(&runs);
    return status;
}

qw_status qw_positions_number(qw_backend *backend, const int32_t *distinct, int32_t n_distinct,
                              int32_t *positions, int64_t length, qw_error *err) {
    qw_status status = QW_OK;
    qw_recode_args args = {.from = {positions, QW_TYPE_INT32, NULL},
                           .n_keys = n_distinct,
                           .to = positions,
                           .dtype = QW_TYPE_INT32};
    uint64_t *keys = NULL;
    QW_CHECK(QW_MALLOC(&keys, n_distinct, err));
    for (int32_t i = 0; i < n_distinct; i++) keys[i] = qw_number_key(distinct[i]);
    QW_TRY(QW_DEVICE_DUPLICATE(backend, &args.from.keys, keys, n_distinct, err));
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_recode_value, &args, length), err));
done:
    QW_DEVICE_FREE(backend, args.from.keys);
    qw_free(keys);
    return status;
}

qw_status qw_positions_renumber(qw_field_values *positions, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t *given = positions->host;
    int32_t *distinct = NULL;
    int32_t *numbers = NULL; /* of the distinct values, from 1 */
    int64_t count = positions->length;
    if (positions->renumbered) return QW_OK;
    QW_TRY(qw_distinct_positions(given, &count, &distinct, err));
    QW_TRY(QW_CALLOC(&numbers, count, err));
    QW_TRY(QW_MALLOC(&positions->renumbered, positions->length, err));
    for (int32_t i = 0, n_seen = 0; i < positions->length; i++) {
        int32_t *number = &numbers[qw_first_at_least(distinct, count, given[i])];
        if (!*number) *number = ++n_seen;
        positions->renumbered[i] = *number - 1;
    }
done:
    qw_free(numbers);
    qw_free(distinct);
    return status;
}

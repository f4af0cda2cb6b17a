#include "backend/keys.h"

#include "base/memory.h"
#include "steps/array.h"

qw_status qw_keys_make_and_sort(qw_backend *backend, qw_step_call make_keys, qw_sort sort,
                                qw_error *err) {
    uint64_t low_bit = 0;
    QW_CHECK(qw_steps_max(backend, make_keys, &low_bit, err));
    sort.first_bit = __builtin_ctzll(~low_bit) / 8 * 8;
    sort.end_bit = 64;
    return qw_steps_sort(backend, &sort, err);
}

qw_status qw_key_runs_find(qw_backend *backend, const uint64_t *sorted, int64_t n_keys,
                           int64_t most, qw_key_runs *out, qw_error *err) {
    qw_status status = QW_OK;
    qw_key_run_args args = {.keys = sorted, .n_keys = n_keys};
    *out = (qw_key_runs){0};
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.numbers, n_keys, err));
    QW_TRY(qw_steps_total(backend, QW_STEP(qw_mark_run, &args, n_keys), &out->count, 1, err));
    if (out->count > most) goto done;
    QW_TRY(QW_MALLOC(&out->keys, out->count, err));
    QW_TRY(QW_MALLOC(&out->ends, out->count, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.run_keys, out->count, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.run_ends, out->count, err));
    QW_TRY(qw_steps_scan(backend, args.numbers, n_keys, err));
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_list_run, &args, n_keys), err));
    QW_TRY(QW_DOWNLOAD(backend, out->keys, args.run_keys, out->count, err));
    QW_TRY(QW_DOWNLOAD(backend, out->ends, args.run_ends, out->count, err));
done:
    QW_DEVICE_FREE(backend, args.numbers);
    QW_DEVICE_FREE(backend, args.run_keys);
    QW_DEVICE_FREE(backend, args.run_ends);
    return status;
}

void qw_key_runs_free(qw_key_runs *runs) {
    qw_free(runs->keys);
    qw_free(runs->ends);
    *runs = (qw_key_runs){0};
}

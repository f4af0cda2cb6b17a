#include "metric/concordance.h"

#include "backend/keys.h"
#include "base/memory.h"
#include "objective/own.h"
#include "steps/survival.h"

enum { WEIGHT_BITS = 60, MAX_ENTRIES = 1 << (32 - QW_ENTRY_FLAG_BITS) };

struct qw_concordance {
    const qw_share *share;
    qw_concordance_args args; /* with the entries in order of position */
    double all_pairs;
};

/* One pass over the pairs, with its memory. */
typedef struct pass {
    qw_backend *backend;
    qw_concordance_args args;
    qw_pair_entry *buffers; /* two orders of the entries */
    int64_t *counters;      /* exact sums: of the tied pairs, and of those in the right order */
} pass;

static qw_status open_pass(const qw_concordance *concordance, pass *self, qw_error *err) {
    qw_backend *backend = concordance->share->backend;
    const int64_t count = concordance->args.n_entries;
    *self = (pass){.backend = backend, .args = concordance->args};
    QW_CHECK(QW_DEVICE_ALLOC(backend, &self->args.keys, count, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &self->args.places, count, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &self->args.sums, 2 * (count + 1), err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &self->buffers, 2 * count, err));
    QW_CHECK(QW_DEVICE_ALLOC(backend, &self->counters, 2 * QW_EXACT_LIMBS, err));
    self->args.moved = self->buffers;
    return QW_DEVICE_ZERO(backend, self->counters, 2 * QW_EXACT_LIMBS, err);
}

static void close_pass(pass *self) {
    QW_DEVICE_FREE(self->backend, self->args.keys);
    QW_DEVICE_FREE(self->backend, self->args.places);
    QW_DEVICE_FREE(self->backend, self->args.sums);
    QW_DEVICE_FREE(self->backend, self->buffers);
    QW_DEVICE_FREE(self->backend, self->counters);
}

static void take_moved(pass *self) {
    qw_concordance_args *args = &self->args;
    args->entries = args->moved;
    args->moved = args->moved == self->buffers ? self->buffers + args->n_entries : self->buffers;
}

/* Adds the pairs that part at a bit of their positions, or for -1 those of equal risk. */
static qw_status add_pairs(pass *self, int32_t bit, qw_error *err) {
    qw_concordance_args *args = &self->args;
    const int64_t count = args->n_entries;
    args->bit = bit;
    QW_CHECK(qw_steps_run(self->backend, QW_STEP(qw_weigh_entry, args, count + 1), err));
    QW_CHECK(qw_steps_scan(self->backend, args->sums, 2 * (count + 1), err));
    if (bit < 0)
        return qw_steps_add(self->backend, QW_STEP(qw_sum_tied_pairs, args, count), self->counters,
                            QW_EXACT_LIMBS, err);
    QW_CHECK(qw_steps_add(self->backend, QW_STEP(qw_part_entries, args, count),
                          self->counters + QW_EXACT_LIMBS, QW_EXACT_LIMBS, err));
    take_moved(self);
    return QW_OK;
}

/* Tied pairs count half. */
static qw_status read_pairs(const pass *self, double *out, qw_error *err) {
    qw_exact sums[2];
    QW_CHECK(QW_DOWNLOAD(self->backend, (int64_t *)sums, self->counters, 2 * QW_EXACT_LIMBS, err));
    *out = qw_exact_value(&sums[0]) / 2 + qw_exact_value(&sums[1]);
    return QW_OK;
}

/* Each rank fills in its own rows, so a sum gathers them. */
static qw_status order_by_risk(const qw_share *share, pass *self, qw_error *err) {
    qw_concordance_args *args = &self->args;
    const qw_sort sort = {
        .keys = args->keys, .values = args->places, .n_items = args->n_entries, .end_bit = 64};
    args->risks = (uint64_t *)args->sums;
    QW_CHECK(QW_DEVICE_ZERO(self->backend, args->risks, share->n_global_rows, err));
    QW_CHECK(qw_steps_run(self->backend, QW_STEP(qw_list_risk, args, share->n_rows), err));
    QW_CHECK(qw_ranks_sum(share->ranks, args->sums, (size_t)share->n_global_rows, err));
    QW_CHECK(qw_steps_run(self->backend, QW_STEP(qw_key_entry, args, args->n_entries), err));
    QW_CHECK(qw_steps_sort(self->backend, &sort, err));
    QW_CHECK(qw_steps_run(self->backend, QW_STEP(qw_fetch_entry, args, args->n_entries), err));
    take_moved(self);
    return QW_OK;
}

qw_status qw_concordance_measure(const qw_concordance *concordance, const double *scores,
                                 double *out, qw_error *err) {
    qw_status status = QW_OK;
    pass self;
    *out = QW_NAN;
    if (concordance->all_pairs == 0) return QW_OK;
    QW_TRY(open_pass(concordance, &self, err));
    self.args.rows.scores = scores;
    QW_TRY(order_by_risk(concordance->share, &self, err));
    QW_TRY(add_pairs(&self, -1, err));
    for (int32_t bit = 63 - __builtin_clzll((uint64_t)self.args.n_positions - 1); bit >= 0; bit--)
        QW_TRY(add_pairs(&self, bit, err));
    QW_TRY(read_pairs(&self, out, err));
    *out /= concordance->all_pairs;
done:
    close_pass(&self);
    return status;
}

/* ---- Setting up ----------------------------------------------------------------------------- */

static qw_status sort_entries(const qw_share *share, pass *self, qw_error *err) {
    qw_concordance_args *args = &self->args;
    const int64_t count = args->n_entries;
    const qw_sort sort = {
        .keys = args->keys, .values = args->origins, .n_items = count, .end_bit = 64};
    QW_CHECK(QW_DEVICE_ZERO(self->backend, args->keys, count, err));
    QW_CHECK(QW_DEVICE_ZERO(self->backend, args->moved, count, err));
    QW_CHECK(qw_steps_run(self->backend, QW_STEP(qw_list_entries, args, share->n_rows), err));
    QW_CHECK(qw_ranks_sum(share->ranks, (int64_t *)args->keys, (size_t)count, err));
    QW_CHECK(qw_ranks_sum(share->ranks, (int64_t *)args->moved, (size_t)count, err));
    take_moved(self);
    QW_CHECK(qw_steps_run(self->backend, QW_STEP(qw_number_entry, args, count), err));
    return qw_steps_sort(self->backend, &sort, err);
}

static qw_status position_entries(qw_concordance *concordance, const pass *self, qw_error *err) {
    qw_status status = QW_OK;
    qw_concordance_args *kept = &concordance->args;
    qw_key_runs runs;
    QW_TRY(
        qw_key_runs_find(self->backend, self->args.keys, kept->n_entries, INT64_MAX, &runs, err));
    kept->n_positions = runs.count;
    QW_TRY(QW_DEVICE_DUPLICATE(self->backend, &kept->ends, runs.ends, runs.count, err));
    qw_concordance_args args = *kept;
    args.entries = self->args.entries;
    args.moved = (qw_pair_entry *)kept->entries;
    QW_TRY(qw_steps_run(self->backend, QW_STEP(qw_position_entry, &args, args.n_entries), err));
done:
    qw_key_runs_free(&runs);
    return status;
}

/* At equal risks every pair is tied. */
static qw_status weigh_pairs(qw_concordance *concordance, pass *self, qw_error *err) {
    self->args.entries = concordance->args.entries;
    self->args.n_positions = concordance->args.n_positions;
    QW_CHECK(QW_DEVICE_ZERO(self->backend, self->args.keys, self->args.n_entries, err));
    QW_CHECK(add_pairs(self, -1, err));
    QW_CHECK(read_pairs(self, &concordance->all_pairs, err));
    concordance->all_pairs *= 2;
    return QW_OK;
}

qw_status qw_concordance_create(const qw_share *share, double weight, qw_concordance **out,
                                qw_error *err) {
    qw_status status = QW_OK;
    const int64_t count = share->n_global_rows * share->n_label_columns;
    if (count > MAX_ENTRIES)
        return QW_FAIL(err, QW_ERROR_ARGUMENT,
                       "The metric concordance_index takes at most %d rows, but there are %lld",
                       MAX_ENTRIES / share->n_label_columns, (long long)share->n_global_rows);
    QW_CHECK(QW_CALLOC(out, 1, err));
    qw_concordance *concordance = *out;
    concordance->share = share;
    concordance->args =
        (qw_concordance_args){.rows = qw_loss_rows(share),
                              .global_rows = share->global_rows,
                              .has_bounds = share->n_label_columns == 2,
                              .scale = share->weights ? qw_scale_under(weight, WEIGHT_BITS) : 1,
                              .n_entries = count};
    QW_CHECK(QW_DEVICE_ALLOC(share->backend, &concordance->args.origins, count, err));
    QW_CHECK(QW_DEVICE_ALLOC(share->backend, &concordance->args.entries, count, err));
    pass self;
    QW_TRY(open_pass(concordance, &self, err));
    QW_TRY(sort_entries(share, &self, err));
    QW_TRY(position_entries(concordance, &self, err));
    QW_TRY(weigh_pairs(concordance, &self, err));
done:
    close_pass(&self);
    return status;
}

void qw_concordance_free(qw_concordance *concordance) {
    if (!concordance) return;
    qw_backend *backend = concordance->share->backend;
    QW_DEVICE_FREE(backend, concordance->args.origins);
    QW_DEVICE_FREE(backend, concordance->args.entries);
    QW_DEVICE_FREE(backend, concordance->args.ends);
    qw_free(concordance);
}

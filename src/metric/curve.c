#include "metric/curve.h"

#include "base/log.h"
#include "base/memory.h"
#include "cluster/reduce.h"
#include "objective/labels.h"
#include "steps/metric.h"

/* A class's weight as an integer stays under 2^60, so two classes' doubled weights fit. */
enum { WEIGHT_BITS = 60 };

struct qw_curves {
    const qw_share *share;
    int32_t n_classes;
    double *scales;        /* for each class, and then the rows of none */
    int64_t *totals;       /* of their weights, so scaled */
    int64_t *class_starts; /* in class_rows */
    uint32_t *class_rows;  /* this rank's rows by class, in back-end memory like the costs */
    double *costs;
};

/* ---- One curve ------------------------------------------------------------------------------ */

static int64_t ladder_words(int64_t count) {
    return 3 * count + 2;
}

static qw_ladder ladder_in(uint64_t *words, int64_t count) {
    int64_t *sums = (int64_t *)words + count;
    return (qw_ladder){words, sums, sums + count + 1, count};
}

static int64_t count_scouts(int64_t count) {
    return count ? qw_divide_up(count, QW_SCOUT_ROWS) + 1 : 0;
}

static qw_status scout(qw_backend *backend, qw_curve_args *args, qw_ladder climbed, qw_error *err) {
    args->climbed = climbed;
    return qw_steps_run(backend, QW_STEP(qw_scout_ladder, args, count_scouts(args->own.count)),
                        err);
}

static qw_status climb_others(const qw_share *share, qw_curve_args *args, qw_error *err) {
    qw_status status = QW_OK;
    qw_backend *backend = share->backend;
    const int32_t n_ranks = qw_ranks_size(share->ranks);
    int64_t *counts = NULL;
    uint64_t *words = NULL;
    int64_t greatest = 0;
    QW_TRY(QW_MALLOC(&counts, n_ranks, err));
    QW_TRY(qw_ranks_gather_host(share->ranks, &args->own.count, sizeof *counts, counts, err));
    for (int32_t rank = 0; rank < n_ranks; rank++) greatest = QW_MAX(greatest, counts[rank]);
    QW_TRY(QW_DEVICE_ALLOC(backend, &words, ladder_words(greatest), err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args->among_others, args->own.count, err));
    QW_TRY(QW_DEVICE_ZERO(backend, args->among_others, args->own.count, err));
    for (int32_t rank = 0; rank < n_ranks; rank++) {
        if (!counts[rank]) continue;
        const bool is_own = rank == qw_ranks_self(share->ranks);
        QW_TRY(qw_ranks_broadcast(share->ranks, rank, is_own ? args->own.keys : words,
                                  (size_t)ladder_words(counts[rank]) * sizeof *words, err));
        if (is_own) continue;
        QW_TRY(scout(backend, args, ladder_in(words, counts[rank]), err));
        QW_TRY(qw_steps_run(backend, QW_STEP(qw_climb_other, args, args->own.count), err));
    }
done:
    QW_DEVICE_FREE(backend, words);
    qw_free(counts);
    return status;
}

static qw_curve_args curve_of(const qw_curves *curves, const int32_t *classes) {
    qw_curve_args args = {.weights = curves->share->weights,
                          .positive_scale = curves->scales[classes[0]],
                          .negative_scale = curves->scales[classes[1]],
                          .tolerance = curves->n_classes > 1 ? QW_EPSILON : 0};
    args.negative_unit = args.positive_scale / args.negative_scale;
    return args;
}

static qw_areas areas_of(const qw_curves *curves, const int32_t *classes, const double *sums) {
    const double positive = (double)curves->totals[classes[0]];
    const double pairs = 2 * positive * (double)curves->totals[classes[1]];
    return pairs != 0 ? (qw_areas){sums[0] / pairs, sums[1] / positive}
                      : (qw_areas){QW_NAN, QW_NAN};
}

/* `make_keys` is a step on `contest`, whose classes are set. The areas are NaN if a class weighs
 * nothing. */
static qw_status measure(const qw_curves *curves, qw_step_call make_keys, qw_contest_args *contest,
                         qw_areas *out, qw_error *err) {
    qw_status status = QW_OK;
    const qw_share *share = curves->share;
    qw_backend *backend = share->backend;
    const int64_t count = make_keys.n_items;
    qw_curve_args args = curve_of(curves, contest->classes);
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.own.keys, ladder_words(count), err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.rows, count, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.scouted, count_scouts(count), err));
    args.own = ladder_in(args.own.keys, count);
    contest->keys = args.own.keys;
    contest->rows = args.rows;
    QW_TRY(qw_steps_run(backend, make_keys, err));
    const qw_sort sort = {
        .keys = args.own.keys, .values = args.rows, .n_items = count, .end_bit = 64};
    QW_TRY(qw_steps_sort(backend, &sort, err));
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_weigh_ladder, &args, count), err));
    if (count) QW_TRY(qw_steps_scan(backend, args.own.negatives, 2 * count + 2, err));
    if (qw_ranks_size(share->ranks) > 1) QW_TRY(climb_others(share, &args, err));
    QW_TRY(scout(backend, &args, args.own, err));
    double sums[2];
    QW_TRY(qw_reduce_sum(backend, share->ranks, QW_STEP(qw_sum_curve, &args, count), sums, err));
    *out = areas_of(curves, contest->classes, sums);
done:
    QW_DEVICE_FREE(backend, args.own.keys);
    QW_DEVICE_FREE(backend, args.rows);
    QW_DEVICE_FREE(backend, args.scouted);
    QW_DEVICE_FREE(backend, args.among_others);
    return status;
}

static bool has_both_classes(const qw_curves *curves) {
    return curves->totals[0] > 0 && curves->totals[1] != 0;
}

qw_status qw_curves_binary(const qw_curves *curves, const double *scores, qw_areas *out,
                           qw_error *err) {
    const qw_share *share = curves->share;
    qw_contest_args args = {.scores = scores, .labels = share->labels, .classes = {0, 1}};
    *out = (qw_areas){QW_NAN, QW_NAN};
    if (!has_both_classes(curves)) return QW_OK;
    return measure(curves, QW_STEP(qw_binary_keys, &args, share->n_rows), &args, out, err);
}

qw_status qw_curves_auc_mu(const qw_curves *curves, const double *scores, double *out,
                           qw_error *err) {
    const int32_t n_classes = curves->n_classes;
    const int64_t *starts = curves->class_starts;
    const int64_t n_pairs = (int64_t)n_classes * (n_classes - 1) / 2;
    qw_contest_args args = {.scores = scores,
                            .n_rows = curves->share->n_rows,
                            .n_classes = n_classes,
                            .costs = curves->costs};
    double total = 0;
    int64_t n_done = 0;
    for (int32_t i = 0; i < n_classes; i++) {
        args.classes[0] = i;
        args.class_rows[0] = curves->class_rows + starts[i];
        args.n_positive = starts[i + 1] - starts[i];
        for (int32_t j = i + 1; j < n_classes; j++) {
            args.classes[1] = j;
            args.class_rows[1] = curves->class_rows + starts[j];
            const int64_t count = args.n_positive + starts[j + 1] - starts[j];
            qw_areas areas;
            QW_CHECK(qw_progress("auc_mu", n_done++, n_pairs, err));
            QW_CHECK(
                measure(curves, QW_STEP(qw_class_pair_keys, &args, count), &args, &areas, err));
            total += areas.auc;
        }
    }
    *out = total / (double)n_pairs;
    return QW_OK;
}

/* ---- Several rounds at once ----------------------------------------------------------------- */

static const int32_t BINARY_CLASSES[] = {0, 1};

static qw_status queue_curves(qw_backend *backend, const qw_curve_series_args *args,
                              const qw_series *series, qw_error *err) {
    const qw_ladder *ladder = &args->first.own;
    const int64_t n_items = series->n_rounds * ladder->count;
    const qw_sort sort = {ladder->keys, args->first.rows, ladder->count, series->n_rounds, 0, 64};
    QW_CHECK(qw_steps_run(backend, QW_STEP(qw_key_series, args, n_items), err));
    QW_CHECK(qw_steps_sort(backend, &sort, err));
    QW_CHECK(qw_steps_run(backend, QW_STEP(qw_weigh_series, args, n_items), err));
    QW_CHECK(qw_steps_scan(backend, ladder->negatives, 2 * (n_items + series->n_rounds), err));
    QW_CHECK(qw_steps_run(backend,
                          QW_STEP(qw_scout_series, args, series->n_rounds * args->n_scouts), err));
    return qw_steps_add(backend, QW_STEP(qw_sum_curve_series, args, n_items), series->counters,
                        qw_series_counters(series), err);
}

qw_status qw_curves_queue_series(const qw_curves *curves, const qw_series *series, qw_error *err) {
    if (!has_both_classes(curves)) return QW_OK;
    qw_status status = QW_OK;
    qw_backend *backend = curves->share->backend;
    const int64_t count = curves->share->n_rows;
    const int64_t n_rounds = series->n_rounds;
    qw_curve_series_args args = {.first = curve_of(curves, BINARY_CLASSES),
                                 .n_scouts = count_scouts(count),
                                 .total = curves->totals[0] + curves->totals[1],
                                 .n_slots = series->n_slots};
    uint64_t *words = NULL;
    QW_TRY(QW_DEVICE_ALLOC(backend, &words, n_rounds * ladder_words(count), err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.first.rows, n_rounds * count, err));
    QW_TRY(QW_DEVICE_ALLOC(backend, &args.first.scouted, n_rounds * args.n_scouts, err));
    int64_t *sums = (int64_t *)words + n_rounds * count;
    args.first.own = (qw_ladder){words, sums, sums + count + 1, count};
    args.contest = (qw_contest_args){.scores = series->scores,
                                     .labels = curves->share->labels,
                                     .keys = words,
                                     .rows = args.first.rows};
    status = queue_curves(backend, &args, series, err);
done:
    QW_DEVICE_FREE(backend, words);
    QW_DEVICE_FREE(backend, args.first.rows);
    QW_DEVICE_FREE(backend, args.first.scouted);
    return status;
}

qw_areas qw_curves_read_series(const qw_curves *curves, const qw_exact *sums) {
    if (!has_both_classes(curves)) return (qw_areas){QW_NAN, QW_NAN};
    const double values[] = {qw_exact_value(&sums[0]), qw_exact_value(&sums[1])};
    return areas_of(curves, BINARY_CLASSES, values);
}

/* ---- Setting up ----------------------------------------------------------------------------- */

static qw_status weigh_classes(qw_curves *curves, qw_error *err) {
    const qw_share *share = curves->share;
    const int64_t count = (int64_t)curves->n_classes + 1;
    QW_CHECK(QW_MALLOC(&curves->scales, count, err));
    QW_CHECK(QW_MALLOC(&curves->totals, count, err));
    QW_CHECK(qw_labels_weigh_classes(share, curves->n_classes, true, curves->scales, err));
    for (int64_t j = 0; j < count; j++)
        curves->scales[j] = share->weights ? qw_scale_under(curves->scales[j], WEIGHT_BITS) : 1;
    qw_contest_args args = {
        .labels = share->labels, .weights = share->weights, .n_classes = curves->n_classes};
    QW_CHECK(QW_DEVICE_DUPLICATE(share->backend, &args.scales, curves->scales, count, err));
    const qw_status status = qw_reduce_total(share->backend, share->ranks,
                                             QW_STEP(qw_total_classes, &args, share->n_rows),
                                             curves->totals, count, err);
    QW_DEVICE_FREE(share->backend, args.scales);
    return status;
}

static qw_status group_rows(qw_curves *curves, qw_error *err) {
    qw_status status = QW_OK;
    const qw_share *share = curves->share;
    qw_backend *backend = share->backend;
    const int64_t n_classes = curves->n_classes;
    qw_share own = *share;
    own.ranks = NULL;
    QW_CHECK(QW_CALLOC(&curves->class_starts, n_classes + 2, err));
    QW_CHECK(qw_labels_count_classes(&own, curves->n_classes, curves->class_starts + 1, err));
    for (int64_t j = 0; j < n_classes; j++) curves->class_starts[j + 1] += curves->class_starts[j];

    QW_CHECK(QW_DEVICE_ALLOC(backend, &curves->class_rows, share->n_rows, err));
    qw_contest_args args = {.labels = share->labels, .rows = curves->class_rows};
    QW_CHECK(QW_DEVICE_ALLOC(backend, &args.keys, share->n_rows, err));
    QW_TRY(qw_steps_run(backend, QW_STEP(qw_class_keys, &args, share->n_rows), err));
    qw_sort sort = {.keys = args.keys, .values = args.rows, .n_items = share->n_rows};
    while ((n_classes - 1) >> sort.end_bit) sort.end_bit += 8;
    QW_TRY(qw_steps_sort(backend, &sort, err));
done:
    QW_DEVICE_FREE(backend, args.keys);
    return status;
}

static qw_status set_costs(qw_curves *curves, qw_param_double_list given, qw_error *err) {
    const int64_t n_classes = curves->n_classes;
    double *costs = NULL;
    QW_CHECK(QW_DUPLICATE(&costs, given.items, given.count, err));
    for (int64_t j = 0; j < n_classes; j++) costs[j * (n_classes + 1)] = 0;
    const qw_status status =
        QW_DEVICE_DUPLICATE(curves->share->backend, &curves->costs, costs, given.count, err);
    qw_free(costs);
    return status;
}

qw_status qw_curves_create(const qw_share *share, const qw_params *params, qw_curves **out,
                           qw_error *err) {
    qw_status status = QW_OK;
    qw_curves *curves = NULL;
    const int32_t n_classes = params->num_class;
    *out = NULL;
    QW_CHECK(QW_CALLOC(&curves, 1, err));
    curves->share = share;
    curves->n_classes = n_classes;
    QW_TRY(weigh_classes(curves, err));
    if (n_classes > 1) QW_TRY(group_rows(curves, err));
    if (n_classes > 1 && params->auc_mu_weights.count)
        QW_TRY(set_costs(curves, params->auc_mu_weights, err));
    *out = curves;
    return QW_OK;
done:
    qw_curves_free(curves);
    return status;
}

void qw_curves_free(qw_curves *curves) {
    if (!curves) return;
    QW_DEVICE_FREE(curves->share->backend, curves->class_rows);
    QW_DEVICE_FREE(curves->share->backend, curves->costs);
    qw_free(curves->class_starts);
    qw_free(curves->scales);
    qw_free(curves->totals);
    qw_free(curves);
}

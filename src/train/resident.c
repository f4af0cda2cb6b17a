#include "train/resident.h"

#include "backend/resident.h"
#include "base/memory.h"
#include "base/switches.h"
#include "math/objectives.h"
#include "train/convert.h"
#include "train/sample.h"

enum { N_BATCHES = QW_RESIDENT_BATCHES + 1 }; /* the last is being taken */

typedef struct batch {
    int32_t n_rounds;
    qw_random_state after[QW_RESIDENT_ROUNDS];
} batch;

/* A set whose metrics the GPU sums. */
typedef struct measured_set {
    int32_t number;        /* in the trainer */
    int32_t first_counter; /* times the rounds of a batch */
    qw_metrics *metrics;   /* NULL for training rows that are not measured */
} measured_set;

typedef struct qw_resident_run {
    qw_resident *device;
    qw_bag_args bag;
    measured_set sets[QW_RESIDENT_SETS];
    int32_t n_sets;
    int32_t n_offered;
    uint16_t *offered; /* for a batch's trees */
    uint8_t *is_offered;

    int32_t first_round; /* in the model */
    int32_t n_wanted;    /* rounds, as far as the parameters tell */
    int32_t n_queued;
    int32_t n_taken;
    uint64_t model_version;       /* once the model has those */
    qw_random_state random_state; /* after the rounds queued */

    batch batches[N_BATCHES];
    int32_t n_sent;
    int32_t n_received;
    qw_resident_results results; /* of the last of those */
    int32_t n_left;              /* of its rounds */
} qw_resident_run;

static void free_run(qw_worker *worker) {
    qw_resident_run *run = worker->resident;
    if (!run) return;
    qw_backend *backend = worker->share->backend;
    backend->resident->destroy(run->device);
    QW_DEVICE_FREE(backend, run->bag.places);
    qw_free(run->offered);
    qw_free(run->is_offered);
    qw_free(run);
    worker->resident = NULL;
}

void qw_resident_stop(qw_worker *worker) {
    free_run(worker);
    worker->needs_waves = false;
}

/* ---- Starting ------------------------------------------------------------------------------- */

static bool may_start(const qw_trainer *trainer) {
    const qw_worker *worker = trainer->workers;
    return worker->share->backend->resident && !worker->share->ranks && !worker->needs_waves &&
           !trainer->n_unsettled_rounds;
}

/* After the last round. The first has nothing to go by. */
static bool is_evaluated(const qw_trainer *trainer, const qw_scored_set *set) {
    return trainer->n_own_rounds > 0 && set->parts->metrics &&
           set->n_evaluated_trees == trainer->trees.count;
}

bool qw_resident_covers(const qw_params *params) {
    return params->boosting == QW_BOOSTING_GBDT &&
           params->data_sample_strategy == QW_SAMPLING_BAGGING && !params->bagging_by_query &&
           !qw_shares_trees(params) && !params->linear_tree &&
           params->objective != QW_OBJECTIVE_CUSTOM &&
           !qw_objective_has(params->objective, QW_RANKING | QW_RENEWS_LEAVES | QW_OWN_OBJECTIVE) &&
           qw_switch("QUICKWOOD_RESIDENT", 1);
}

static bool is_covered(qw_trainer *trainer) {
    const qw_worker *worker = trainer->workers;
    for (int32_t i = 0; i < trainer->n_classes; i++)
        if (!qw_objective_trains_class(worker->objective, i) ||
            qw_objective_rows(worker->objective, i)->n_unknown)
            return false;
    return qw_resident_covers(trainer->params) &&
           qw_features_offered(&trainer->random_state, trainer->params) > 0 &&
           qw_grower_is_plain(worker->grower);
}

/* The training rows, and the sets that were evaluated after the last round. */
static qw_status list_sets(qw_trainer *trainer, qw_resident_run *run, qw_resident_setup *setup,
                           qw_error *err) {
    for (int32_t i = 0; i < trainer->n_sets && run->n_sets < QW_RESIDENT_SETS; i++) {
        qw_scored_set *set = trainer->sets[i];
        const qw_scored_set_part *part = set->parts;
        const int32_t n_counters =
            is_evaluated(trainer, set) ? qw_metrics_series_counters(part->metrics) : 0;
        if (i > 0 && (!n_counters || !part->share->n_rows)) continue;
        QW_CHECK(qw_scored_set_follow(set, 0, &trainer->trees, false, err));
        setup->sets[run->n_sets] =
            (qw_resident_set){part->share->bins, part->scores, n_counters > 0};
        run->sets[run->n_sets++] =
            (measured_set){i, setup->n_counters, n_counters ? part->metrics : NULL};
        setup->n_counters += n_counters;
    }
    setup->n_sets = run->n_sets;
    return QW_OK;
}

static qw_status create_device(qw_trainer *trainer, qw_resident_run *run, qw_loss_args *losses,
                               qw_error *err) {
    const qw_params *params = trainer->params;
    const qw_worker *worker = trainer->workers;
    const qw_share *share = worker->share;
    for (int32_t i = 0; i < trainer->n_classes; i++)
        losses[i] = qw_objective_loss(worker->objective, i);
    if (qw_is_bagging(params)) QW_CHECK(qw_bags_begin(share, params, &run->bag, err));
    /* Later it would be a waste, for a large table whose parameters change in every round. */
    if (trainer->n_own_rounds == 0) qw_grower_free_histograms(worker->grower);
    qw_resident_setup setup = {.features = share->features,
                               .losses = losses,
                               .objective = params->objective,
                               .n_classes = trainer->n_classes,
                               .rules = *qw_grower_split_rules(worker->grower),
                               .bag = run->bag,
                               .rate = params->learning_rate,
                               .min_hessian = params->min_sum_hessian_in_leaf,
                               .max_pool_bytes = qw_grower_spare_pool_bytes(worker->grower),
                               .gradient_bits = worker->gradient_bits,
                               .n_offered = run->n_offered,
                               .keeps_all_histograms = worker->has_lacked_histograms};
    /* Equal hessians make the estimates exact, which spares counting. */
    if (qw_objective_has_constant_hessian(worker->objective)) setup.rules.min_true_count = 0;
    qw_grower_limits(worker->grower, &setup.max_leaves, &setup.max_depth);
    QW_CHECK(list_sets(trainer, run, &setup, err));
    return share->backend->resident->create(share->backend, &setup, &run->device, err);
}

static qw_status start(qw_trainer *trainer, qw_error *err) {
    qw_status status = QW_OK;
    qw_worker *worker = trainer->workers;
    const int32_t n_features = worker->share->bins.n_features;
    qw_loss_args *losses = NULL;
    worker->needs_waves = !is_covered(trainer);
    if (worker->needs_waves) return QW_OK;
    QW_CHECK(QW_CALLOC(&worker->resident, 1, err));
    qw_resident_run *run = worker->resident;
    run->n_offered = qw_features_offered(&trainer->random_state, trainer->params);
    run->first_round = qw_trainer_n_rounds(trainer);
    run->n_wanted = trainer->params->num_iterations - trainer->n_own_rounds;
    run->random_state = trainer->random_state;
    QW_TRY(QW_MALLOC(&losses, trainer->n_classes, err));
    QW_TRY(create_device(trainer, run, losses, err));
    worker->needs_waves = !run->device;
    if (worker->needs_waves) goto done;
    QW_TRY(QW_MALLOC(&run->offered,
                     (int64_t)QW_RESIDENT_ROUNDS * trainer->n_classes * run->n_offered, err));
    QW_TRY(QW_MALLOC(&run->is_offered, n_features, err));
done:
    if (status != QW_OK || worker->needs_waves) free_run(worker);
    qw_free(losses);
    return status;
}

/* ---- Working ahead -------------------------------------------------------------------------- */

static qw_status draw_features(const qw_trainer *trainer, qw_resident_run *run, uint16_t *out,
                               qw_error *err) {
    const int32_t n_features = trainer->workers->share->bins.n_features;
    if (trainer->params->feature_fraction >= 1 && run->n_offered == n_features) return QW_OK;
    for (int32_t tree = 0; tree < trainer->n_classes; tree++) {
        QW_CHECK(qw_random_state_next_features(&run->random_state, trainer->params, run->is_offered,
                                               err));
        for (int32_t i = 0; i < n_features; i++)
            if (run->is_offered[i]) *out++ = (uint16_t)i;
    }
    return QW_OK;
}

/* It goes no further ahead than the caller has come, since whatever stopped the last rounds ahead
 * may well stop these. */
static int32_t next_batch_rounds(const qw_backend *backend, const qw_resident_run *run) {
    const int32_t n_left = run->n_wanted - run->n_queued;
    const int32_t count =
        QW_MIN(backend->resident->batch_rounds(run->device), QW_MAX(run->n_queued, 1));
    return n_left > 0 ? QW_MIN(count, n_left) : count;
}

static qw_status send_batch(const qw_trainer *trainer, qw_resident_run *run, qw_error *err) {
    qw_backend *backend = trainer->workers->share->backend;
    batch *own = &run->batches[run->n_sent++ % N_BATCHES];
    qw_bag_jumps bags[QW_RESIDENT_ROUNDS];
    own->n_rounds = next_batch_rounds(backend, run);
    for (int64_t i = 0; i < own->n_rounds; i++, run->n_queued++) {
        const int32_t round = run->first_round + run->n_queued;
        if (run->bag.places)
            bags[i] = qw_bags_before(
                &run->bag, qw_random_state_next_bag(&run->random_state, trainer->params, round));
        QW_CHECK(draw_features(trainer, run, run->offered + i * trainer->n_classes * run->n_offered,
                               err));
        own->after[i] = run->random_state;
    }
    const qw_resident_draws draws = {own->n_rounds, bags, run->offered};
    qw_resident_scores scores;
    QW_CHECK(backend->resident->queue(run->device, &draws, &scores, err));
    for (int32_t i = 0; i < run->n_sets; i++) {
        const measured_set *set = &run->sets[i];
        int64_t *counters = scores.counters + (int64_t)set->first_counter * own->n_rounds;
        if (set->metrics)
            QW_CHECK(qw_metrics_queue_series(set->metrics, scores.of_set[i], own->n_rounds,
                                             counters, err));
    }
    return backend->resident->send(run->device, err);
}

static qw_status keep_busy(const qw_trainer *trainer, qw_resident_run *run, qw_error *err) {
    while (run->n_taken > 0 && run->n_queued != run->n_wanted &&
           run->n_sent - run->n_received < QW_RESIDENT_BATCHES)
        QW_CHECK(send_batch(trainer, run, err));
    return QW_OK;
}

static const batch *batch_in_hand(const qw_resident_run *run) {
    return &run->batches[(run->n_received - 1) % N_BATCHES];
}

static qw_status receive_batch(const qw_trainer *trainer, qw_resident_run *run, qw_error *err) {
    const qw_backend *backend = trainer->workers->share->backend;
    if (run->n_sent == run->n_received) QW_CHECK(send_batch(trainer, run, err));
    QW_CHECK(keep_busy(trainer, run, err));
    QW_CHECK(backend->resident->receive(run->device, &run->results, err));
    run->n_received++;
    run->n_left = batch_in_hand(run)->n_rounds;
    return keep_busy(trainer, run, err);
}

/* ---- Taking rounds -------------------------------------------------------------------------- */

static bool is_current(const qw_trainer *trainer) {
    const qw_resident_run *run = trainer->workers->resident;
    return run && run->model_version == qw_model_version(trainer->model) &&
           run->first_round + run->n_taken == qw_trainer_n_rounds(trainer);
}

static qw_status make_tree(const qw_trainer *trainer, int64_t index, qw_tree **out, qw_error *err) {
    const qw_worker *worker = trainer->workers;
    const qw_grown_tree grown =
        qw_grower_adopt(worker->grower, &worker->resident->results.trees, index);
    if (grown.n_leaves == 1) return qw_tree_of_constant(0, worker->share->n_global_rows, out, err);
    QW_CHECK(qw_tree_from_grown(&grown, trainer->binning, out, err));
    qw_tree_scale(*out, trainer->params->learning_rate);
    return QW_OK;
}

/* Rounds that began with the first measure no set, and that one shows which they should. */
static bool misses_sets(const qw_trainer *trainer) {
    for (int32_t i = 0; i < trainer->n_sets && trainer->n_own_rounds == 1; i++)
        if (is_evaluated(trainer, trainer->sets[i])) return true;
    return false;
}

static qw_status try_round(qw_trainer *trainer, qw_finished_round *out,
                           qw_resident_outcome *outcome, qw_error *err) {
    qw_worker *worker = trainer->workers;
    *outcome = QW_RESIDENT_GROWN;
    if (!is_current(trainer) || misses_sets(trainer)) {
        free_run(worker);
        if (may_start(trainer)) QW_CHECK(start(trainer, err));
    }
    qw_resident_run *run = worker->resident;
    if (!run) return QW_OK;
    if (run->n_left == 0) QW_CHECK(receive_batch(trainer, run, err));
    const int64_t round = batch_in_hand(run)->n_rounds - run->n_left--;
    const int64_t first = round * trainer->n_classes;
    for (int32_t i = 0; i < trainer->n_classes; i++)
        *outcome = QW_MAX(*outcome, run->results.trees.trees[first + i].outcome);
    if (*outcome != QW_RESIDENT_GROWN) {
        free_run(worker);
        return QW_OK;
    }
    run->n_taken++;
    out->random_state = batch_in_hand(run)->after[round];
    QW_CHECK(QW_CALLOC(&out->trees, trainer->n_classes, err));
    for (int32_t i = 0; i < trainer->n_classes; i++)
        QW_CHECK(make_tree(trainer, first + i, &out->trees[i], err));
    return QW_OK;
}

qw_status qw_resident_take_round(qw_trainer *trainer, qw_finished_round *out, qw_error *err) {
    qw_worker *worker = trainer->workers;
    qw_resident_outcome outcome;
    QW_CHECK(try_round(trainer, out, &outcome, err));
    if (outcome == QW_RESIDENT_LACKS_HISTOGRAMS) {
        worker->has_lacked_histograms = true;
        QW_CHECK(try_round(trainer, out, &outcome, err));
    }
    worker->needs_waves |= outcome != QW_RESIDENT_GROWN;
    return QW_OK;
}

void qw_resident_follow_model(qw_trainer *trainer) {
    qw_resident_run *run = trainer->workers->resident;
    if (run) run->model_version = qw_model_version(trainer->model);
}

static const measured_set *measured(const qw_resident_run *run, int32_t set) {
    for (const measured_set *own = run->sets; own < run->sets + run->n_sets; own++)
        if (own->number == set && own->metrics) return own;
    return NULL;
}

bool qw_resident_metrics(const qw_trainer *trainer, int32_t set, double *out) {
    const qw_resident_run *run = trainer->workers->resident;
    const measured_set *own = is_current(trainer) ? measured(run, set) : NULL;
    if (!own) return false;
    const int32_t n_rounds = batch_in_hand(run)->n_rounds;
    qw_metrics_read_series(own->metrics,
                           run->results.counters + (int64_t)own->first_counter * n_rounds,
                           n_rounds - run->n_left - 1, out);
    return true;
}

bool qw_trainer_is_ahead(const qw_trainer *trainer, int32_t first_set) {
    if (!trainer || !is_current(trainer) || trainer->workers->resident->n_left == 0) return false;
    for (int32_t set = first_set; set < trainer->n_sets && trainer->n_metrics > 0; set++)
        if (!measured(trainer->workers->resident, set)) return false;
    return true;
}

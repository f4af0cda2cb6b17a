/* Launches resident rounds. kernels/resident.cu says how they work. */
#include "backend/cuda/resident_plan.h"
#include "backend/cuda/state.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/packed.h"

enum {
    N_SLOTS = QW_RESIDENT_BATCHES + 1, /* the last is being read */
    MOST_SHARERS = 8,                  /* a card has that many queues for streams */
    SPARED_SMS = 32,                   /* one in so many */
    BUSY_US = 30000,                   /* after a launch, a run counts as using the card */
    CHECKED_BYTES = 64 << 20,
    SHARE_OF_MEMORY = 8,
};

#define BATCH_S 3e-3

/* The part of a batch that the host writes, and the part that the card does. */
typedef struct draws {
    qw_bag_jumps *bags;
    uint16_t *offered;
} draws;

typedef struct products {
    qw_resident_trees trees;
    int64_t *counters;
    size_t sent_bytes; /* the rest stays on the card */
    qw_resident_lead *leads;
    int32_t *exponents;
    uint32_t *barriers;
} products;

/* A batch's pinned memory. */
typedef struct slot {
    void *draws;
    void *products;
    qw_cu_event *sent;
    int32_t n_rounds;
} slot;

struct qw_resident {
    qw_backend *backend;
    qw_resident_plan plan;
    int32_t n_features;
    int32_t n_counters;
    int32_t max_rounds;
    int32_t ticket;

    /* Back-end memory. */
    void *block; /* all but the histograms, which the next rounds can then take from the cache */
    void *draws;
    void *products;
    qw_word_args packing;

    slot slots[N_SLOTS];
    int32_t n_sent;
    int32_t n_received;
};

/* ---- Sharing the card ----------------------------------------------------------------------- */

static atomic_int_fast64_t *last_launch_us(const qw_resident *self) {
    return &qw_cuda_of(self->backend)->card->resident_launches_us[self->ticket];
}

/* Runs that use the card at the same time each take an equal share of its multiprocessors, or
 * more if a round would take too long on that. They spare a few, or each small kernel of a run
 * that is starting would wait for a whole launch. */
static int32_t team_blocks(const qw_resident *self) {
    const qw_card *card = qw_cuda_of(self->backend)->card;
    const int64_t now_us = (int64_t)(qw_seconds() * 1e6);
    int32_t n_sharers = 0;
    *last_launch_us(self) = now_us;
    for (int32_t i = 0; i < QW_RESIDENT_TICKETS; i++)
        n_sharers += card->resident_launches_us[i] > now_us - BUSY_US;
    const int32_t n_sms = qw_cuda_limits_of(self->backend)->n_sms;
    const int32_t most = n_sms / self->plan.args.n_teams;
    const int32_t n_shared =
        (n_sharers > 1 ? n_sms - n_sms / SPARED_SMS : n_sms) / self->plan.args.n_teams;
    int32_t n_blocks = QW_MAX(n_shared / QW_MIN(QW_MAX(n_sharers, 1), MOST_SHARERS), 1);
    while (n_blocks < most && qw_resident_round_s(&self->plan, n_blocks) > QW_LONGEST_ROUND_S)
        n_blocks = QW_MIN(2 * n_blocks, most);
    return n_blocks;
}

static int32_t rounds_for(const qw_resident *self, int32_t n_team_blocks) {
    const double n_rounds = BATCH_S / qw_resident_round_s(&self->plan, n_team_blocks);
    return (int32_t)QW_MIN(QW_MAX(n_rounds, 1), QW_RESIDENT_ROUNDS);
}

static int32_t batch_rounds(qw_resident *self) {
    self->plan.args.n_team_blocks = team_blocks(self);
    return QW_MIN(rounds_for(self, self->plan.args.n_team_blocks), self->max_rounds);
}

/* ---- Memory --------------------------------------------------------------------------------- */

static size_t lay_out_draws(const qw_resident *self, int32_t n_rounds, void *block, draws *out) {
    const qw_resident_args *args = &self->plan.args;
    qw_packed packed = {block, QW_MOVE_BYTES, 0};
    *out = (draws){0};
    if (args->bag.places) QW_PACK(&packed, out->bags, n_rounds);
    if (args->n_offered < self->n_features)
        QW_PACK(&packed, out->offered, n_rounds * args->n_classes * args->n_offered);
    return packed.size_bytes;
}

static size_t lay_out_products(const qw_resident *self, int32_t n_rounds, void *block,
                               products *out) {
    const int64_t n_trees = (int64_t)n_rounds * self->plan.args.n_classes;
    qw_packed packed = {block, 128, 0};
    qw_resident_trees *trees = &out->trees;
    *trees = self->plan.args.out;
    QW_PACK(&packed, trees->trees, n_trees);
    QW_PACK(&packed, trees->splits, n_trees * trees->max_splits);
    QW_PACK(&packed, trees->sets, n_trees * trees->max_splits * trees->n_set_words);
    QW_PACK(&packed, trees->counts, n_trees * trees->max_pairs);
    QW_PACK(&packed, out->counters, n_rounds * self->n_counters);
    out->sent_bytes = packed.size_bytes;
    QW_PACK(&packed, out->leads, n_trees * self->plan.args.max_nodes);
    QW_PACK(&packed, out->exponents, n_trees * 2 * QW_EXPONENT_COUNTERS);
    QW_PACK(&packed, out->barriers, (1 + self->plan.args.n_teams) * QW_BARRIER_WORDS);
    return packed.size_bytes;
}

static int64_t n_listed_rows(const qw_resident_args *args) {
    return (int64_t)args->n_teams * args->n_rows + QW_RESIDENT_SPARE_ROWS;
}

static int64_t n_pool_cells(const qw_resident_args *args) {
    return (int64_t)args->n_teams * args->n_histograms * args->n_cells;
}

static size_t lay_out_block(qw_resident *self, const qw_resident_setup *setup) {
    qw_resident_args *args = &self->plan.args;
    qw_team_arrays *teams = &args->teams;
    const int64_t n_teams = self->plan.args.n_teams;
    const int64_t n_offers = n_teams * args->max_nodes * args->n_offered;
    const int64_t n_scores = (int64_t)args->n_classes * args->n_rows;
    qw_packed packed = {self->block, 256, 0};
    args->words = QW_PACK(&packed, self->packing.words,
                          (int64_t)self->plan.n_words * args->n_rows + QW_RESIDENT_SPARE_ROWS);
    args->features = QW_PACK(&packed, self->packing.features, self->n_features);
    QW_PACK(&packed, self->packing.first_features, self->plan.n_words + 1);
    QW_PACK(&packed, args->losses, args->n_classes);
    QW_PACK(&packed, args->scores, n_scores);
    QW_PACK(&packed, args->gradients, n_scores + QW_RESIDENT_SPARE_ROWS);
    for (int32_t i = 0; i < setup->n_sets; i++)
        if (setup->sets[i].is_measured)
            QW_PACK(&packed, args->set_scores[i],
                    setup->sets[i].bins.n_rows * args->n_classes * self->max_rounds);
    QW_PACK(&packed, teams->row_nodes, n_teams * args->n_rows);
    QW_PACK(&packed, teams->list_rows, n_listed_rows(args));
    QW_PACK(&packed, teams->list_gradients, n_listed_rows(args));
    QW_PACK(&packed, teams->offers, n_offers);
    QW_PACK(&packed, teams->children, n_offers);
    QW_PACK(&packed, teams->sets, n_offers * args->out.n_set_words);
    QW_PACK(&packed, teams->floors, n_teams);
    QW_PACK(&packed, args->parts,
            (int64_t)qw_cuda_limits_of(self->backend)->n_sms * args->part_words);
    self->draws =
        qw_packed_add(&packed, 1, lay_out_draws(self, self->max_rounds, NULL, &(draws){0}));
    self->products =
        qw_packed_add(&packed, 1, lay_out_products(self, self->max_rounds, NULL, &(products){0}));
    return packed.size_bytes;
}

/* Leaves `block` NULL if the card has not that much to spare, or the user allows less. */
static qw_status allocate(qw_resident *self, const qw_resident_setup *setup, qw_error *err) {
    qw_backend *backend = self->backend;
    qw_resident_args *args = &self->plan.args;
    const size_t pool_bytes = (size_t)n_pool_cells(args) * sizeof(qw_sum);
    if ((double)pool_bytes > setup->max_pool_bytes) return QW_OK;
    const size_t block_bytes = lay_out_block(self, setup);
    const size_t size_bytes = pool_bytes + block_bytes;
    if (size_bytes > CHECKED_BYTES &&
        size_bytes > backend->memory->free_bytes(backend) / SHARE_OF_MEMORY)
        return QW_OK;
    qw_status status = QW_DEVICE_ALLOC(backend, &args->teams.pool, n_pool_cells(args), err);
    if (status == QW_OK) status = qw_backend_alloc(backend, &self->block, block_bytes, 1, err);
    if (status == QW_OK) lay_out_block(self, setup);
    return status == QW_ERROR_MEMORY ? QW_OK : status;
}

/* The pinned memory of rounds that were dropped can be used again only once the stream has been
 * seen empty. Otherwise a run that changes in every round would pin more each time. */
static qw_status open_slots(qw_resident *self, qw_error *err) {
    qw_backend *backend = self->backend;
    QW_CHECK(qw_cuda_drain(qw_cuda_of(backend), err));
    products sizes;
    lay_out_products(self, self->max_rounds, NULL, &sizes);
    const size_t draws_bytes = lay_out_draws(self, self->max_rounds, NULL, &(draws){0});
    for (slot *own = self->slots; own < self->slots + N_SLOTS; own++) {
        QW_CHECK(
            qw_cuda_pinned_alloc(backend, &own->products, sizes.sent_bytes + draws_bytes, 1, err));
        own->draws = (char *)own->products + sizes.sent_bytes;
        QW_CHECK(QW_CU(err, event_create, &own->sent, QW_CU_EVENT_UNTIMED));
    }
    return QW_OK;
}

/* ---- Starting ------------------------------------------------------------------------------- */

static qw_status upload_losses(const qw_resident *self, const qw_resident_setup *setup,
                               qw_error *err) {
    const qw_resident_args *args = &self->plan.args;
    qw_loss_args *losses = NULL;
    QW_CHECK(QW_DUPLICATE(&losses, setup->losses, args->n_classes, err));
    for (int64_t i = 0; i < args->n_classes; i++) {
        losses[i].n_rows = args->n_rows;
        losses[i].scores = args->scores + i * args->n_rows;
        losses[i].out = args->gradients + i * args->n_rows;
    }
    const qw_status status =
        QW_UPLOAD(self->backend, (qw_loss_args *)args->losses, losses, args->n_classes, err);
    qw_free(losses);
    return status;
}

static qw_status copy_set(const qw_resident *self, const qw_resident_set *set, int32_t first_row,
                          qw_error *err) {
    const qw_resident_args *args = &self->plan.args;
    const int64_t n_rows = set->bins.n_rows;
    qw_word_args packing = self->packing;
    packing.bins = set->bins;
    packing.words += first_row;
    packing.stride = args->n_rows;
    packing.finds_crowds = first_row == 0;
    const qw_grid grid = {.n_blocks = qw_divide_up(n_rows, QW_WORD_THREADS),
                          .n_blocks_y = self->plan.n_words,
                          .n_threads = QW_WORD_THREADS};
    QW_CHECK(QW_LAUNCH(self->backend, QW_KERNEL_OF(resident, qw_pack_words), grid, &packing, err));
    for (int64_t i = 0; i < args->n_classes; i++)
        QW_CHECK(QW_DEVICE_COPY(self->backend, args->scores + i * args->n_rows + first_row,
                                set->scores + i * n_rows, n_rows, err));
    return QW_OK;
}

static qw_status fill(qw_resident *self, const qw_resident_setup *setup, qw_error *err) {
    qw_backend *backend = self->backend;
    const qw_resident_plan *plan = &self->plan;
    QW_CHECK(open_slots(self, err));
    QW_CHECK(QW_UPLOAD(backend, self->packing.features, plan->features, self->n_features, err));
    QW_CHECK(QW_UPLOAD(backend, (int32_t *)self->packing.first_features, plan->first_features,
                       plan->n_words + 1, err));
    QW_CHECK(upload_losses(self, setup, err));
    QW_CHECK(QW_DEVICE_ZERO(backend, plan->args.teams.list_rows, n_listed_rows(&plan->args), err));
    QW_CHECK(QW_DEVICE_ZERO(backend, plan->args.teams.floors, plan->args.n_teams, err));
    for (int32_t i = 0; i < setup->n_sets; i++)
        QW_CHECK(copy_set(self, &setup->sets[i], i ? plan->args.set_ends[i - 1] : 0, err));
    return QW_OK;
}

static void destroy(qw_resident *self) {
    if (!self) return;
    *last_launch_us(self) = 0;
    const bool has_entered = qw_cuda_enter(self->backend, NULL) == QW_OK;
    for (slot *own = self->slots; own < self->slots + N_SLOTS; own++) {
        qw_cuda_pinned_free(self->backend, own->products);
        if (own->sent && has_entered) (void)qw_cu.event_destroy(own->sent);
    }
    if (has_entered) qw_cuda_leave(self->backend);
    QW_DEVICE_FREE(self->backend, self->block);
    QW_DEVICE_FREE(self->backend, self->plan.args.teams.pool);
    qw_resident_plan_free(&self->plan);
    qw_free(self);
}

static qw_status create(qw_backend *backend, const qw_resident_setup *setup, qw_resident **out,
                        qw_error *err) {
    qw_status status = QW_OK;
    const qw_cuda_limits *limits = qw_cuda_limits_of(backend);
    qw_resident *self = NULL;
    *out = NULL;
    if (!qw_resident_suits(setup, limits)) return QW_OK;
    QW_CHECK(QW_CALLOC(&self, 1, err));
    self->backend = backend;
    self->n_features = setup->sets[0].bins.n_features;
    self->n_counters = setup->n_counters;
    self->ticket = (int32_t)(qw_cuda_of(backend)->card->n_residents++ % QW_RESIDENT_TICKETS);
    QW_TRY(qw_resident_plan_make(setup, limits, &self->plan, err));
    if (!self->plan.shared_bytes) goto done;
    self->max_rounds = rounds_for(self, QW_MAX(limits->n_sms / self->plan.args.n_teams, 1));
    QW_TRY(allocate(self, setup, err));
    if (!self->block) goto done;
    QW_TRY(qw_cuda_enter(backend, err));
    QW_TRY(qw_cuda_left(backend, fill(self, setup, err)));
    *out = self;
    return QW_OK;
done:
    destroy(self);
    return status;
}

/* ---- Batches -------------------------------------------------------------------------------- */

/* Returns their size. */
static size_t write_draws(qw_resident *self, const slot *own, const qw_resident_draws *given) {
    qw_resident_args *args = &self->plan.args;
    const size_t n_rounds = (size_t)given->n_rounds;
    draws at;
    const size_t size_bytes = lay_out_draws(self, given->n_rounds, own->draws, &at);
    if (at.bags) memcpy(at.bags, given->bags, n_rounds * sizeof *at.bags);
    if (at.offered)
        memcpy(at.offered, given->offered,
               n_rounds * (size_t)args->n_classes * (size_t)args->n_offered * sizeof *at.offered);
    lay_out_draws(self, given->n_rounds, self->draws, &at);
    args->bags = at.bags;
    args->offered = at.offered;
    return size_bytes;
}

static qw_status queue(qw_resident *self, const qw_resident_draws *given, qw_resident_scores *out,
                       qw_error *err) {
    qw_backend *backend = self->backend;
    qw_resident_args *args = &self->plan.args;
    slot *own = &self->slots[self->n_sent % N_SLOTS];
    products at;
    const size_t size_bytes = lay_out_products(self, given->n_rounds, self->products, &at);
    own->n_rounds = args->n_rounds = given->n_rounds;
    args->out = at.trees;
    args->leads = at.leads;
    args->exponents = at.exponents;
    args->barriers = at.barriers;
    out->counters = at.counters;
    for (int32_t i = 0; i < QW_RESIDENT_SETS; i++) out->of_set[i] = args->set_scores[i];
    const qw_move_args start = {self->draws, own->draws, self->products,
                                write_draws(self, own, given), size_bytes};
    QW_CHECK(qw_cuda_move(backend, &start, err));
    const qw_grid grid = {.n_blocks = (int64_t)self->plan.args.n_teams * args->n_team_blocks,
                          .n_threads = QW_RESIDENT_THREADS,
                          .shared_bytes = self->plan.shared_bytes,
                          .is_cooperative = true};
    return QW_LAUNCH(backend, QW_KERNEL_OF(resident, qw_run_rounds), grid, args, err);
}

static qw_status send(qw_resident *self, qw_error *err) {
    qw_cu_stream *stream = qw_cuda_stream(self->backend);
    const slot *own = &self->slots[self->n_sent++ % N_SLOTS];
    products sizes;
    lay_out_products(self, own->n_rounds, NULL, &sizes);
    const qw_move_args end = {own->products, self->products, NULL, sizes.sent_bytes, 0};
    QW_CHECK(qw_cuda_move(self->backend, &end, err));
    QW_CHECK(qw_cuda_enter(self->backend, err));
    return qw_cuda_left(self->backend, QW_CU(err, event_record, own->sent, stream));
}

static qw_status receive(qw_resident *self, qw_resident_results *out, qw_error *err) {
    const slot *own = &self->slots[self->n_received++ % N_SLOTS];
    products at;
    lay_out_products(self, own->n_rounds, own->products, &at);
    *out = (qw_resident_results){at.trees, at.counters};
    QW_CHECK(qw_cuda_enter(self->backend, err));
    return qw_cuda_left(self->backend, QW_CU(err, event_wait, own->sent));
}

const qw_resident_ops qw_cuda_resident_ops = {.create = create,
                                              .destroy = destroy,
                                              .batch_rounds = batch_rounds,
                                              .queue = queue,
                                              .send = send,
                                              .receive = receive};

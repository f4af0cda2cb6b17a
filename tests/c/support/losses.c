#include "losses.h"

#include "base/memory.h"
#include "check.h"
#include "emulated.h"
#include "math/random.h"
#include "metric/metric.h"
#include "objective/objective.h"

/* The rows are cut into pieces that are dealt to the ranks in turn, so that no rank's rows are
 * consecutive. Rank 1 of 4 gets none. */
enum { N_PIECES = 7, MAX_BLOCKS = 16 };

loss_rows loss_rows_random(int64_t count, int32_t n_grades) {
    loss_rows rows = {
        .count = count, .labels = KEPT(float, count), .scores = KEPT(double, count *MAX_CLASSES)};
    for (int64_t i = 0; i < count; i++)
        rows.labels[i] = (float)qw_random_below(1, (uint64_t)i, n_grades);
    for (int64_t i = 0; i < count * MAX_CLASSES; i++)
        rows.scores[i] = sqrt(-2 * log(1.0 - qw_random_uniform(2, (uint64_t)i))) *
                         cos(2 * M_PI * qw_random_uniform(3, (uint64_t)i));
    return rows;
}

void loss_rows_weigh(loss_rows *rows) {
    rows->weights = KEPT(float, rows->count);
    for (int64_t i = 0; i < rows->count; i++)
        rows->weights[i] = 0.1F + 3 * qw_random_uniform(4, (uint64_t)i);
}

void loss_rows_group(loss_rows *rows, const int32_t *sizes, int32_t n_queries) {
    rows->n_queries = n_queries;
    rows->query_starts = KEPT(int32_t, n_queries + 1);
    for (int32_t i = 0; i < n_queries; i++)
        rows->query_starts[i + 1] = rows->query_starts[i] + sizes[i];
    CHECK_INT(rows->query_starts[n_queries], rows->count);
}

typedef struct rank_state {
    qw_share share;
    int64_t *global_rows;
    const double *scores;
    qw_gradient *gradients;
    qw_renewal renewal;
    void *blocks[MAX_BLOCKS];
    int32_t n_blocks;
    loss_results results;
} rank_state;

typedef struct loss_job {
    const qw_params *params;
    const loss_rows *rows;
    rank_state ranks[MAX_SITE_RANKS];
} loss_job;

static void *upload(rank_state *rank, const void *host, int64_t count, size_t size_bytes) {
    void **block = &rank->blocks[rank->n_blocks++];
    CHECK_OK(
        qw_backend_duplicate(rank->share.backend, block, host, (size_t)count, size_bytes, ERR));
    return *block;
}

/* The rank's part of `n_columns` columns of all rows. */
static void *upload_own(rank_state *rank, const void *all, int64_t n_columns, size_t size_bytes) {
    if (!all) return NULL;
    const int64_t n_rows = rank->share.n_rows;
    char *own = site_keep((size_t)(n_rows * n_columns), size_bytes);
    for (int64_t i = 0; i < n_rows * n_columns; i++) {
        const int64_t at = i / n_rows * rank->share.n_global_rows + rank->global_rows[i % n_rows];
        memcpy(own + i * size_bytes, (const char *)all + at * size_bytes, size_bytes);
    }
    return upload(rank, own, n_rows * n_columns, size_bytes);
}

static int32_t owner_of(int64_t piece, int32_t n_ranks) {
    static const int32_t of_four[] = {3, 0, 2};
    return n_ranks == MAX_SITE_RANKS ? of_four[piece % 3] : (int32_t)(piece % n_ranks);
}

static void deal_rows(rank_state *rank, const loss_rows *rows, int32_t self, int32_t n_ranks) {
    qw_share *share = &rank->share;
    const int64_t n_units = rows->query_starts ? rows->n_queries : rows->count;
    int32_t *starts = KEPT(int32_t, rows->n_queries + 1);
    qw_run_start row_runs[N_PIECES] = {{0}};
    qw_run_start query_runs[N_PIECES] = {{0}};
    int32_t n_runs = 0;
    rank->global_rows = KEPT(int64_t, rows->count);
    for (int64_t piece = 0; piece < N_PIECES; piece++) {
        if (owner_of(piece, n_ranks) != self) continue;
        const int64_t first = n_units * piece / N_PIECES;
        int64_t row = rows->query_starts ? rows->query_starts[first] : first;
        row_runs[n_runs] = (qw_run_start){share->n_rows, row};
        query_runs[n_runs++] = (qw_run_start){share->n_queries, first};
        for (int64_t unit = first; unit < n_units * (piece + 1) / N_PIECES; unit++) {
            while (row < (rows->query_starts ? rows->query_starts[unit + 1] : unit + 1))
                rank->global_rows[share->n_rows++] = row++;
            if (rows->query_starts) starts[++share->n_queries] = (int32_t)share->n_rows;
        }
    }
    n_runs = QW_MAX(n_runs, 1);
    share->global_rows = (qw_run_map){upload(rank, row_runs, n_runs, sizeof *row_runs), n_runs};
    share->global_queries =
        (qw_run_map){upload(rank, query_runs, n_runs, sizeof *query_runs), n_runs};
    if (rows->query_starts)
        share->query_starts = upload(rank, starts, share->n_queries + 1, sizeof *starts);
}

static void set_up_rank(loss_job *job, const qw_member *member, int32_t n_ranks) {
    const loss_rows *rows = job->rows;
    rank_state *rank = &job->ranks[member->index];
    qw_share *share = &rank->share;
    *share = (qw_share){.backend = member->backend,
                        .ranks = member->ranks,
                        .n_global_rows = rows->count,
                        .n_global_queries = rows->n_queries,
                        .n_positions = rows->n_positions};
    deal_rows(rank, rows, member->index, n_ranks);
    share->labels = upload_own(rank, rows->labels, 1, sizeof(float));
    share->weights = upload_own(rank, rows->weights, 1, sizeof(float));
    share->positions = upload_own(rank, rows->positions, 1, sizeof(int32_t));
    rank->scores = upload_own(rank, rows->scores, job->params->num_class, sizeof(double));
    const int64_t n_scores = share->n_rows * job->params->num_class;
    rank->results.gradients = KEPT(qw_gradient, n_scores);
    rank->gradients = upload(rank, rank->results.gradients, n_scores, sizeof(qw_gradient));

    int32_t identity[MAX_LEAVES];
    for (int32_t i = 0; i < MAX_LEAVES; i++) {
        identity[i] = i;
        rank->results.leaves[i] = NOT_RENEWED;
    }
    rank->renewal =
        (qw_renewal){.row_leaves = {{upload_own(rank, rows->leaves, 1, sizeof(uint16_t)), false},
                                    upload(rank, identity, MAX_LEAVES, sizeof *identity)},
                     .n_leaves = rows->n_leaves,
                     .scores = rank->scores};
}

static qw_status use_objective(const loss_job *job, rank_state *rank, qw_objective *objective,
                               qw_error *err) {
    const loss_rows *rows = job->rows;
    loss_results *out = &rank->results;
    QW_CHECK(qw_objective_initial_scores(objective, out->initial_scores, err));
    out->has_constant_hessian = qw_objective_has_constant_hessian(objective);
    for (int32_t j = 0; j < job->params->num_class; j++)
        out->trains_class[j] = qw_objective_trains_class(objective, j);
    if (job->params->objective == QW_OBJECTIVE_CUSTOM) return QW_OK;
    for (int32_t i = 0; i < QW_MAX(rows->n_rounds, 1); i++)
        QW_CHECK(qw_objective_gradients(objective, rank->scores, rows->rounds ? rows->rounds[i] : 0,
                                        rank->gradients, err));
    if (rows->leaves) QW_CHECK(qw_objective_renew(objective, &rank->renewal, out->leaves, err));
    QW_CHECK(qw_objective_get_state(objective, out->offsets, err));
    return QW_DOWNLOAD(rank->share.backend, out->gradients, rank->gradients,
                       rank->share.n_rows * job->params->num_class, err);
}

static qw_status run_rank(void *context, const qw_member *member, qw_error *err) {
    qw_status status = QW_OK;
    loss_job *job = context;
    rank_state *rank = &job->ranks[member->index];
    qw_objective *objective = NULL;
    qw_metrics *metrics = NULL;
    QW_TRY(qw_objective_create(&rank->share, job->params, &objective, err));
    QW_TRY(qw_metrics_create(&rank->share, job->params, &metrics, err));
    QW_TRY(use_objective(job, rank, objective, err));
    QW_TRY(qw_metrics_evaluate(metrics, rank->scores, rank->results.metrics, err));
done:
    qw_metrics_free(metrics);
    qw_objective_free(objective);
    return status;
}

static bool agree(const loss_results *a, const loss_results *b) {
    const size_t size_bytes = offsetof(loss_results, has_constant_hessian) + sizeof(bool);
    return memcmp((const char *)a, (const char *)b, size_bytes) == 0;
}

qw_status loss_run(site where, const loss_rows *rows, const char *params, loss_results *out) {
    qw_team *team = site_team(where);
    qw_params *parsed = NULL;
    CHECK_OK(qw_params_parse(params, &parsed, ERR));
    CHECK(qw_metrics_count(parsed) <= MAX_VALUES);
    const int64_t n_classes = parsed->num_class;
    loss_job *job = KEPT(loss_job, 1);
    job->params = parsed;
    job->rows = rows;
    const site_members *members = site_members_of(where);
    const int32_t n_ranks = members->count;
    for (int32_t i = 0; i < n_ranks; i++) set_up_rank(job, members->items[i], n_ranks);
    if (rows->failing_call) emulated_set("fail_call", rows->failing_call);
    const qw_status status = qw_team_run(team, run_rank, job, ERR);
    if (rows->failing_call) emulated_set("fail_call", 0);
    qw_params_free(parsed);

    *out = job->ranks[0].results;
    out->gradients = KEPT(qw_gradient, rows->count * n_classes);
    for (const rank_state *rank = job->ranks; rank < job->ranks + n_ranks; rank++) {
        const int64_t n_rows = rank->share.n_rows;
        for (int32_t i = 0; i < rank->n_blocks; i++)
            QW_DEVICE_FREE(rank->share.backend, rank->blocks[i]);
        for (int64_t i = 0; i < n_rows * n_classes; i++)
            out->gradients[i / n_rows * rows->count + rank->global_rows[i % n_rows]] =
                rank->results.gradients[i];
        if (status == QW_OK) CHECK_THAT(agree(out, &rank->results), "%s: ranks differ", params);
    }
    out->n_gradients = rows->count * n_classes;
    return status;
}

loss_results loss_everywhere(const loss_rows *rows, const char *params) {
    loss_results first;
    CHECK_OK(loss_run(SITE_PLAIN, rows, params, &first));
    for (site where = SITE_PLAIN + 1; where < N_SITES; where++) {
        if (!site_team(where)) continue;
        loss_results other;
        CHECK_OK(loss_run(where, rows, params, &other));
        CHECK_THAT(agree(&first, &other), "%s: results differ on %s", params, site_name(where));
        CHECK_THAT(!memcmp((char *)first.gradients, (char *)other.gradients,
                           (size_t)first.n_gradients * sizeof(qw_gradient)),
                   "%s: gradients differ on %s", params, site_name(where));
    }
    return first;
}

void loss_fails_everywhere(const loss_rows *rows, const char *params, const char *fragment) {
    loss_results results;
    for (site where = 0; where < N_SITES; where++)
        if (site_team(where))
            CHECK_FAILS(loss_run(where, rows, params, &results), QW_ERROR_ARGUMENT, fragment);
}

/* Ranks in threads and processes, on CPUs and GPUs, over every route. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "backend/choose.h"
#include "backend/cuda/peer.h"
#include "base/log.h"
#include "base/memory.h"
#include "check.h"
#include "cluster/group.h"
#include "cluster/team.h"
#include "emulated.h"
#include "processes.h"

enum { CPU = QW_CPU, MAX_MEMBERS = 4, MAX_RANKS = 8 };

/* Each process's devices. */
typedef struct layout {
    int32_t n_members[MAX_PROCESSES];
    int32_t gpus[MAX_PROCESSES][MAX_MEMBERS];
} layout;

typedef qw_status script_fn(qw_team *team, qw_error *err);

typedef struct trial {
    layout where;
    script_fn *script;
} trial;

static struct {
    pthread_mutex_t lock;
    pthread_t caller;
    bool was_on_other_thread;
    char text[8192];
} heard = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void hear(void *context, qw_log_level level, const char *message) {
    (void)context, (void)level;
    pthread_mutex_lock(&heard.lock);
    if (!pthread_equal(pthread_self(), heard.caller)) heard.was_on_other_thread = true;
    strncat(heard.text, message, sizeof heard.text - strlen(heard.text) - 1);
    strncat(heard.text, "\n", sizeof heard.text - strlen(heard.text) - 1);
    pthread_mutex_unlock(&heard.lock);
}

#define CHECK_HEARD(fragment) CHECK_THAT(strstr(heard.text, fragment), "the log: %s", heard.text)

static qw_status play(process *self) {
    const trial *plan = self->context;
    const qw_team_options options = {plan->where.gpus[self->rank],
                                     plan->where.n_members[self->rank],
                                     .num_threads = 1,
                                     .verbosity = 1,
                                     .time_out = 1,
                                     .cluster = self->cluster};
    qw_team *team = NULL;
    QW_CHECK(qw_team_create(&options, &team, &self->err));
    const qw_status status = plan->script(team, &self->err);
    qw_team_free(team);
    return status;
}

static void run(layout where, script_fn *script) {
    const trial plan = {where, script};
    int32_t size = 0;
    while (size < MAX_PROCESSES && where.n_members[size] > 0) size++;
    heard.caller = pthread_self();
    heard.text[0] = '\0';
    heard.was_on_other_thread = false;
    qw_set_log_callback(hear, NULL);
    process alone = {.size = 1, .context = &plan};
    if (size == 1)
        CHECK_THAT(play(&alone) == QW_OK, "%s", alone.err.message);
    else
        processes_succeed(size, play, &plan);
    qw_set_log_callback(NULL, NULL);
}

/* ---- Jobs ----------------------------------------------------------------------------------- */

static int64_t value_of(int32_t rank, size_t i) {
    return (int64_t)((i + 1) * 0x9E3779B97F4A7C15U * (uint64_t)(rank + 1));
}

typedef enum exchange { SUM, SCATTER, BROADCAST, N_EXCHANGES } exchange;

static qw_status check_device(const qw_member *member, exchange kind, size_t block, qw_error *err) {
    qw_status status = QW_OK;
    const int32_t self = qw_ranks_self(member->ranks);
    const int32_t size = qw_ranks_size(member->ranks);
    const size_t count = kind == SCATTER ? block * (size_t)size : block;
    const int32_t root = (int32_t)(block % (size_t)size);
    int64_t *host = NULL;
    int64_t *values = NULL;
    QW_TRY(QW_MALLOC(&host, count, err));
    for (size_t i = 0; i < count; i++) host[i] = value_of(self, i);
    QW_TRY(QW_DEVICE_DUPLICATE(member->backend, &values, host, count, err));
    if (kind == SUM) QW_TRY(qw_ranks_sum(member->ranks, values, count, err));
    if (kind == SCATTER) QW_TRY(qw_ranks_sum_scatter(member->ranks, values, block, err));
    if (kind == BROADCAST)
        QW_TRY(qw_ranks_broadcast(member->ranks, root, values, count * sizeof *values, err));
    QW_TRY(QW_DOWNLOAD(member->backend, host, values, count, err));
    const size_t first = kind == SCATTER ? block * (size_t)self : 0;
    for (size_t i = first; i < first + block; i++)
        if (host[i] != value_of(kind == BROADCAST ? root : size * (size + 1) / 2 - 1, i))
            status = QW_FAIL(err, QW_ERROR_FORMAT, "exchange %d of %zu is wrong", kind, block);
done:
    QW_DEVICE_FREE(member->backend, values);
    qw_free(host);
    return status;
}

static qw_status exchange_everything(void *context, const qw_member *member, qw_error *err) {
    (void)context;
    static const size_t counts[] = {0, 1, 2, 3, 1000, 9001};
    const int32_t self = qw_ranks_self(member->ranks);
    const int32_t size = qw_ranks_size(member->ranks);
    int32_t all[MAX_RANKS];
    int64_t sums[2] = {1, self};
    int64_t least = 10 - self;
    QW_CHECK(qw_ranks_gather_host(member->ranks, &self, sizeof self, all, err));
    QW_CHECK(qw_ranks_sum_host(member->ranks, sums, 2, err));
    QW_CHECK(qw_ranks_least_host(member->ranks, &least, err));
    QW_CHECK(qw_ranks_agree(member->ranks, "texts", "the same", err));
    for (int32_t rank = 0; rank < size; rank++) EXPECT(err, all[rank] == rank);
    EXPECT(err, sums[0] == size && sums[1] == size * (size - 1) / 2 && least == 11 - size);
    for (size_t i = 0; i < QW_COUNT_OF(counts); i++)
        for (int kind = 0; kind < N_EXCHANGES; kind++)
            QW_CHECK(check_device(member, (exchange)kind, counts[i], err));
    return QW_OK;
}

static qw_status fail_on_one(void *context, const qw_member *member, qw_error *err) {
    QW_CHECK(check_device(member, SUM, 10, err));
    if (qw_ranks_self(member->ranks) == *(const int32_t *)context)
        return QW_FAIL(err, QW_ERROR_MEMORY, "out of cheese");
    return check_device(member, SUM, 10, err);
}

static qw_status note_ranks(void *context, const qw_member *member, qw_error *err) {
    (void)err;
    if (member->index == 0) *(const qw_ranks **)context = member->ranks;
    return QW_OK;
}

static qw_status exchange_and_fail(qw_team *team, qw_error *err) {
    QW_CHECK(qw_team_run(team, exchange_everything, NULL, err));
    const qw_ranks *ranks = NULL;
    QW_CHECK(qw_team_run(team, note_ranks, (void *)&ranks, err));
    for (int32_t culprit = 0; culprit < qw_ranks_size(ranks); culprit++) {
        const int32_t index = culprit - qw_ranks_self(ranks);
        const bool is_ours = index >= 0 && index < (ranks ? ranks->group->n_members : 1);
        const qw_status status = qw_team_run(team, fail_on_one, &culprit, err);
        if (status != (is_ours ? QW_ERROR_MEMORY : QW_ERROR_CLUSTER) ||
            !strstr(err->message, "out of cheese"))
            return QW_FAIL(err, QW_ERROR_FORMAT, "status %d: %s", status, err->message);
    }
    return qw_team_run(team, exchange_everything, NULL, err);
}

/* ---- On the CPU ----------------------------------------------------------------------------- */

static qw_status note_thread(void *context, const qw_member *member, qw_error *err) {
    EXPECT(err, member->ranks == NULL);
    *(pthread_t *)context = pthread_self();
    return QW_OK;
}

static qw_status stay_inline(qw_team *team, qw_error *err) {
    pthread_t thread;
    QW_CHECK(qw_team_run(team, note_thread, &thread, err));
    EXPECT(err, pthread_equal(thread, pthread_self()));
    EXPECT(err, strcmp(qw_team_name(team), "cpu, 1 thread") == 0);
    return exchange_and_fail(team, err);
}

TEST(one_rank_runs_inline) {
    run((layout){{1}, {{CPU}}}, stay_inline);
}

TEST(threads_and_processes_exchange_and_recover) {
    run((layout){{3}, {{CPU, CPU, CPU}}}, exchange_and_fail);
    run((layout){{1, 1}, {{CPU}, {CPU}}}, exchange_and_fail);
    run((layout){{2, 1, 3}, {{CPU, CPU}, {CPU}, {CPU, CPU, CPU}}}, exchange_and_fail);
}

static qw_status talk(void *context, const qw_member *member, qw_error *err) {
    (void)context;
    qw_log(0, QW_LOG_WARNING, "all say this");
    QW_CHECK(qw_ranks_agree(member->ranks, "texts", "", err));
    if (member->index == 2) qw_log(0, QW_LOG_WARNING, "one says this");
    return QW_OK;
}

static qw_status let_talk(qw_team *team, qw_error *err) {
    return qw_team_run(team, talk, NULL, err);
}

TEST(messages_come_once_on_the_calling_thread) {
    run((layout){{3}, {{CPU, CPU, CPU}}}, let_talk);
    CHECK_TEXT(heard.text, "all say this\none says this\n");
    CHECK(!heard.was_on_other_thread);
}

static bool refuse(void *context, const char *stage, int64_t done, int64_t total) {
    (void)context, (void)stage, (void)done, (void)total;
    return false;
}

/* Member 0 is done at once, so it is its wait that must hear the user. */
static qw_status work_until_stopped(void *context, const qw_member *member, qw_error *err) {
    const double until_s = qw_seconds() + 30;
    qw_status status = QW_OK;
    while (member->index > 0 && status == QW_OK && qw_seconds() < until_s)
        status = qw_progress("work", 0, 0, err);
    *(atomic_int *)context += status == QW_ERROR_CANCELLED;
    return status;
}

static qw_status cancel(qw_team *team, qw_error *err) {
    atomic_int n_stopped = 0;
    qw_set_progress_callback(refuse, NULL);
    const qw_status status = qw_team_run(team, work_until_stopped, &n_stopped, err);
    qw_set_progress_callback(NULL, NULL);
    EXPECT(err, status == QW_ERROR_CANCELLED && n_stopped == 2);
    return qw_team_run(team, exchange_everything, NULL, err);
}

TEST(cancelling_stops_every_member) {
    run((layout){{3}, {{CPU, CPU, CPU}}}, cancel);
}

static qw_status differ(void *context, const qw_member *member, qw_error *err) {
    int64_t values[2] = {0};
    const bool skips = *(const bool *)context;
    if (skips && member->index == 1) return QW_OK;
    return qw_ranks_sum_host(member->ranks, values, skips ? 1 : (size_t)member->index + 1, err);
}

static qw_status fall_out_of_step(qw_team *team, qw_error *err) {
    for (int i = 0; i < 2; i++) {
        bool skips = i == 0;
        EXPECT(err, qw_team_run(team, differ, &skips, err) == QW_ERROR_CLUSTER);
        EXPECT(err, strstr(err->message, "out of step"));
    }
    return QW_OK;
}

TEST(members_out_of_step_fail_instead_of_hanging) {
    run((layout){{2}, {{CPU, CPU}}}, fall_out_of_step);
}

/* ---- On GPUs -------------------------------------------------------------------------------- */

__attribute__((constructor)) static void ask_for_gpus(void) {
    (void)setenv("EMULATED_GPUS", "4", 1);
}

static void set_variable(const char *name, const char *value) {
    CHECK((value ? setenv(name, value, 1) : unsetenv(name)) == 0);
}

static void use_emulator(const char *nccl, const char *fault, const char *time_out_s) {
    check_needs_emulator();
    emulated_set("peers", 1);
    for (int32_t gpu = 0; gpu < QW_MAX_GPUS; gpu++) qw_cuda_doubt_links(gpu);
    set_variable("QUICKWOOD_PEER", NULL);
    set_variable("QUICKWOOD_NCCL", nccl);
    set_variable("EMULATED_NCCL_FAULT", fault);
    set_variable("QUICKWOOD_TIME_OUT_S", time_out_s);
}

#define NO_NCCL "0"
#define NCCL "libemulated_nccl.so"

TEST(a_card_listed_twice_uses_copies) {
    check_needs_gpu();
    run((layout){{3}, {{0, 0, 0}}}, exchange_and_fail);
    CHECK_HEARD("a card is listed twice");
    CHECK_HEARD("Sums among the 3 ranks go through device-to-device copies\n");
}

TEST(cards_without_nccl_use_copies) {
    use_emulator(NO_NCCL, NULL, NULL);
    run((layout){{4}, {{0, 1, 2, 3}}}, exchange_and_fail);
    CHECK_HEARD("through device-to-device copies\n");
    run((layout){{3}, {{2, 1, 1}}}, exchange_and_fail);
    emulated_set("peers", 0);
    run((layout){{2}, {{3, 0}}}, exchange_and_fail);
    set_variable("QUICKWOOD_PEER", "0");
    run((layout){{2}, {{0, 1}}}, exchange_and_fail);
    CHECK_HEARD("through host memory");
}

TEST(processes_mix_several_cards_one_card_and_the_cpu) {
    use_emulator(NCCL, "id", NULL);
    run((layout){{2, 1, 1}, {{0, 1}, {2}, {CPU}}}, exchange_and_fail);
    CHECK(!strstr(heard.text, "cannot start")); /* an id that nobody takes up leaves a port open */
    CHECK_HEARD("NCCL is not used: rank 3 is on the CPU");
    CHECK_HEARD("through device-to-device copies and the network");
}

TEST(nccl_serves_threads_and_processes) {
    use_emulator(NCCL, NULL, NULL);
    run((layout){{3}, {{0, 1, 2}}}, exchange_and_fail);
    CHECK_HEARD("Sums among the 3 ranks go through NCCL");
    run((layout){{2, 1, 1}, {{0, 1}, {2}, {3}}}, exchange_and_fail);
    CHECK_HEARD("Sums among the 4 ranks go through NCCL");
    CHECK(!strstr(heard.text, "slower route"));
}

static qw_status exchange_once(qw_team *team, qw_error *err) {
    return qw_team_run(team, exchange_everything, NULL, err);
}

/* As in most evaluations, nothing is exchanged in host memory. */
static qw_status sum_with_one_late(void *context, const qw_member *member, qw_error *err) {
    (void)context;
    if (qw_ranks_self(member->ranks) == 1)
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    return check_device(member, SUM, 10, err);
}

static qw_status wait_unequally(qw_team *team, qw_error *err) {
    QW_CHECK(exchange_once(team, err));
    for (int i = 0; i < 2; i++) QW_CHECK(qw_team_run(team, sum_with_one_late, NULL, err));
    return exchange_once(team, err);
}

TEST(a_rank_that_is_late_for_nccl_stays_in_step) {
    use_emulator(NCCL, NULL, "20");
    run((layout){{1, 1}, {{0}, {1}}}, wait_unequally);
    CHECK_HEARD("through NCCL");
}

/* The last rank's call differs from a sum of 12 values in the way that `*context` numbers. */
static qw_status call_otherwise(void *context, const qw_member *member, qw_error *err) {
    const int way = *(const int *)context;
    if (qw_ranks_self(member->ranks) < 2) return check_device(member, SUM, 12, err);
    if (way == 0) return check_device(member, SUM, 11, err);
    if (way == 1) return check_device(member, SCATTER, 4, err);
    return qw_ranks_sum_host(member->ranks, &(int64_t){0}, 1, err);
}

static qw_status call_out_of_step(qw_team *team, qw_error *err) {
    for (int way = 0; way < 3; way++) {
        QW_CHECK(exchange_once(team, err));
        EXPECT(err, qw_team_run(team, call_otherwise, &way, err) == QW_ERROR_CLUSTER);
        if (!strstr(err->message, "out of step")) return QW_ERROR_FORMAT;
    }
    return exchange_once(team, err);
}

TEST(processes_out_of_step_do_not_enter_nccl) {
    use_emulator(NCCL, NULL, "20");
    run((layout){{2, 1}, {{0, 1}, {2}}}, call_out_of_step);
    CHECK_HEARD("through NCCL");
}

TEST(nccl_that_does_not_work_is_passed_over) {
    static const char *const faults[][2] = {{"id", "cannot start"},
                                            {"init", "invalid usage"},
                                            {"garble", "wrong sum"},
                                            {"stall", "has stalled"}};
    for (size_t i = 0; i < QW_COUNT_OF(faults); i++) {
        use_emulator(NCCL, faults[i][0], "2");
        run((layout){{2}, {{0, 1}}}, exchange_once);
        CHECK_HEARD(faults[i][1]);
        CHECK_HEARD("through device-to-device copies");
        CHECK(!strstr(heard.text, "share a card"));
        if (i < 2) CHECK_HEARD("the stand-in was told to fail");
    }
    use_emulator(NCCL, "init", NULL);
    run((layout){{1, 1}, {{0}, {1}}}, exchange_once);
    CHECK_HEARD("(the stand-in was told to fail). Perhaps two processes share a card");
    CHECK_HEARD("through the network");
}

TEST(a_link_that_stalls_from_the_start_is_passed_over) {
    use_emulator(NO_NCCL, NULL, "1");
    emulated_set("peers", 2);
    run((layout){{3}, {{0, 1, 2}}}, exchange_once);
    CHECK_HEARD("stalls, so sums go through host memory");
}

TEST(a_link_that_garbles_is_passed_over_in_every_run) {
    use_emulator(NO_NCCL, NULL, NULL);
    emulated_set("peers", 3);
    for (int i = 0; i < 2; i++) {
        run((layout){{3}, {{0, 1, 2}}}, exchange_once);
        CHECK_HEARD("garbles data, so sums go through host memory");
    }
}

static qw_status stall_midway(qw_team *team, qw_error *err) {
    QW_CHECK(exchange_once(team, err));
    emulated_set("peers", 2);
    set_variable("EMULATED_NCCL_FAULT", "stall");
    EXPECT(err, exchange_once(team, err) != QW_OK);
    return strstr(err->message, "has stalled") ? QW_OK : QW_ERROR_FORMAT;
}

TEST(a_link_that_stalls_midway_is_an_error_and_the_next_run_works) {
    static const char *const routes[] = {NO_NCCL, NCCL};
    for (size_t i = 0; i < QW_COUNT_OF(routes); i++) {
        use_emulator(routes[i], NULL, "2");
        run((layout){{2}, {{0, 1}}}, stall_midway);
        use_emulator(routes[i], NULL, NULL);
        run((layout){{2}, {{0, 1}}}, exchange_once);
    }
}

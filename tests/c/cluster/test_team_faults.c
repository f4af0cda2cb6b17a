/* Fails each host allocation, and each driver call, of a team's life. Every process must hear of
 * it, the next try must work, and nothing may leak. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "check.h"
#include "cluster/cluster.h"
#include "cluster/team.h"
#include "emulated.h"
#include "faults.h"
#include "processes.h"

enum { COUNT = 9000 }; /* enough for a sum in two steps */

static qw_status exchange(void *context, const qw_member *member, qw_error *err) {
    (void)context;
    qw_status status = QW_OK;
    int64_t *values = NULL;
    int64_t one = 1;
    QW_TRY(qw_ranks_agree(member->ranks, "texts", "the same", err));
    QW_TRY(qw_ranks_least_host(member->ranks, &one, err));
    QW_TRY(QW_DEVICE_ALLOC(member->backend, &values, COUNT, err));
    QW_TRY(QW_DEVICE_ZERO(member->backend, values, COUNT, err));
    QW_TRY(QW_UPLOAD(member->backend, values, &one, 1, err));
    QW_TRY(qw_ranks_sum(member->ranks, values, COUNT, err));
    QW_TRY(qw_ranks_broadcast(member->ranks, 1, values, sizeof *values, err));
    QW_TRY(QW_DOWNLOAD(member->backend, &one, values, 1, err));
    if (one != qw_ranks_size(member->ranks)) status = QW_FAIL(err, QW_ERROR_FORMAT, "wrong sum");
done:
    QW_DEVICE_FREE(member->backend, values);
    return status;
}

static qw_status live(qw_cluster *cluster, const int32_t *gpus, qw_error *err) {
    const qw_team_options options = {gpus, 2, 1, .time_out = 1, .cluster = cluster};
    qw_team *team = NULL;
    QW_CHECK(qw_team_create(&options, &team, err));
    const qw_status status = qw_team_run(team, exchange, NULL, err);
    qw_team_free(team);
    return status;
}

static qw_status fail_each_allocation(process *self) {
    static const int32_t cpus[] = {QW_CPU, QW_CPU};
    int64_t n_failures = 0;
    for (int64_t n = 1, left = 0; left == 0; n++) {
        if (self->rank == 0) faults_arm(n);
        const qw_status status = live(self->cluster, cpus, &self->err);
        if (self->rank == 0) left = faults_arm(0);
        if (status != QW_OK && !strstr(self->err.message, "Out of host memory")) return status;
        n_failures += status != QW_OK;
        /* These allocate nothing, so that only a team's allocations are counted. */
        QW_CHECK(qw_cluster_broadcast(self->cluster, 0, &left, sizeof left, &self->err));
        QW_CHECK(qw_cluster_settle(self->cluster, QW_OK, &self->err));
    }
    EXPECT(&self->err, n_failures > 20);
    return live(self->cluster, cpus, &self->err);
}

TEST(every_allocation_of_two_processes_may_fail) {
    const int64_t n_live = faults_live_blocks();
    processes_succeed(2, fail_each_allocation, NULL);
    CHECK_INT(faults_live_blocks(), n_live);
}

TEST(every_allocation_before_connecting_may_fail) {
    const int64_t n_live = faults_live_blocks();
    for (int64_t n = 1;; n++) {
        qw_cluster *cluster = NULL;
        faults_arm(n);
        const qw_status status = qw_cluster_join("machines=rank=0,127.0.0.1:1", "", &cluster, ERR);
        const bool has_failed = faults_arm(0) == 0;
        qw_cluster_free(cluster);
        CHECK_INT(status, has_failed ? QW_ERROR_MEMORY : QW_OK);
        CHECK_INT(faults_live_blocks(), n_live);
        if (!has_failed) return;
    }
}

TEST(every_driver_call_may_fail) {
    static const char *const routes[] = {"0", "libemulated_nccl.so"};
    static const int32_t gpus[] = {0, 1};
    check_needs_emulator();
    CHECK(setenv("QUICKWOOD_TIME_OUT_S", "1", 1) == 0);
    for (size_t route = 0; route < QW_COUNT_OF(routes); route++) {
        CHECK(setenv("QUICKWOOD_NCCL", routes[route], 1) == 0);
        CHECK_OK(live(NULL, gpus, ERR));
        const int64_t used_bytes = emulated_get("used_bytes", -1);
        int64_t n = 0;
        do {
            emulated_set("fail_call", ++n);
            const qw_status status = live(NULL, gpus, ERR);
            CHECK_THAT(status != QW_ERROR_FORMAT, "call %d: %s", (int)n, check_error.message);
            CHECK_INT(emulated_get("used_bytes", -1), used_bytes);
        } while (emulated_get("fail_call", -1) == 0);
        emulated_set("fail_call", 0);
        CHECK(n > 20);
        CHECK_OK(live(NULL, gpus, ERR));
    }
}

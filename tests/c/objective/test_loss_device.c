/* What objectives and metrics ask of a GPU: no copies that grow with the rows, and nothing left
 * behind when a driver call fails. */
#include "base/memory.h"
#include "check.h"
#include "emulated.h"
#include "losses.h"

static const char *const cases[] = {
    "objective=mape reg_sqrt=true metric=auc,r2", "objective=lambdarank metric=map,ndcg",
    "objective=poisson",
    "objective=multiclass num_class=2 metric=auc_mu,multi_error auc_mu_weights=0,1,2,0"};

static loss_rows rows_with_every_field(int32_t count) {
    loss_rows rows = loss_rows_random(count, 2);
    loss_rows_weigh(&rows);
    loss_rows_group(&rows, (int32_t[]){count / 2, count / 2}, 2);
    rows.positions = KEPT(int32_t, count);
    rows.n_positions = 1;
    rows.leaves = KEPT(uint16_t, count);
    rows.n_leaves = 1;
    return rows;
}

/* Apart from the gradients, which only the test fetches. */
static int64_t count_downloaded(int32_t n_rows, const char *params) {
    const loss_rows rows = rows_with_every_field(n_rows);
    loss_results results;
    emulated_set("downloaded_bytes", 0);
    CHECK_OK(loss_run(SITE_GPU, &rows, params, &results));
    return emulated_get("downloaded_bytes", -1) -
           results.n_gradients * (int64_t)sizeof(qw_gradient);
}

TEST(downloads_do_not_grow_with_the_rows) {
    check_needs_emulator();
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++)
        CHECK_INT(count_downloaded(2000, cases[i]), count_downloaded(20, cases[i]));
}

TEST(any_driver_call_may_fail) {
    check_needs_emulator();
    qw_backend *backend = site_backend(SITE_GPU);
    for (size_t i = 0; i < QW_COUNT_OF(cases); i++) {
        loss_rows rows = rows_with_every_field(8);
        loss_results expected;
        loss_results results;
        CHECK_OK(loss_run(SITE_GPU, &rows, cases[i], &expected));
        CHECK_OK(backend->memory->wait(backend, ERR));
        const int64_t used_bytes = emulated_get("used_bytes", -1);
        int32_t n_survived = 0;
        for (rows.failing_call = 1; n_survived < 8; rows.failing_call++) {
            const bool survives = loss_run(SITE_GPU, &rows, cases[i], &results) == QW_OK;
            n_survived = survives ? n_survived + 1 : 0;
            if (survives) CHECK_BYTES(results.metrics, expected.metrics, sizeof results.metrics);
            CHECK_OK(backend->memory->wait(backend, ERR));
            CHECK_THAT(emulated_get("used_bytes", -1) == used_bytes,
                       "%s leaks when call %lld fails", cases[i], (long long)rows.failing_call);
        }
        CHECK_THAT(rows.failing_call > 20, "%s made too few calls", cases[i]);
    }
}

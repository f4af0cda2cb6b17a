/* How the pool of histograms grows. Its blocks are never touched, so they cost no memory. */
#include "check.h"

#include "train/grow/block_pool.h"

TEST(a_large_pool_holds_at_most_a_quarter_more_than_was_taken) {
    qw_backend *backend = NULL;
    CHECK_OK(qw_backend_create(QW_CPU, 1, -1, &backend, ERR));
    qw_block_pool pool = qw_block_pool_begin(backend, 1 << 20, 1000);
    for (size_t n_taken = 1; n_taken <= 400; n_taken++) {
        void *block = NULL;
        CHECK_OK(qw_block_pool_take(&pool, &block, ERR));
        CHECK(block != NULL);
        if (n_taken >= 64) CHECK(pool.n_blocks <= n_taken + n_taken / 4);
    }
    CHECK(pool.n_chunks <= 12);
    qw_block_pool_free(&pool);
    qw_backend_free(backend);
}

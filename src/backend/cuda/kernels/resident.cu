/* Resident rounds: one launch runs many rounds of boosting, with no word from the host.
 *
 *   resident/team.cuh    a block's view of its team and its memory
 *   resident/nodes.cuh   sets and buckets of nodes; pool.cuh, their histograms
 *   resident/rows.cuh    gradients and scores
 *   resident/route.cuh   routing
 *   resident/plan.cuh    which nodes to split; commit.cuh, which to keep; finish.cuh, the tree
 *   resident/share.cuh   which block sums and searches what
 *   resident/sum.cuh     histograms, in the slots of slots.cuh
 *   resident/search.cuh  split search, made of offer.cuh, numbers.cuh and levels.cuh
 *
 * A team of blocks grows a tree in waves, and every block plays three parts in each. It routes its
 * own run of rows and lists those of the lighter children. After a barrier it sums and searches its
 * share of the features of those children, and posts each one's best split as an offer. After
 * another it reads all the offers and plans the next wave, as every other block does. */
#include "backend/cuda/kernels/resident/finish.cuh"
#include "backend/cuda/kernels/resident/plan.cuh"
#include "backend/cuda/kernels/resident/route.cuh"
#include "backend/cuda/kernels/resident/search.cuh"
#include "backend/cuda/kernels/resident/sum.cuh"

/* The bin that most of 32 rows have, if so many that their lanes would hold one another up. */
QW_INLINE int32_t find_crowd(const qw_bins *bins, const qw_feature *feature) {
    enum { FEWEST = 6 };
    const int32_t bin = qw_row_bin(bins, feature, bins->n_rows * qw_lane() / QW_WARP);
    int32_t count = 0;
    for (int32_t lane = 0; lane < QW_WARP; lane++) count += qw_shuffle(bin, lane) == bin;
    const int32_t most = qw_warp_max(count << 16 | bin);
    return most >> 16 >= FEWEST && feature->n_bins > QW_FEW_BINS ? most & 0xFFFF : -1;
}

/* Copies a set's bins, however they are stored, into columns of words.
 * Mapping: blockIdx.y = word; thread = row. The first block's warps also look for crowded bins. */
QW_KERNEL(qw_pack_words, qw_word_args, QW_WORD_THREADS, 0) {
    const int32_t first = args.first_features[blockIdx.y];
    const int32_t end = args.first_features[blockIdx.y + 1];
    if (args.finds_crowds && blockIdx.x == 0 && first + qw_warp() < end) {
        const int32_t bin = find_crowd(&args.bins, &args.bins.features[first + qw_warp()]);
        if (qw_lane() == 0) args.features[first + qw_warp()].crowded_bin = (int16_t)bin;
    }
    const int64_t row = qw_grid_thread();
    if (row >= args.bins.n_rows) return;
    uint32_t word = 0;
    for (int32_t i = first; i < end; i++)
        word |= (uint32_t)qw_row_bin(&args.bins, &args.bins.features[i], row)
                << args.features[i].bytes % 4 * 8;
    args.words[(int64_t)blockIdx.y * args.stride + row] = word;
}

/* The first of the blocks that share an item takes in what the others have summed, and searches. */
QW_INLINE void join_parts(const qw_resident_args *args, pass *work) {
    const item at = item_of(work, 0);
    const bool is_first = state()->part == 0;
    if (work->n_items && !is_first) send_part(args, at);
    sync_team(args);
    if (work->n_items && is_first) add_parts(args, at);
    if (!is_first) work->n_items = 0;
    qw_sync_block();
}

/* Sums and searches the block's share of the wave. The offers of a pass are posted during the next.
 */
QW_INLINE void build_wave(const qw_resident_args *args) {
    if ((int32_t)threadIdx.x < state()->n_tasks)
        tasks_of(args)[threadIdx.x].place = count_children(args, (int32_t)threadIdx.x);
    if (state()->n_tasks > QW_WARP) qw_sync_block();
    qw_sync_warp();
    if (qw_warp() == 0) share_items(args);
    qw_sync_block();
    if (!has_siblings() && threadIdx.x == SUMMING_WARPS * QW_WARP) set_tree_rules(args);
    const bool sums = qw_warp() < SUMMING_WARPS;
    bool has_parts = state()->n_parts > 1;
    for (int32_t first = state()->first_item, n_searched = 0, turn = 0;; turn ^= 1) {
        pass work = next_pass(args, &first);
        if (n_searched && work.n_items) qw_sync_block();
        if (qw_warp() == POSTING_WARP) post_offers(args, searches_of(args, !turn), n_searched);
        if (!work.n_items && !has_parts) return;
        if (sums) sum_pass(args, &work);
        if (has_parts || !has_siblings()) qw_sync_block();
        if (has_parts) join_parts(args, &work);
        if (!sums && work.n_items) prepare_searches(args, &work, searches_of(args, turn));
        qw_sync_block();
        search_pass(args, searches_of(args, turn), work.n_items);
        qw_sync_block();
        clear_slots(args, work.n_words);
        has_parts = false;
        n_searched = work.n_items << has_siblings();
    }
}

QW_INLINE void grow_tree(const qw_resident_args *args) {
    offer_features(args);
    plant_rows(args);
    sync_team(args);
    plant_root(args);
    choose_scales(args);
    qw_sync_block();
    clear_buckets(args);
    while (state()->outcome == QW_RESIDENT_GROWN) {
        if (state()->searches) {
            build_wave(args);
            sync_team(args);
            collect_offers(args);
        }
        qw_sync_block();
        if (!plan_wave(args)) break;
        route_rows(args);
        if (state()->searches) sync_team(args);
    }
    finish_tree(args);
    score_rows(args);
}

QW_INLINE void join_team(const qw_resident_args *args) {
    const int32_t n_rows = ((args->n_rows - 1) / args->n_team_blocks / QW_WARP + 1) * QW_WARP;
    state()->team = (int32_t)blockIdx.x / args->n_team_blocks;
    state()->block = (int32_t)blockIdx.x % args->n_team_blocks;
    state()->first_row = state()->block * n_rows;
    state()->end_row = QW_MIN(state()->first_row + n_rows, args->n_rows);
    state()->n_arrivals = 0;
    state()->floor = args->teams.floors[state()->team];
}

QW_INLINE void begin_tree(const qw_resident_args *args, int32_t round, int32_t own_class) {
    state()->round = round;
    state()->own_class = own_class;
    state()->tree = round * args->n_classes + own_class;
    state()->outcome = QW_RESIDENT_GROWN;
}

/* The softmax needs every class's scores, so the whole grid works it out before the trees. */
QW_INLINE void find_softmax(const qw_resident_args *args, int32_t round) {
    const qw_loss_args loss = args->losses[0];
    qw_sync_blocks(args->barriers, (uint32_t)(2 * round + 1) * gridDim.x);
    QW_FOR_EACH(row, args->set_ends[0]) qw_softmax_gradient(&loss, row, 1);
    qw_sync_blocks(args->barriers, (uint32_t)(2 * round + 2) * gridDim.x);
}

/* Mapping: a cooperative grid of teams, each of which takes every so many classes.
 * Shared:  qw_resident_places.
 * Order:   integer sums, so neither the scheduling nor the size of a team can change a tree.
 * Needs:   `out`, the leads, the exponents and the barriers zeroed.
 * It takes no turn: a kernel that started early would wait on the SMs that other runs need. */
QW_EAGER_KERNEL(qw_run_rounds, qw_resident_args, QW_RESIDENT_THREADS, 1) {
    if (threadIdx.x == 0) join_team(&args);
    clear_slots(&args, args.scratch_words);
    qw_sync_block();
    for (int32_t round = 0; round < args.n_rounds; round++) {
        if (args.objective == QW_OBJECTIVE_MULTICLASS) find_softmax(&args, round);
        for (int32_t own = state()->team; own < args.n_classes; own += args.n_teams) {
            if (threadIdx.x == 0) begin_tree(&args, round, own);
            qw_sync_block();
            grow_tree(&args);
            qw_sync_block();
        }
    }
    if (state()->block == 0 && threadIdx.x == 0) args.teams.floors[state()->team] = state()->floor;
}

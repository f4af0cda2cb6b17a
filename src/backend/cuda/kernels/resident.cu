/* Resident rounds: one launch runs many rounds of boosting, with no word from the host.
 *
 *   resident/team.cuh    a block's view of its team and its memory
 *   resident/rows.cuh    gradients, routing and scores
 *   resident/plan.cuh    which nodes to split, and the finished tree
 *   resident/sum.cuh     histograms
 *   resident/search.cuh  split search, made of offer.cuh, numbers.cuh and levels.cuh
 *
 * A team of blocks grows a tree in waves, and every block plays three parts in each. It routes its
 * own run of rows and lists those of the lighter children. After a barrier it sums and searches its
 * share of the features of those children, and posts each one's best split as an offer. After
 * another it reads all the offers and plans the next wave, as every other block does. */
#include "backend/cuda/kernels/resident/plan.cuh"
#include "backend/cuda/kernels/resident/search.cuh"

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
                << args.features[i].shift;
    args.words[(int64_t)blockIdx.y * args.stride + row] = word;
}

QW_INLINE void clear_slots(const qw_resident_args *args, int32_t first, int32_t n_words) {
    QW_NO_UNROLL
    for (int32_t i = (int32_t)threadIdx.x - first; i < n_words / 4;
         i += QW_RESIDENT_THREADS - first)
        ((uint4 *)scratch_of(args))[i] = make_uint4(0, 0, 0, 0);
}

/* Sums and searches the block's share of the wave. */
QW_INLINE void build_wave(const qw_resident_args *args) {
    if ((int32_t)threadIdx.x < state()->n_tasks)
        tasks_of(args)[threadIdx.x].place = count_children(args, (int32_t)threadIdx.x);
    if (state()->n_tasks > QW_WARP) qw_sync_block();
    qw_sync_warp();
    if (qw_warp() == 0)
        share_items(args);
    else
        clear_slots(args, QW_WARP, args->scratch_words);
    qw_sync_block();
    for (int32_t first = state()->first_item; first < state()->end_item;) {
        const pass work = pass_from(args, first, state()->end_item);
        if (work.n_items == 0) {
            first = (first / args->n_offered + 1) * args->n_offered;
            continue;
        }
        first += work.n_items;
        if (qw_warp() < SUMMING_WARPS) sum_pass(args, &work);
        if (!has_siblings()) qw_sync_block();
        if (qw_warp() == SUMMING_WARPS) prepare_searches(args, &work);
        qw_sync_block();
        search_pass(args, work.n_items);
        if (first >= state()->end_item) break;
        qw_sync_block();
        clear_slots(args, 0, work.n_words);
        qw_sync_block();
    }
}

QW_INLINE void grow_tree(const qw_resident_args *args) {
    offer_features(args);
    plant_rows(args);
    sync_team(args);
    plant_root(args);
    choose_scales(args);
    qw_sync_block();
    if (threadIdx.x == SUMMING_WARPS * QW_WARP)
        state()->tree_rules = qw_tree_rules_of(&state()->scales, args->min_hessian);
    while (!state()->is_declined) {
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
    state()->is_declined = false;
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
 * Needs:   `out`, the exponents and the barriers zeroed.
 * It takes no turn: a kernel that started early would wait on the SMs that other runs need. */
QW_EAGER_KERNEL(qw_run_rounds, qw_resident_args, QW_RESIDENT_THREADS, 1) {
    if (threadIdx.x == 0) join_team(&args);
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

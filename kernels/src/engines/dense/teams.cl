// A team is the work-items that share a matrix, or some rows of it. Its size is a power of two that divides the
// work-group's. The whole work-group must reach each call here together, whatever its teams' matrices hold.

% if group_size == 1
typedef struct { int unused; } exchange_t;
#define TEAM_BARRIER
% else
// Whether a whole subgroup is sure to have shuffles. If not, its first work-item combines all its values in local memory.
#if CLUDA_PTX_SUBGROUPS || defined(CLUDA_AMD_SUBGROUPS)
#define HAS_SHUFFLES 1
#else
#define HAS_SHUFFLES 0
#endif

// The local memory through which teams combine values.
typedef struct {
    real_t reals[GROUP_SIZE];
    int places[GROUP_SIZE];
    uint vote;
} exchange_t;

%   if teams_span_subgroups
#define TEAM_BARRIER LOCAL_BARRIER
%   else
%     include "blocks/subgroup_barrier.cl"
#define TEAM_BARRIER SUBGROUP_BARRIER
%   endif
% endif

typedef struct {
    int size, rank;
    GROUP_MEM_ARG exchange_t* exchange;
} team_t;

// Shares out the indices from `from` up to `to` among a team. To unroll that, a compiler would divide by the team's size.
#define EACH(team, index, from, to) ROLLED for (int index = (from) + (team).rank; index < (to); index += (team).size)

// A count that is known to be positive. A loop with a barrier that might be skipped doubles the time that PoCL takes to compile.
CLUDA_FUNCTION int positive(int count) { return count > 1 ? count : 1; }

CLUDA_FUNCTION int log2_above(int count) { return 32 - cluda_clz32(count - 1); }

// Divides a team that may have more work-items than there are things to do. `across` shares out the `count` things, and
// `down` is the work-items that get the same ones.
CLUDA_FUNCTION void divide_team(team_t team, int count, team_t* across, team_t* down) {
    const int bits = log2_above(count < team.size ? count : team.size);
    *across = *down = team;
% if group_size > 1
    across->size = 1 << bits, across->rank = team.rank & (across->size - 1);
    down->size = team.size >> bits, down->rank = team.rank >> bits;
% endif
}

// Narrows a range to a work-item's even share of it.
CLUDA_FUNCTION void take_share(team_t team, int* from, int* to) {
% if group_size > 1
    const int share = (*to - *from + team.size - 1) >> log2_above(team.size);
    *from += team.rank * share;
    *to = *from + share < *to ? *from + share : *to;
% endif
}

// The greatest of some sizes, and its place. Of equal sizes the first wins, and NaN never does.
typedef struct { real_t size; whole_t place; } best_t;

CLUDA_FUNCTION void consider(best_t* best, real_t size, whole_t place) {
    const mask_t wins = size > best->size || (size == best->size && place < best->place);
    best->size = wins ? size : best->size;
    best->place = wins ? place : best->place;
}

% if group_size == 1
CLUDA_FUNCTION void share_in_subgroup(team_t team, best_t* best) {}
CLUDA_FUNCTION void share_best(team_t team, best_t* best) {}
CLUDA_FUNCTION real_t real_team_sum(team_t team, real_t own) { return own; }
CLUDA_FUNCTION bool any_in_lockstep(team_t team, mask_t condition) { return ANY_LANE(condition); }
% else
#if HAS_SHUFFLES
// The word of the work-item whose number differs from the caller's in one bit.
CLUDA_FUNCTION uint partners_word(uint word, int bit) { return cluda_native_shuffle(word, ((uint)LID_0 ^ bit) % SUBGROUP_SIZE, SUBGROUP_SIZE); }

CLUDA_FUNCTION real_t partners_real(real_t own, int bit) {
%   if scalar == "double"
    const ga_ulong bits = TO_BITS(own), low = partners_word((uint)bits, bit);
    return FROM_BITS((ga_ulong)partners_word((uint)(bits >> 32), bit) << 32 | low);
%   else
    return FROM_BITS(partners_word(TO_BITS(own), bit));
%   endif
}
#endif

// Gives each work-item the best of its own team's in its own subgroup.
CLUDA_FUNCTION void share_in_subgroup(team_t team, best_t* best) {
#if CLUDA_PTX_SUBGROUPS && CLUDA_PTX >= 80 && ${1 if teams_span_subgroups else 0}
    // One instruction reduces a word over a whole subgroup. Flipping some of a number's bits makes them sort as it does.
    const bits_t bits = TO_BITS(best->size), flips = bits < 0 ? -1 : TO_BITS(-ZERO);
    const ga_ulong key = (ga_ulong)(bits ^ flips) << (64 - 8 * sizeof(bits_t));
    uint high = key >> 32, low = key, place;
    asm volatile("redux.sync.max.u32 %0, %0, -1;" : "+r"(high));
    low = high == key >> 32 ? low : 0;
    asm volatile("redux.sync.max.u32 %0, %0, -1;" : "+r"(low));
    const ga_ulong greatest = (ga_ulong)high << 32 | low;
    place = key == greatest ? best->place : ~0u;
    asm volatile("redux.sync.min.u32 %0, %0, -1;" : "+r"(place));
    const bits_t flipped = greatest >> (64 - 8 * sizeof(bits_t));
    best->size = FROM_BITS(flipped ^ (flipped < 0 ? TO_BITS(-ZERO) : -1));
    best->place = place;
#elif HAS_SHUFFLES
    ROLLED for (int bit = 1; bit < team.size && bit < SUBGROUP_SIZE; bit *= 2) {
        const real_t size = partners_real(best->size, bit);
        consider(best, size, partners_word(best->place, bit));
    }
#else
    const int count = team.size < SUBGROUP_SIZE ? team.size : SUBGROUP_SIZE, first = LID_0 & -count;
    LOCAL_BARRIER;
    team.exchange->reals[LID_0] = best->size, team.exchange->places[LID_0] = best->place;
    LOCAL_BARRIER;
    if (LID_0 == first) {
        for (int other = first + 1; other < first + count; other++) consider(best, team.exchange->reals[other], team.exchange->places[other]);
        team.exchange->reals[first] = best->size, team.exchange->places[first] = best->place;
    }
    LOCAL_BARRIER;
    best->size = team.exchange->reals[first], best->place = team.exchange->places[first];
    LOCAL_BARRIER;
#endif
}

// Gives each of a team's work-items the best of all theirs. It is a barrier too.
CLUDA_FUNCTION void share_best(team_t team, best_t* best) {
    share_in_subgroup(team, best);
%   if teams_span_subgroups
    const int own = LID_0 / SUBGROUP_SIZE, first = own - team.rank / SUBGROUP_SIZE, other = first + (team.rank & (team.size / SUBGROUP_SIZE - 1));
    if (team.rank % SUBGROUP_SIZE == 0) team.exchange->reals[own] = best->size, team.exchange->places[own] = best->place;
    TEAM_BARRIER;
    best->size = team.exchange->reals[other], best->place = team.exchange->places[other];
    share_in_subgroup(team, best);
%   endif
    TEAM_BARRIER;
}

// The sum over a team of whole subgroups, with the same bits for each of its work-items.
CLUDA_FUNCTION real_t real_team_sum(team_t team, real_t sum) {
    const bool leads_subgroup = team.rank % SUBGROUP_SIZE == 0;
    GROUP_MEM_ARG real_t* const sums = team.exchange->reals + LID_0 - team.rank;
#if HAS_SHUFFLES
    UNROLL for (int bit = 1; bit < SUBGROUP_SIZE; bit *= 2) sum += partners_real(sum, bit);
#else
    sums[team.rank] = sum;
    LOCAL_BARRIER;
    for (int k = 1; k < SUBGROUP_SIZE && leads_subgroup; k++) sum += sums[team.rank + k];
#endif
    if (leads_subgroup) sums[team.rank] = sum;
    LOCAL_BARRIER;
    sum = sums[0];
    UNROLL for (int k = SUBGROUP_SIZE; k < GROUP_SIZE; k += SUBGROUP_SIZE)
        if (k < team.size) sum += sums[k];
    LOCAL_BARRIER;
    return sum;
}

// Whether a condition holds for any of the work-items that share barriers. They must all leave a loop together, so a
// team whose matrix has converged keeps going round until the others' have.
CLUDA_FUNCTION bool any_in_lockstep(team_t team, bool condition) {
#if CLUDA_PTX_SUBGROUPS && ${0 if teams_span_subgroups else 1}
    return cluda_native_ballot(condition) != 0;
#else
    LOCAL_BARRIER;
    if (LID_0 == 0) team.exchange->vote = 0;
    LOCAL_BARRIER;
    if (condition) cluda_atomic_exchange32(&team.exchange->vote, 1u);
    LOCAL_BARRIER;
    return team.exchange->vote != 0;
#endif
}
% endif

CLUDA_FUNCTION number_t team_sum(team_t team, number_t own) {
% if is_complex
    const real_t re = real_team_sum(team, own.x);
    return from_parts(re, real_team_sum(team, own.y));
% else
    return real_team_sum(team, own);
% endif
}

CLUDA_FUNCTION real_t team_largest(team_t team, real_t own) {
    best_t best = {own, (whole_t)0};
    share_best(team, &best);
    return best.size;
}


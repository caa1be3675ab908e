// A team is the work-items that share a matrix, or some rows of it. Its size is a power of two that divides the
// work-group's. The whole work-group must reach each call here together, whatever its teams' matrices hold.

% if group_size == 1
typedef struct { int unused; } exchange_t;
#define TEAM_BARRIER
% else
#define SUBGROUPS (GROUP_SIZE / SUBGROUP_SIZE)

// The local memory through which teams combine values.
typedef struct {
    number_t sums[SUBGROUPS];
    real_t sizes[SUBGROUPS];
    int places[SUBGROUPS];
    uint vote, scratch[GROUP_SIZE];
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

// Shares out the indices from `from` up to `to` among a team.
#define EACH(team, index, from, to) for (int index = (from) + (team).rank; index < (to); index += (team).size)

// The greatest of some sizes, and its place. Of equal sizes the first wins, and NaN never does.
typedef struct { real_t size; whole_t place; } best_t;

CLUDA_FUNCTION void consider(best_t* best, real_t size, whole_t place) {
    const mask_t wins = size > best->size || (size == best->size && place < best->place);
    best->size = wins ? size : best->size;
    best->place = wins ? place : best->place;
}

% if group_size == 1
CLUDA_FUNCTION void share_best(team_t team, best_t* best) {}
CLUDA_FUNCTION number_t team_sum(team_t team, number_t own) { return own; }
CLUDA_FUNCTION bool any_in_lockstep(team_t team, mask_t condition) { return ANY_LANE(condition); }
% else
// The word of the work-item whose number differs from the caller's in one bit.
CLUDA_FUNCTION uint partners_word(team_t team, uint word, int bit) {
    return cluda_shuffle(team.exchange->scratch, word, ((uint)LID_0 ^ bit) % SUBGROUP_SIZE);
}

CLUDA_FUNCTION real_t partners_real(team_t team, real_t own, int bit) {
%   if scalar == "double"
    const ga_ulong bits = TO_BITS(own), low = partners_word(team, (uint)bits, bit);
    return FROM_BITS((ga_ulong)partners_word(team, (uint)(bits >> 32), bit) << 32 | low);
%   else
    return FROM_BITS(partners_word(team, TO_BITS(own), bit));
%   endif
}

// Gives each of a team's work-items the best of all theirs. It is a barrier too.
CLUDA_FUNCTION void share_best(team_t team, best_t* best) {
    ROLLED for (int bit = 1; bit < team.size && bit < SUBGROUP_SIZE; bit *= 2) {
        const real_t size = partners_real(team, best->size, bit);
        consider(best, size, partners_word(team, best->place, bit));
    }
%   if teams_span_subgroups
    const int own = LID_0 / SUBGROUP_SIZE, first = own - team.rank / SUBGROUP_SIZE;
    if (team.rank % SUBGROUP_SIZE == 0) team.exchange->sizes[own] = best->size, team.exchange->places[own] = best->place;
    TEAM_BARRIER;
    UNROLL for (int k = 0; k < SUBGROUPS; k++)
        if (k * SUBGROUP_SIZE < team.size) consider(best, team.exchange->sizes[first + k], team.exchange->places[first + k]);
%   endif
    TEAM_BARRIER;
}

// The sum over a team, with the same bits for each of its work-items.
CLUDA_FUNCTION number_t team_sum(team_t team, number_t sum) {
    ROLLED for (int bit = 1; bit < team.size && bit < SUBGROUP_SIZE; bit *= 2) {
%   if is_complex
        sum.x += partners_real(team, sum.x, bit);
        sum.y += partners_real(team, sum.y, bit);
%   else
        sum += partners_real(team, sum, bit);
%   endif
    }
%   if teams_span_subgroups
    const int own = LID_0 / SUBGROUP_SIZE, first = own - team.rank / SUBGROUP_SIZE;
    if (team.rank % SUBGROUP_SIZE == 0) team.exchange->sums[own] = sum;
    TEAM_BARRIER;
    sum = team.exchange->sums[first];
    UNROLL for (int k = 1; k < SUBGROUPS; k++)
        if (k * SUBGROUP_SIZE < team.size) sum = plus(sum, team.exchange->sums[first + k]);
    TEAM_BARRIER;
%   endif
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

CLUDA_FUNCTION real_t team_largest(team_t team, real_t own) {
    best_t best = {own, (whole_t)0};
    share_best(team, &best);
    return best.size;
}


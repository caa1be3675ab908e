% include "blocks/staging.cl"
% from "blocks/walk.cl" import define_walk
// The phases of rows in a staged tile. Each rank of a row's team takes one segment of the row, and goes along that
// segment once for each phase and once for the output. A scan's running totals are not stored: each later phase
// computes them again.

${define_walk("visit_row", row_walk)}
% if row_axis is defined
#define along_row along_axis${row_axis}
% else
#define along_row along_inner
% endif

// A work-item's part of a row: `count` points from `first` on. `active` ranks of its team have any points.
typedef struct {
    place_t start;
    int row, rank, active, first, count;
    // Whether any point of the row comes before the segment.
    bool has_prefix;
} segment_t;

CLUDA_FUNCTION segment_t find_segment(PARAMETERS, tile_t tile, int task) {
    segment_t segment;
% if not has_teams
    segment.row = task, segment.rank = 0;
% elif is_team_contiguous
    segment.row = quotient(task, team_size, task_magic), segment.rank = task - segment.row * team_size;
% else
    segment.rank = quotient(task, ${row_walk.visits}, task_magic), segment.row = task - segment.rank * ${row_walk.visits};
% endif
    const visit_t row = visit_row(ARGUMENTS, tile, segment.row);
    const bool is_short = ${"tile.is_last" ~ cut_axis if cut_axis is defined else "false"};
    segment.start = row.at;
    segment.active = is_short ? last_team_size : team_size;
    segment.first = segment.rank * segment_length;
    segment.count = row.exists ? least((is_short ? last_row_length : row_length) - segment.first, segment_length) : 0;
    segment.has_prefix = segment.rank > 0;
    return segment;
}

// What a work-item knows of its row: the totals that roots read, and for each scan the fold of what precedes the
// segment and the fold of the segment so far.
typedef struct { totals_t totals, prefixes, own; } progress_t;

// Loads a point's operands, and advances to that point every scan that comes before `phase`.
CLUDA_FUNCTION item_t advance_to(PARAMETERS, local_t memory, segment_t segment, place_t at, bool is_first, int phase, progress_t* progress) {
    const item_t e = load_staged(ARGUMENTS, memory, at);
% for scan in scans
    if (phase > ${scan}) {
        const state${scan}_t item = read_state${scan}(ARGUMENTS, e, progress->totals), prefix = progress->prefixes.phase${scan};
        const state${scan}_t own = is_first ? item : combine${scan}(ARGUMENTS, progress->own.phase${scan}, item);
%   if is_single
        progress->totals.previous = is_first ? prefix : progress->totals.phase0;
        progress->totals.has_previous = segment.has_prefix || !is_first;
%   endif
        progress->own.phase${scan} = own;
        progress->totals.phase${scan} = segment.has_prefix ? combine${scan}(ARGUMENTS, prefix, own) : own;
    }
% endfor
    return e;
}

% if fixed_length
#define UNROLL_SEGMENT UNROLL
CLUDA_FUNCTION int length_of(segment_t segment) { return ${fixed_length}; }
% else
#define UNROLL_SEGMENT UNROLL_BY_4
CLUDA_FUNCTION int length_of(segment_t segment) { return segment.count; }
% endif

% for phase in range(phases)
%   set state_t = "state" ~ phase ~ "_t"
CLUDA_FUNCTION ${state_t} fold_segment${phase}(PARAMETERS, local_t memory, segment_t segment, progress_t progress) {
    item_t e = advance_to(ARGUMENTS, memory, segment, along_row(ARGUMENTS, segment.start, segment.first), true, ${phase}, &progress);
    ${state_t} total = read_state${phase}(ARGUMENTS, e, progress.totals);
    UNROLL_SEGMENT for (int k = 1; k < length_of(segment); k++) {
        e = advance_to(ARGUMENTS, memory, segment, along_row(ARGUMENTS, segment.start, segment.first + k), false, ${phase}, &progress);
        total = combine${phase}(ARGUMENTS, total, read_state${phase}(ARGUMENTS, e, progress.totals));
    }
    return total;
}

%   if has_teams
// Gives each rank the total of its team, and in `*prefix` the fold of the earlier ranks, by Hillis and Steele's scan.
CLUDA_FUNCTION ${state_t} scan_team${phase}(PARAMETERS, local_t memory, segment_t segment, ${state_t} upto, ${state_t}* prefix) {
    LOCAL_MEM_ARG ${state_t}* const own = (LOCAL_MEM_ARG ${state_t}*)memory + LID_0;
    const int spread = ${1 if is_team_contiguous else row_walk.visits};
    *own = upto;
    LOCAL_BARRIER;
    ROLLED for (int distance = 1; distance < team_size; distance *= 2) {
        if (segment.count > 0 && segment.rank >= distance) upto = combine${phase}(ARGUMENTS, own[-distance * spread], upto);
        LOCAL_BARRIER;
        *own = upto;
        LOCAL_BARRIER;
    }
    if (segment.count > 0 && segment.rank > 0) *prefix = own[-spread];
    if (segment.count > 0) upto = own[(segment.active - 1 - segment.rank) * spread];
    LOCAL_BARRIER;
    return upto;
}

%   endif
% endfor
CLUDA_FUNCTION void write_segment(PARAMETERS, local_t memory, segment_t segment, progress_t progress) {
% if once_a_row
    if (segment.rank == 0)
        store_staged(ARGUMENTS, memory, segment.start, compute_item(ARGUMENTS, load_staged(ARGUMENTS, memory, segment.start), progress.totals));
% else
    place_t at = along_row(ARGUMENTS, segment.start, segment.first);
    item_t e = advance_to(ARGUMENTS, memory, segment, at, true, ${phases}, &progress);
    store_staged(ARGUMENTS, memory, at, compute_item(ARGUMENTS, e, progress.totals));
    UNROLL_SEGMENT for (int k = 1; k < length_of(segment); k++) {
        at = along_row(ARGUMENTS, segment.start, segment.first + k);
        e = advance_to(ARGUMENTS, memory, segment, at, false, ${phases}, &progress);
        store_staged(ARGUMENTS, memory, at, compute_item(ARGUMENTS, e, progress.totals));
    }
% endif
}


% include "blocks/staging.cl"
% from "blocks/walk.cl" import define_walk
// Rows of a staged tile. Each member of a row's team takes a segment of it, and goes along that once for each stage and
// once for the output. A scan keeps no state for each point: every later pass runs it again.

${define_walk("visit_row", row_walk)}
% if row_axis is defined
#define along_row along_axis${row_axis}
% else
#define along_row along_inner
% endif

// A work-item's part of a row: `count` points from `first` on. Its team has `members` that have any.
typedef struct {
    place_t start;
    int row, member, members, first, count;
    // Whether anything comes before it in the row.
    bool has_prefix;
} segment_t;

CLUDA_FUNCTION segment_t find_segment(PARAMETERS, tile_t tile, int task) {
    segment_t segment;
% if not has_teams
    segment.row = task, segment.member = 0;
% elif are_members_neighbours
    segment.row = quotient(task, team_size, task_magic), segment.member = task - segment.row * team_size;
% else
    segment.member = quotient(task, ${row_walk.visits}, task_magic), segment.row = task - segment.member * ${row_walk.visits};
% endif
    const visit_t row = visit_row(ARGUMENTS, tile, segment.row);
    const bool is_short = ${"tile.is_last" ~ cut_axis if cut_axis is defined else "false"};
    segment.start = row.at;
    segment.members = is_short ? last_team_size : team_size;
    segment.first = segment.member * segment_length;
    segment.count = row.exists ? least((is_short ? last_row_length : row_length) - segment.first, segment_length) : 0;
    segment.has_prefix = segment.member > 0;
    return segment;
}

// What a work-item knows of its row. For each scan it has the state before its segment, and that of the segment so far.
typedef struct { totals_t totals, prefixes, own; } progress_t;

// Takes a point into the scans before a stage, and gives its operands.
CLUDA_FUNCTION item_t reach(PARAMETERS, local_t memory, segment_t segment, place_t at, bool is_first, int stage, progress_t* progress) {
    const item_t e = load_staged(ARGUMENTS, memory, at);
% for scan in scans
    if (stage > ${scan}) {
        const state${scan}_t item = read_state${scan}(ARGUMENTS, e, progress->totals), prefix = progress->prefixes.stage${scan};
        const state${scan}_t own = is_first ? item : combine${scan}(ARGUMENTS, progress->own.stage${scan}, item);
%   if is_single
        progress->totals.previous = is_first ? prefix : progress->totals.stage0;
        progress->totals.has_previous = segment.has_prefix || !is_first;
%   endif
        progress->own.stage${scan} = own;
        progress->totals.stage${scan} = segment.has_prefix ? combine${scan}(ARGUMENTS, prefix, own) : own;
    }
% endfor
    return e;
}

% set each_later_point = "UNROLL for (int k = 1; k < " ~ fixed_length ~ "; k++)" if fixed_length else "UNROLL_BY_4 for (int k = 1; k < segment.count; k++)"
% for stage in range(stages)
%   set state_t = "state" ~ stage ~ "_t"
CLUDA_FUNCTION ${state_t} fold_segment${stage}(PARAMETERS, local_t memory, segment_t segment, progress_t progress) {
    item_t e = reach(ARGUMENTS, memory, segment, along_row(ARGUMENTS, segment.start, segment.first), true, ${stage}, &progress);
    ${state_t} total = read_state${stage}(ARGUMENTS, e, progress.totals);
    ${each_later_point} {
        e = reach(ARGUMENTS, memory, segment, along_row(ARGUMENTS, segment.start, segment.first + k), false, ${stage}, &progress);
        total = combine${stage}(ARGUMENTS, total, read_state${stage}(ARGUMENTS, e, progress.totals));
    }
    return total;
}

%   if has_teams
// Gives each member the total of its team, and the state of the members before it (Hillis and Steele).
CLUDA_FUNCTION ${state_t} scan_team${stage}(PARAMETERS, local_t memory, segment_t segment, ${state_t} upto, ${state_t}* prefix) {
    LOCAL_MEM_ARG ${state_t}* const own = (LOCAL_MEM_ARG ${state_t}*)memory + LID_0;
    const int spread = ${1 if are_members_neighbours else row_walk.visits};
    *own = upto;
    LOCAL_BARRIER;
    ROLLED for (int distance = 1; distance < team_size; distance *= 2) {
        if (segment.count > 0 && segment.member >= distance) upto = combine${stage}(ARGUMENTS, own[-distance * spread], upto);
        LOCAL_BARRIER;
        *own = upto;
        LOCAL_BARRIER;
    }
    if (segment.count > 0 && segment.member > 0) *prefix = own[-spread];
    if (segment.count > 0) upto = own[(segment.members - 1 - segment.member) * spread];
    LOCAL_BARRIER;
    return upto;
}

%   endif
% endfor
CLUDA_FUNCTION void write_segment(PARAMETERS, local_t memory, segment_t segment, progress_t progress) {
% if once_a_row
    if (segment.member == 0)
        store_staged(ARGUMENTS, memory, segment.start, compute_item(ARGUMENTS, load_staged(ARGUMENTS, memory, segment.start), progress.totals));
% else
    place_t at = along_row(ARGUMENTS, segment.start, segment.first);
    item_t e = reach(ARGUMENTS, memory, segment, at, true, ${stages}, &progress);
    store_staged(ARGUMENTS, memory, at, compute_item(ARGUMENTS, e, progress.totals));
    ${each_later_point} {
        at = along_row(ARGUMENTS, segment.start, segment.first + k);
        e = reach(ARGUMENTS, memory, segment, at, false, ${stages}, &progress);
        store_staged(ARGUMENTS, memory, at, compute_item(ARGUMENTS, e, progress.totals));
    }
% endif
}


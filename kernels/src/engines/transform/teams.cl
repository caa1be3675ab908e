% from "blocks/local_memory.cl" import ptx_helpers, local_memory
// Stockham transforms on a GPU. A team of work-items holds a line in its registers, and between passes exchanges the
// points through local memory. The kernel, at the end, shows the order of the steps, and `Pass` in radices.rs explains
// the indices.
//
// The butterflies of a pass are dealt round the team: in turn t, a work-item has butterfly `rank + t * TEAM_SIZE`, and
// keeps its points in `v[t * radix]` to `v[t * radix + radix - 1]`. Every index into `v` must be a constant once the
// loops are unrolled, or `v` would not stay in registers.

${ptx_helpers()}
#define TEAM_SIZE ${team_size}
#define GROUP_LINES (GROUP_SIZE / TEAM_SIZE)
// The most points that a work-item holds in any pass.
#define ITEM_POINTS ${item_points}

// A work-item's view of its team.
typedef struct {
    // Where the team's line begins in each operand.
    place_t start;
    // The line's part of local memory.
    LOCAL_MEM_ARG value_t* buffer;
    uint rank;
    // False for the spare teams of the last work-group, which load and store nothing but must reach every barrier.
    bool has_line;
} team_t;

CLUDA_FUNCTION team_t team_of(PARAMETERS, LOCAL_MEM_ARG uchar* memory, uint line_in_group, uint rank) {
    const index_t line = (index_t)GID_0 * GROUP_LINES + line_in_group;
    team_t team;
    team.start = along_outer(ARGUMENTS, origin(ARGUMENTS), least(line, lines - 1));
    team.buffer = (LOCAL_MEM_ARG value_t*)memory + line_in_group * ${pitch};
    team.rank = rank;
    team.has_line = line < lines;
    return team;
}

// Two ways to form teams. The planner picks the one in which neighbouring work-items touch neighbouring addresses.
// Here they have neighbouring points of one line.
CLUDA_FUNCTION team_t team_along_line(PARAMETERS, LOCAL_MEM_ARG uchar* memory) {
    const uint id = LID_0;
    return team_of(ARGUMENTS, memory, id / TEAM_SIZE, id % TEAM_SIZE);
}

// Here they have the same point of neighbouring lines.
CLUDA_FUNCTION team_t team_across_lines(PARAMETERS, LOCAL_MEM_ARG uchar* memory) {
    const uint id = LID_0;
    return team_of(ARGUMENTS, memory, id % GROUP_LINES, id / GROUP_LINES);
}

// Whether a pass has no butterfly left for a work-item in some turn. That can only be so in the last turn, and only if the
// team does not divide the butterflies: the first two tests let a compiler see it. NVRTC would fold less in a function.
// Loops over turns skip an idle one with `continue`. With `break`, NVRTC leaves the points of some lengths on the stack.
#define IS_IDLE(rank, turn, butterflies) \
    ((butterflies) % TEAM_SIZE && ((turn) + 1) * TEAM_SIZE > (butterflies) && (rank) + (turn) * TEAM_SIZE >= (butterflies))

// The point of the line that `v[j]` holds before the first pass of a transform, and after the last.
CLUDA_FUNCTION uint held_point(uint rank, uint j, uint radix) {
    const uint butterfly = rank + j / radix * TEAM_SIZE;
    return butterfly + j % radix * (LEN / radix);
}

CLUDA_FUNCTION value_t to_value(complex_t a) {
    const value_t value = {a.x, a.y};
    return value;
}

% for transform in transforms
%   set first, last = transform.passes[0], transform.passes[-1]
// Sets `v` to the input of transform ${transform.number}, by running its prologue at each point. After an earlier
// transform, `v` comes in with that one's result at the same points.
CLUDA_FUNCTION void load${transform.number}(PARAMETERS, team_t team, complex_t* v) {
    if (!team.has_line) return;
    // The loop over a large prologue stays rolled. Indexing `v` by its counter would spill `v`, so it works on copies.
    value_t inputs[ITEM_POINTS];
%   if transform.number > 0
    complex_t previous[ITEM_POINTS];
    UNROLL for (int j = 0; j < ${first.item_points}; j++) previous[j] = v[j];
%   endif
    ${transform.prologue.unrolling} for (uint j = 0; j < ${first.item_points}; j++) {
        if (IS_IDLE(team.rank, j / ${first.radix}, ${first.butterflies})) break;
        const uint point = held_point(team.rank, j, ${first.radix});
        spectrum_t spectrum = {{0, 0}, {0, 0}};
%   if transform.number > 0
        spectrum.f0 = to_value(previous[j]);
%   endif
%   if transform.prologue.reads_opposite
        spectrum.f1 = team.buffer[opposite(point)];
%   endif
        inputs[j] = prologue${transform.number}(ARGUMENTS, team.start, point, spectrum);
    }
    UNROLL for (uint j = 0; j < ${first.item_points}; j++) {
        if (IS_IDLE(team.rank, j / ${first.radix}, ${first.butterflies})) break;
        v[j] = to_complex(inputs[j]);
    }
}

%   for pass in transform.passes
// Twiddles and transforms a work-item's butterflies of pass ${pass.number}, in registers.
// The pass makes sub-transforms of ${pass.sub_len * pass.radix} points from those of ${pass.sub_len}.
CLUDA_FUNCTION void run_butterflies${pass.number}(PARAMETERS, team_t team, complex_t* v) {
    complex_t four_step[MAX_BINARY_POWERS];
%     for bit in range(pass.binary_powers) if transform.has_four_step_twiddles
    four_step[${bit}] = to_complex(
        four_step_twiddle(ARGUMENTS, four_step_frequency(ARGUMENTS, team.start) * ${pass.remaining * 2 ** bit}));
%     endfor
    UNROLL for (int turn = 0; turn * TEAM_SIZE < ${pass.butterflies}; turn++) {
        if (IS_IDLE(team.rank, turn, ${pass.butterflies})) continue;
        const uint butterfly = team.rank + turn * TEAM_SIZE;
        complex_t* const points = v + turn * ${pass.radix};
        twiddle${pass.number}(ARGUMENTS, points, butterfly, four_step);
        butterfly${pass.radix}(points);
    }
}

%     if not loop.last
%       set next = transform.passes[loop.index]
// Hands the results of pass ${pass.number} to the work-items that need them in the next, and makes `*team` the caller's
// team for that pass. Were it returned instead, NVIDIA's OpenCL would keep it in memory. In local memory, each new
// sub-transform is followed by padding against bank conflicts.
CLUDA_FUNCTION void exchange${pass.number}(PARAMETERS, LOCAL_MEM_ARG uchar* memory, team_t* team, complex_t* v) {
    const int old_len = ${pass.sub_len}, new_len = ${next.sub_len}, padding = ${pass.padding};
%       if pass.number > 0
    // Others may still be reading the previous exchange.
    LOCAL_BARRIER;
%       endif
    UNROLL for (int turn = 0; turn * TEAM_SIZE < ${pass.butterflies}; turn++) {
        if (IS_IDLE(team->rank, turn, ${pass.butterflies})) continue;
        const uint butterfly = team->rank + turn * TEAM_SIZE;
        const complex_t* const points = v + turn * ${pass.radix};
        LOCAL_MEM_ARG value_t* const to = team->buffer + butterfly / old_len * (new_len + padding) + butterfly % old_len;
        UNROLL for (int k = 0; k < ${pass.radix}; k++) to[k * old_len] = to_value(points[k]);
    }
    // For a transform in place, this barrier also orders the kernel's first loads from global memory before its last
    // stores.
    CLUDA_FULL_BARRIER;
%       if next.mapping != pass.mapping
    *team = team_${next.mapping}(ARGUMENTS, memory);
%       endif
    // The points of a butterfly are `butterflies` apart, not counting the padding.
    const int stride = ${next.butterflies} / new_len * (new_len + padding);
    UNROLL for (int turn = 0; turn * TEAM_SIZE < ${next.butterflies}; turn++) {
        if (IS_IDLE(team->rank, turn, ${next.butterflies})) continue;
        const uint butterfly = team->rank + turn * TEAM_SIZE;
        complex_t* const points = v + turn * ${next.radix};
        LOCAL_MEM_ARG const value_t* const from = team->buffer + butterfly + butterfly / new_len * padding;
        UNROLL for (int j = 0; j < ${next.radix}; j++) points[j] = to_complex(from[j * stride]);
    }
}

%     endif
%   endfor
%   if transform.is_staged
// Copies the result of transform ${transform.number} to local memory, in order, so that any work-item can read any frequency.
CLUDA_FUNCTION void stage_result${transform.number}(team_t team, const complex_t* v) {
    LOCAL_BARRIER;
    UNROLL for (int turn = 0; turn * TEAM_SIZE < ${last.butterflies}; turn++) {
        if (IS_IDLE(team.rank, turn, ${last.butterflies})) continue;
        const uint butterfly = team.rank + turn * TEAM_SIZE;
        const complex_t* const points = v + turn * ${last.radix};
        UNROLL for (int k = 0; k < ${last.radix}; k++) team.buffer[butterfly + k * ${last.butterflies}] = to_value(points[k]);
    }
    CLUDA_FULL_BARRIER;
}

%   endif
% endfor
% if stores_by_group
// Runs the epilogue on the staged results, and stores them. A small team's own stores would not be coalesced, so the
// whole work-group goes through its lines' points in order. Every load of the epilogue comes before the first store.
CLUDA_FUNCTION void store_by_group(PARAMETERS, LOCAL_MEM_ARG uchar* memory) {
    item_t results[ITEM_POINTS];
    ${epilogue.unrolling} for (uint j = 0; j * TEAM_SIZE < LEN; j++) {
        const uint position = (uint)LID_0 + j * GROUP_SIZE, point = position % LEN;
        const team_t owner = team_of(ARGUMENTS, memory, position / LEN, 0);
        if (!owner.has_line || (LEN % TEAM_SIZE && position >= GROUP_LINES * LEN)) continue;
        const spectrum_t spectrum = {owner.buffer[point], owner.buffer[opposite(point)]};
        results[j] = epilogue(ARGUMENTS, owner.start, point, spectrum);
    }
    UNROLL for (uint j = 0; j * TEAM_SIZE < LEN; j++) {
        const uint position = (uint)LID_0 + j * GROUP_SIZE, point = position % LEN;
        const team_t owner = team_of(ARGUMENTS, memory, position / LEN, 0);
        if (!owner.has_line || (LEN % TEAM_SIZE && position >= GROUP_LINES * LEN)) continue;
        store_item(ARGUMENTS, along_inner(ARGUMENTS, owner.start, point), results[j]);
    }
}
% else
%   set last = transforms[-1].passes[-1]
// Runs the epilogue at each point of `v`, and stores the results. Every load of the epilogue comes before the first store.
CLUDA_FUNCTION void store(PARAMETERS, team_t team, const complex_t* v) {
    if (!team.has_line) return;
    // As in the loads, a loop that may stay rolled works on a copy.
    complex_t previous[ITEM_POINTS];
    item_t results[ITEM_POINTS];
    UNROLL for (int j = 0; j < ${last.item_points}; j++) previous[j] = v[j];
    ${epilogue.unrolling} for (uint j = 0; j < ${last.item_points}; j++) {
        if (IS_IDLE(team.rank, j / ${last.radix}, ${last.butterflies})) break;
        const uint point = held_point(team.rank, j, ${last.radix});
        spectrum_t spectrum = {to_value(previous[j]), {0, 0}};
%   if epilogue.reads_opposite
        spectrum.f1 = team.buffer[opposite(point)];
%   endif
        results[j] = epilogue(ARGUMENTS, team.start, point, spectrum);
    }
    UNROLL for (uint j = 0; j < ${last.item_points}; j++) {
        if (IS_IDLE(team.rank, j / ${last.radix}, ${last.butterflies})) break;
        const uint point = held_point(team.rank, j, ${last.radix});
        store_item(ARGUMENTS, along_inner(ARGUMENTS, team.start, point), results[j]);
    }
}
% endif

KERNEL CLUDA_LAUNCH_BOUNDS(GROUP_SIZE, ${resident_groups}) void transform(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
${local_memory(local_bytes, exact_architecture)}
    complex_t v[ITEM_POINTS];
    UNROLL for (int j = 0; j < ITEM_POINTS; j++) v[j] = complex_of(0, 0);
    team_t team = team_${transforms[0].passes[0].mapping}(ARGUMENTS, memory);
% for transform in transforms

    load${transform.number}(ARGUMENTS, team, v);
%   for pass in transform.passes
    run_butterflies${pass.number}(ARGUMENTS, team, v);
%     if not loop.last
    exchange${pass.number}(ARGUMENTS, memory, &team, v);
%     endif
%   endfor
%   if transform.is_staged
    stage_result${transform.number}(team, v);
%   endif
% endfor

% if stores_by_group
    store_by_group(ARGUMENTS, memory);
% else
    store(ARGUMENTS, team, v);
% endif
}

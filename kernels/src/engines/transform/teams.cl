% from "blocks/local_memory.cl" import exact_mark, local_memory
// A team transforms a line. Each member holds the points of some butterflies in registers, and between passes they
// change hands through local memory.

${exact_mark()}
#define TEAM ${team}
#define LINES (GROUP_SIZE / TEAM)
#define HELD ${held}

// A work-item's line, and its place in that line's team.
typedef struct {
    place_t start;
    LOCAL_MEM_ARG value_t* room;
    uint member;
    bool has_line;
} seat_t;

CLUDA_FUNCTION seat_t seat_at(PARAMETERS, LOCAL_MEM_ARG uchar* memory, uint own, uint member) {
    const index_t line = (index_t)GID_0 * LINES + own;
    seat_t seat;
    seat.start = along_outer(ARGUMENTS, origin(ARGUMENTS), least(line, lines - 1));
    seat.room = (LOCAL_MEM_ARG value_t*)memory + own * ${pitch};
    seat.member = member;
    seat.has_line = line < lines;
    return seat;
}

// Neighbouring work-items take what is side by side in memory, which is points or else lines.
CLUDA_FUNCTION seat_t take_seat(PARAMETERS, LOCAL_MEM_ARG uchar* memory, bool across) {
    const uint id = LID_0;
    return seat_at(ARGUMENTS, memory, across ? id % LINES : id / TEAM, across ? id / LINES : id % TEAM);
}

CLUDA_FUNCTION value_t narrowed(complex_t a) {
    const value_t value = {a.x, a.y};
    return value;
}

<%# Runs the body for each of a member's butterflies of a pass, whose points are `own`. #%>
% macro each_butterfly(pass)
    UNROLL for (int b = 0; b * TEAM < ${pass.butterflies}; b++) {
        const uint number = seat.member + b * TEAM;
        complex_t* const own = v + b * ${pass.radix};
        if ((b + 1) * TEAM > ${pass.butterflies} && number >= ${pass.butterflies}) break;
${caller() | trim("\n")}
    }
% endmacro
<%# Leaves the points of a last pass in order in local memory. #%>
% macro share_spectrum(pass)
    LOCAL_BARRIER;
%   call each_butterfly(pass)
        UNROLL for (int k = 0; k < ${pass.radix}; k++) seat.room[number + k * ${pass.butterflies}] = narrowed(own[k]);
%   endcall
    CLUDA_FULL_BARRIER;<%%- endmacro %%>
<%# Runs a link on the points that the first or the last pass gives a member. The body sets the `result` of a `point`,
    from its `spectrum`. If the link is too large to write out for each, they go through memory. #%>
% macro each_point(pass, link, result_type)
%   set count = "%d * %d" | format((pass.butterflies + team - 1) // team, pass.radix)
%   if link.reads_opposite
${share_spectrum(pass)}
%   endif
    if (seat.has_line) {
        complex_t values[HELD];
        ${result_type} results[HELD];
        UNROLL for (int j = 0; j < ${count}; j++) values[j] = v[j];
%   for is_computing in [true, false]
        ${"ROLLED" if link.is_rolled and is_computing else "UNROLL"} for (uint j = 0; j < ${count}; j++) {
            const uint number = seat.member + j / ${pass.radix} * TEAM, point = number + j % ${pass.radix} * ${pass.butterflies};
            if (${pass.butterflies} % TEAM && number >= ${pass.butterflies}) break;
%     if is_computing
            spectrum_t spectrum;
            spectrum.f0 = narrowed(values[j]);
            spectrum.f1 = ${"seat.room[point ? LEN - point : 0]" if link.reads_opposite else "spectrum.f0"};
%     endif
            ${caller(is_computing) | trim}
        }
%   endfor
    }
% endmacro
KERNEL CLUDA_SHARES_UNIT(GROUP_SIZE, ${resident}) void transform(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
${local_memory(local_bytes, exact_architecture)}
    complex_t v[HELD], twists[DOUBLINGS];
    UNROLL for (int j = 0; j < HELD; j++) v[j] = pair(0, 0);
    seat_t seat = take_seat(ARGUMENTS, memory, ${transforms[0][0].across | int});
% for passes in transforms
%   set transform = loop.index0

%   call(is_computing) each_point(passes[0], links[transform], "value_t")
        ${"results[j] = link%d(ARGUMENTS, seat.start, point, spectrum);" | format(transform) if is_computing else "v[j] = widened(results[j]);"}
%   endcall
%   for pass in passes
%     set name = "pass%d_%d" | format(transform, loop.index0)
%     if pass.is_twisted
%       call(bit, steps) each_doubling(pass)
    twists[${bit}] = widened(round_circle(ARGUMENTS, twist_at(ARGUMENTS, seat.start) * ${steps}));
%       endcall
%     endif
%     call each_butterfly(pass)
        ${name}(ARGUMENTS, own, number, twists);
%     endcall
%     if not loop.last
%       set next, block = passes[loop.index], pass.done * pass.radix
%       if transform or not loop.first
    LOCAL_BARRIER;
%       endif
%       call each_butterfly(pass)
        LOCAL_MEM_ARG value_t* const to = seat.room + number / ${pass.done} * ${block + pass.padding} + number % ${pass.done};
        UNROLL for (int k = 0; k < ${pass.radix}; k++) to[k * ${pass.done}] = narrowed(own[k]);
%       endcall
    // This also keeps the output from overwriting what another member has yet to read.
    CLUDA_FULL_BARRIER;
%       if next.across != pass.across
    seat = take_seat(ARGUMENTS, memory, ${next.across | int});
%       endif
%       call each_butterfly(next)
        LOCAL_MEM_ARG const value_t* const from = seat.room + number + number / ${block} * ${pass.padding};
        UNROLL for (int j = 0; j < ${next.radix}; j++) own[j] = widened(from[j * ${next.butterflies // block * (block + pass.padding)}]);
%       endcall
%     endif
%   endfor
% endfor

    // All that the output reads is asked for before any of it is stored.
% if is_swept
${share_spectrum(transforms[-1][-1])}
    // The whole work-group goes through its lines' points in order.
    item_t results[HELD];
%   for is_computing in [true, false]
    ${"ROLLED" if links[-1].is_rolled and is_computing else "UNROLL"} for (uint j = 0; j * TEAM < LEN; j++) {
        const uint turn = (uint)LID_0 + j * GROUP_SIZE, point = turn % LEN;
        seat = seat_at(ARGUMENTS, memory, turn / LEN, point);
        if (!seat.has_line || (LEN % TEAM && turn >= LINES * LEN)) continue;
%     if is_computing
        const spectrum_t spectrum = {seat.room[point], seat.room[point ? LEN - point : 0]};
        results[j] = compute_item(ARGUMENTS, seat.start, point, spectrum);
%     else
        store_item(ARGUMENTS, along_inner(ARGUMENTS, seat.start, point), results[j]);
%     endif
    }
%   endfor
% else
%   call(is_computing) each_point(transforms[-1][-1], links[-1], "item_t")
    ${"results[j] = compute_item(ARGUMENTS, seat.start, point, spectrum);" if is_computing else "store_item(ARGUMENTS, along_inner(ARGUMENTS, seat.start, point), results[j]);"}
%   endcall
% endif
}

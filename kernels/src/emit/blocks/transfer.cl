% from "blocks/walk.cl" import define_walk
<%# Defines how one of `staging.cl`'s buffers is moved. Each work-item finds its stop once, and sweeps along one loop from there. #%>
% set own, T = streams[buffer.local].name, streams[buffer.local].type
% set global = streams[buffer.stream].name if buffer.stream is defined else none
% set per_vector = 16 // streams[buffer.local].size
% set swept = buffer.walk.loops | selectattr("is_swept") | first
${define_walk("visit_" ~ own, buffer.walk)}
% if buffer.is_vectors
// An aligned vector that overlaps a run, and those of its elements that belong to that.
typedef struct { index_t offset; int place, begin, end; } vector_${own}_t;

CLUDA_FUNCTION vector_${own}_t vector_of_${own}(PARAMETERS, visit_t visit, int step) {
    const place_t at = along_axis${swept.axis}(ARGUMENTS, visit.at, step);
%   if swept.block is defined
    const int shift = visit.at.${global} & ${per_vector - 1 if buffer.is_shifted else 0}, done = step, left = visit.length - step;
%   else
    const int shift = at.${global} & ${per_vector - 1 if buffer.is_shifted else 0}, done = visit.done, left = step < visit.length ? visit.left : -${per_vector};
%   endif
    const vector_${own}_t vector = {at.${global} - shift, (int)at.${own} - shift, done ? 0 : shift, left + shift};
    return vector;
}

%   set end = "visit.length" ~ (" + " ~ (per_vector - 1) if swept.block is defined and buffer.is_shifted else "")
% elif not buffer.is_stored
CLUDA_FUNCTION ${T} value_of_${own}(PARAMETERS, place_t at) {
%   if global
    return ${global}[at.${global}];
%   else
    const item_t e = load_item(ARGUMENTS, at);
${code[buffer.root]}
%   endif
}

% endif
CLUDA_FUNCTION void sweep_${own}(PARAMETERS, GROUP_MEM_ARG ${T}* buffer, visit_t visit) {
    const int stride = ${buffer.stride if group_size > 1 else 1};
% if buffer.is_vectors and buffer.is_stored
    ROLLED for (int step = visit.first; step < ${end}; step += stride) {
        const vector_${own}_t vector = vector_of_${own}(ARGUMENTS, visit, step);
        if (vector.begin == 0 && vector.end >= ${per_vector})
            *(GLOBAL_MEM uint4*)(${global} + vector.offset) = *(GROUP_MEM_ARG const uint4*)(buffer + vector.place);
        else ROLLED for (int j = vector.begin; j < least(vector.end, ${per_vector}); j++)
            ${global}[vector.offset + j] = buffer[vector.place + j];
    }
% elif buffer.is_vectors
    // A run's first and last vectors bring along their other elements, unless those lie beyond the whole operand.
    const index_t lowest = ${global}_origin - ${buffer.below}, highest = ${global}_origin + ${buffer.above};
    ROLLED for (int step = visit.first; step < ${end}; step += VECTOR_BATCH * stride) {
        uint4 held[VECTOR_BATCH];
        int places[VECTOR_BATCH];
        UNROLL for (int b = 0; b < VECTOR_BATCH; b++) {
            const vector_${own}_t vector = vector_of_${own}(ARGUMENTS, visit, step + b * stride);
            places[b] = -1;
            if (vector.end <= 0) continue;
            if (vector.offset >= lowest && vector.offset <= highest - ${per_vector - 1}) {
#if CLUDA_PTX >= 80
                asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                    :: "r"(LOCAL_ADDRESS(buffer + vector.place)), "l"(${global} + vector.offset) : "memory");
#else
                held[b] = *(GLOBAL_MEM const uint4*)(${global} + vector.offset), places[b] = vector.place;
#endif
            } else {
                ROLLED for (int j = vector.begin; j < least(vector.end, ${per_vector}); j++)
                    buffer[vector.place + j] = ${global}[vector.offset + j];
            }
        }
        UNROLL for (int b = 0; b < VECTOR_BATCH; b++)
            if (places[b] >= 0) *(GROUP_MEM_ARG uint4*)(buffer + places[b]) = held[b];
    }
% elif buffer.is_stored or group_size == 1
    UNROLL_BY_4 for (int step = visit.first; step < visit.length; step += stride) {
        const place_t at = along_axis${swept.axis}(ARGUMENTS, visit.at, step);
%   if buffer.is_stored
        ${global}[at.${global}] = buffer[at.${own}];
%   else
        buffer[at.${own}] = value_of_${own}(ARGUMENTS, at);
%   endif
    }
% else
    // A point past the end repeats the last, so that no branch keeps the loads of a batch from overlapping.
    ROLLED for (int step = visit.first; step < visit.length; step += ${buffer.batch} * stride) {
        ${T} held[${buffer.batch}];
        UNROLL for (int b = 0; b < ${buffer.batch}; b++)
            held[b] = value_of_${own}(ARGUMENTS, along_axis${swept.axis}(ARGUMENTS, visit.at, b ? least(step + b * stride, visit.length - 1) : step));
        UNROLL for (int b = 0; b < ${buffer.batch}; b++)
            if (step + b * stride < visit.length) buffer[along_axis${swept.axis}(ARGUMENTS, visit.at, step + b * stride).${own}] = held[b];
    }
% endif
}

CLUDA_FUNCTION void move_${own}(PARAMETERS, GROUP_MEM_ARG ${T}* buffer, tile_t tile) {
    ROLLED for (int number = ITEM_ID; number < ${buffer.walk.visits}; number += GROUP_SIZE) {
        const visit_t visit = visit_${own}(ARGUMENTS, tile, number);
        if (visit.exists) sweep_${own}(ARGUMENTS, buffer, visit);
    }
}


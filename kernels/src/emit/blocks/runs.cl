// Loops that a CPU's compiler can vectorise. A run is up to PACKET neighbouring points, which one work-item takes in
// one loop. That loop must see only unit strides and real numbers, so it has three steps:
//
// 1. `open_run` copies the strided inputs into the private arrays of a `packet_t`.
// 2. The loop reads each point with `get_from_run`, and leaves its results in those arrays with `set_in_run`.
// 3. `close_run` stores the results. The loop itself writes no global memory, so a compiler need not fear aliasing.

% if is_for_cpu
// For a run's private arrays, so that no vector lies across two cache lines.
#define VECTOR_ALIGNED __attribute__((aligned(64)))
#define ONE_BY_ONE _Pragma("clang loop vectorize(disable) unroll(disable)")
% else
#define VECTOR_ALIGNED
#define ONE_BY_ONE
% endif

% set in_runs = streams | selectattr("role", "ne", "position") | list
CLUDA_FUNCTION void open_run(PARAMETERS, place_t at, int width, packet_t* run) {
% for s in in_runs if s.role == "read" and s.spacing == "strided"
    for (int j = 0; j < width; j++) run->${s.name}[j] = ${s.name}[at.${s.name} + j * ${s.step}];
% endfor
}

% include "blocks/prefetch.cl"
CLUDA_FUNCTION void prefetch_run(PARAMETERS, place_t at, int width) {
% for s in in_runs if s.role == "read" and s.spacing == "contiguous"
    prefetch_bytes(${s.name} + at.${s.name}, PAGE_BYTES, width * ${s.size});
% endfor
}

// A complex number moves as two reals, since a compiler does not vectorise a loop over values that are vectors already.
CLUDA_FUNCTION item_t get_from_run(PARAMETERS, place_t at, const packet_t* run, int j) {
    item_t e;
% for s in streams if s.role != "write"
%   set is_copied = s.spacing in ["strided", "transposed"]
%   set index = 0 if s.spacing == "constant" else "j"
%   if s.role == "position"
    e.${s.name} = at.${s.name} + j * ${s.step};
%   elif s.part and is_copied
    e.${s.name} = COMPLEX_CTR(${s.type})(((const ${s.part}*)run->${s.name})[2 * j], ((const ${s.part}*)run->${s.name})[2 * j + 1]);
%   elif s.part
    e.${s.name} = COMPLEX_CTR(${s.type})(
        ((GLOBAL_MEM const ${s.part}*)(${s.name} + at.${s.name}))[2 * ${index}],
        ((GLOBAL_MEM const ${s.part}*)(${s.name} + at.${s.name}))[2 * ${index} + 1]);
%   elif is_copied
    e.${s.name} = run->${s.name}[j];
%   else
    e.${s.name} = (${s.name} + at.${s.name})[${index}];
%   endif
% endfor
    return e;
}

CLUDA_FUNCTION void set_in_run(packet_t* run, int j, item_t e) {
% for s in in_runs if s.role == "write"
%   if s.part
    ((${s.part}*)run->${s.name})[2 * j] = e.${s.name}.x, ((${s.part}*)run->${s.name})[2 * j + 1] = e.${s.name}.y;
%   else
    run->${s.name}[j] = e.${s.name};
%   endif
% endfor
}

CLUDA_FUNCTION void close_run(PARAMETERS, place_t at, int width, const packet_t* run) {
% for s in in_runs if s.role == "write"
%   if s.part
    for (int j = 0; j < width; j++) {
        GLOBAL_MEM ${s.part}* const to = (GLOBAL_MEM ${s.part}*)(${s.name} + at.${s.name} + j * ${s.step});
        to[0] = ((const ${s.part}*)run->${s.name})[2 * j], to[1] = ((const ${s.part}*)run->${s.name})[2 * j + 1];
    }
%   else
    for (int j = 0; j < width; j++) ${s.name}[at.${s.name} + j * ${s.step}] = run->${s.name}[j];
%   endif
% endfor
}

// The length of the run that starts at an index of the inner axes. It stops at `end`, and at the end of the last axis.
CLUDA_FUNCTION int run_width(PARAMETERS, index_t index, index_t end) {
% if inner | length > 1
%   set last = inner | last
    end = least(end, (quotient(index, extent${last}, magic${last}) + 1) * extent${last});
% endif
    return least(end - index, PACKET);
}


// A run is up to PACKET neighbouring points, which a lone work-item takes in one loop that a compiler makes vectors of.
// So that it can, strided operands are copied first, results are stored afterwards, and a complex number moves as two reals.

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

CLUDA_FUNCTION item_t get_from_run(PARAMETERS, place_t at, const packet_t* run, int j) {
    item_t e;
% for s in streams if s.role != "write"
%   set from, space = ["run->" ~ s.name, ""] if s.spacing in ["strided", "transposed"] else ["(" ~ s.name ~ " + at." ~ s.name ~ ")", "GLOBAL_MEM "]
%   set index = "0" if s.spacing == "constant" else "j"
%   if s.role == "position"
    e.${s.name} = at.${s.name} + j * ${s.step};
%   elif s.part
    e.${s.name} = COMPLEX_CTR(${s.type})(((${space}const ${s.part}*)${from})[2 * ${index}], ((${space}const ${s.part}*)${from})[2 * ${index} + 1]);
%   else
    e.${s.name} = ${from}[${index}];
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

// The longest run from an index of the inner axes that stops at `end`, and where the last of those axes does.
CLUDA_FUNCTION int run_width(PARAMETERS, index_t index, index_t end) {
% if inner | length > 1
%   set last = inner | last
    end = least(end, (quotient(index, extent${last}, magic${last}) + 1) * extent${last});
% endif
    return least(end - index, PACKET);
}


% include "blocks/runs.cl"
% if code.displacements is defined
%   from "blocks/state_type.cl" import state_type
// Computes a run in pieces, within each of which every gather's index is its position plus a constant displacement, so
// that the loop over a piece vectorises with plain loads. pieces.rs has the invariant.
${state_type("state_t", types.displacements)}
// A piece that is shorter than this is not worth finding.
#define SHORTEST_PIECE 8

CLUDA_FUNCTION state_t displacements(PARAMETERS, place_t at, int j) {
    const item_t e = load_item(ARGUMENTS, along_packet(ARGUMENTS, at, j));
${code.displacements}
}

CLUDA_FUNCTION bool is_in_piece(PARAMETERS, place_t at, int j, state_t piece) {
    const state_t own = displacements(ARGUMENTS, at, j);
    return <%% for field in range(types.displacements | length) %%>${" & " if field}(own.f${field} == piece.f${field})<%% endfor %%>;
}

CLUDA_FUNCTION item_t compute_in_piece(PARAMETERS, item_t e, state_t piece) {
${code.piece_output}
    return e;
}

%   if masked_pointers
${state_type("offsets_t", types.masked_offsets)}
CLUDA_FUNCTION offsets_t masked_offsets(PARAMETERS, item_t e) {
    typedef offsets_t state_t;
${code.masked_offsets}
}

CLUDA_FUNCTION void prefetch_piece(PARAMETERS, place_t at, int begin, int end) {
    const offsets_t offsets = masked_offsets(ARGUMENTS, load_item(ARGUMENTS, along_packet(ARGUMENTS, at, begin)));
%     for pointer in masked_pointers
    prefetch_bytes(p${pointer} + offsets.f${loop.index0}, PAGE_BYTES, (end - begin) * sizeof(*p${pointer}));
%     endfor
}

%   endif
CLUDA_FUNCTION void compute_run(PARAMETERS, place_t at, int width, packet_t* run) {
    for (int begin = 0, end; begin < width; begin = end) {
        const state_t piece = displacements(ARGUMENTS, at, begin);
        // A binary search for the piece's end: it has the points before `end`, and none from `beyond` on. Most pieces
        // reach the end of the run or are single points, so the first two probes test for those.
        int beyond = width;
        end = begin + 1;
        for (int probe = width - 1, probes = 0; end < beyond; probe = probes++ ? (end + beyond) / 2 : end) {
            if (is_in_piece(ARGUMENTS, at, probe, piece)) end = probe + 1;
            else beyond = probe;
        }
        if (end - begin >= SHORTEST_PIECE) {
%   if masked_pointers
            prefetch_piece(ARGUMENTS, at, begin, end);
%   endif
            EACH_LANE for (int j = begin; j < end; j++) set_in_run(run, j, compute_in_piece(ARGUMENTS, get_from_run(ARGUMENTS, at, run, j), piece));
        } else {
            end = least(begin + SHORTEST_PIECE, width);
            ONE_BY_ONE for (int j = begin; j < end; j++) set_in_run(run, j, compute_item(ARGUMENTS, get_from_run(ARGUMENTS, at, run, j)));
        }
    }
}
% else
CLUDA_FUNCTION void compute_run(PARAMETERS, place_t at, int width, packet_t* run) {
    EACH_LANE for (int j = 0; j < width; j++) set_in_run(run, j, compute_item(ARGUMENTS, get_from_run(ARGUMENTS, at, run, j)));
}
% endif


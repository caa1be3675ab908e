% from "blocks/local_memory.cl" import local_memory
// The kernel of the staged form: fetch a tile into local memory, run the phases of its rows there, and store the results.

CLUDA_FUNCTION void run_segment(PARAMETERS, local_t memory, tile_t tile, index_t number, segment_t segment) {
    progress_t progress = {0};
% if is_single and cut_axis is defined
    progress.totals.chunk = tile.number${cut_axis};
% endif
% for phase in range(phases) if has_teams or phase not in scans
%   set total = "progress.totals.phase" ~ phase
    if (segment.count > 0) ${total} = fold_segment${phase}(ARGUMENTS, memory, segment, progress);
%   if has_teams
    ${total} = scan_team${phase}(ARGUMENTS, memory, segment, ${total}, &progress.prefixes.phase${phase});
%   endif
% endfor
% if looks_back
    const state0_t carry = find_carry(ARGUMENTS, memory, tile, number, segment, progress.totals.phase0);
% endif
    if (segment.count <= 0) return;
% if looks_back or code.carry is defined
    if (progress.totals.chunk > 0) {
%   if not looks_back
        const state0_t carry = read_carry(ARGUMENTS, load_staged(ARGUMENTS, memory, segment.start), progress.totals.chunk);
%   endif
        progress.prefixes.phase0 = segment.has_prefix ? combine0(ARGUMENTS, carry, progress.prefixes.phase0) : carry;
        segment.has_prefix = true;
    }
% endif
    write_segment(ARGUMENTS, memory, segment, progress);
}

KERNEL CLUDA_LAUNCH_BOUNDS(GROUP_SIZE, ${groups_per_unit}) void ${kernel}(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
${local_memory(local_bytes, exact_architecture)}
% if looks_back
    if (LID_0 == 0) *(LOCAL_MEM_ARG uint*)memory = draw_ticket(ARGUMENTS);
    LOCAL_BARRIER;
    const index_t number = *(LOCAL_MEM_ARG volatile uint*)memory;
% else
    const index_t number = GID_0;
% endif
    const tile_t tile = find_tile(ARGUMENTS, number);
    fetch_tile(ARGUMENTS, memory, tile);
% if has_teams
    run_segment(ARGUMENTS, memory, tile, number, find_segment(ARGUMENTS, tile, LID_0));
% else
    ROLLED for (int row = LID_0; row < ${row_walk.visits}; row += GROUP_SIZE)
        run_segment(ARGUMENTS, memory, tile, number, find_segment(ARGUMENTS, tile, row));
% endif
    store_tile(ARGUMENTS, memory, tile);
}

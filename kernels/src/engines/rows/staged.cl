% from "blocks/local_memory.cl" import local_memory
CLUDA_FUNCTION void run_segment(PARAMETERS, local_t memory, tile_t tile, index_t number, segment_t segment) {
    progress_t progress = {0};
% if is_single and cut_axis is defined
    progress.totals.chunk = tile.number${cut_axis};
% endif
% for stage in range(stages) if has_teams or stage not in scans
%   set total = "progress.totals.stage" ~ stage
    if (segment.count > 0) ${total} = fold_segment${stage}(ARGUMENTS, memory, segment, progress);
%   if has_teams
    ${total} = scan_team${stage}(ARGUMENTS, memory, segment, ${total}, &progress.prefixes.stage${stage});
%   endif
% endfor
% if looks_back
    const state0_t carry = find_carry(ARGUMENTS, memory, tile, number, segment, progress.totals.stage0);
% endif
    if (segment.count <= 0) return;
% if looks_back or code.carry is defined
    if (progress.totals.chunk > 0) {
%   if not looks_back
        const state0_t carry = read_carry(ARGUMENTS, load_staged(ARGUMENTS, memory, segment.start), progress.totals.chunk);
%   endif
        progress.prefixes.stage0 = segment.has_prefix ? combine0(ARGUMENTS, carry, progress.prefixes.stage0) : carry;
        segment.has_prefix = true;
    }
% endif
    write_segment(ARGUMENTS, memory, segment, progress);
}

KERNEL CLUDA_SHARES_UNIT(GROUP_SIZE, ${[[1024 // group_size if is_light else 512 // group_size, 1] | max, 6] | min}) void ${kernel}(KERNEL_PARAMETERS) {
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

% include "blocks/subgroup_barrier.cl"
// A work-group takes one tile after another. It fetches slabs AHEAD of those that it multiplies, also across tiles.

#define STAGES ${stages}
#define STAGE_BYTES ${stage_bytes}
#define AHEAD ${ahead}
% if left.is_copied or right.is_copied
#define COMMIT_COPIES asm volatile("cp.async.commit_group;" ::: "memory")
#define AWAIT_COPIES asm volatile("cp.async.wait_group ${ahead - 1};" ::: "memory")
% else
#define COMMIT_COPIES
#define AWAIT_COPIES
% endif

// The next slabs to fetch, and how many points are left from them to the end of each axis.
typedef struct {
    index_t tile, slabs_left, deep;
    place_t left, right;
    int left_across, right_across;
} cursor_t;

CLUDA_FUNCTION cursor_t start_of_tile(PARAMETERS, index_t number) {
    const tile_t tile = find_tile(ARGUMENTS, least(number, tiles - 1), ${left.span}, ${right.span});
    cursor_t next;
    next.tile = number;
    next.slabs_left = slabs;
    next.deep = number < tiles ? tile.last - tile.first : 0;
    next.left = along_left(ARGUMENTS, tile.at, tile.row, tile.first);
    next.right = along_right(ARGUMENTS, tile.at, tile.column, tile.first);
    next.left_across = least(rows - tile.row, ${left.span});
    next.right_across = least(columns - tile.column, ${right.span});
    return next;
}

CLUDA_FUNCTION cursor_t advance(PARAMETERS, cursor_t next) {
    if (--next.slabs_left == 0) return start_of_tile(ARGUMENTS, next.tile + groups);
    next.deep -= SLAB_DEPTH;
    next.left = along_left(ARGUMENTS, next.left, 0, SLAB_DEPTH);
    next.right = along_right(ARGUMENTS, next.right, 0, SLAB_DEPTH);
    return next;
}

// A piece is a few blocks side by side. It goes through local memory, so that lanes can write packets, and so that the
// output's code is there once for all the pieces.
#define PIECE_BLOCKS ${piece_blocks}
#define PIECES (BLOCKS_DOWN * BLOCKS_ACROSS / PIECE_BLOCKS)
#define LANES_ACROSS (16 * PIECE_BLOCKS / PARTS / PACKET)
#define LANES_DOWN (SUBGROUP_SIZE / LANES_ACROSS)
#define BATCH ${batch}
% set vectors = packet * parts * part_bytes // 16

typedef union {
% if vectors
    uint4 vectors[${vectors}];
% endif
    part_t parts[PACKET * PARTS];
} row_t;

CLUDA_FUNCTION void read_row(row_t* row, LOCAL_MEM_ARG const part_t* from) {
% if vectors
    UNROLL for (int v = 0; v < ${vectors}; v++) row->vectors[v] = ((LOCAL_MEM_ARG const uint4*)from)[v];
% else
    UNROLL for (int j = 0; j < PACKET * PARTS; j++) row->parts[j] = from[j];
% endif
}

// The place of a packet so many rows below the first of a batch. Rows that come in runs are not evenly spaced.
% if row_jump
#define PACKET_BELOW(down) result_at(ARGUMENTS, at, row + first + (down), column + across)
% else
#define PACKET_BELOW(down) result_at(ARGUMENTS, start, down, 0)
% endif

// Runs the output on a piece whose first sum is at a row and a column.
CLUDA_FUNCTION void write_piece(PARAMETERS, place_t at, index_t row, index_t column, LOCAL_MEM_ARG const part_t* piece, uint lane) {
    const int across = lane % LANES_ACROSS * PACKET;
    const int height = column + across < columns ? least(rows - row, 16 / PARTS) : 0;
    ROLLED for (int top = 0; top < 16 / PARTS; top += BATCH * LANES_DOWN) {
        const int first = top + lane / LANES_ACROSS;
        const place_t start = result_at(ARGUMENTS, at, row + first, column + across);
        packet_t packets[BATCH];
        UNROLL for (int b = 0; b < BATCH; b++)
            if (first + b * LANES_DOWN < height) load_packet(ARGUMENTS, PACKET_BELOW(b * LANES_DOWN), &packets[b]);
        UNROLL for (int b = 0; b < BATCH; b++) {
            if (first + b * LANES_DOWN >= height) continue;
            row_t sums[PARTS];
            UNROLL for (int p = 0; p < PARTS; p++)
                read_row(&sums[p], piece + ((first + b * LANES_DOWN) * PARTS + p) * PIECE_PITCH + across * PARTS);
            UNROLL for (int j = 0; j < PACKET; j++) {
                const state_t total = total_at(sums[0].parts, sums[PARTS - 1].parts, j);
                set_item(&packets[b], j, write_total(ARGUMENTS, get_item(&packets[b], j), total));
            }
            store_packet(ARGUMENTS, PACKET_BELOW(b * LANES_DOWN), &packets[b]);
        }
    }
}

% for port in ports
#define ${port.name | upper}_SLAB ARGUMENTS, next.${port.name}, next.${port.name}_across, least(next.deep, SLAB_DEPTH), filled
% endfor
% for name, is_copied in [("LOAD_RUNS", false), ("COPY_EDGES", true)]
#define ${name} <%% for port in ports if port.is_copied == is_copied %%>fetch_${port.name}(${port.name | upper}_SLAB, &${port.name}_runs); <%% endfor %%>
% endfor
#define COPY(share, shares) <%% for port in ports if port.is_copied %%>copy_${port.name}(${port.name | upper}_SLAB, share, shares); <%% endfor %%>
#define PLACE_RUNS place_left(filled, &left_runs), place_right(filled, &right_runs)

KERNEL CLUDA_SHARES_UNIT(GROUP_SIZE, ${resident}) void ${kernel_name}(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
${local_memory(local_bytes, exact_architecture)}
    const uint subgroup = (uint)LID_0 / SUBGROUP_SIZE;
    seat_t seat;
    seat.lane = (uint)LID_0 % SUBGROUP_SIZE;
    seat.left = subgroup / ${subgroups_across} * 16 * BLOCKS_DOWN;
    seat.right = subgroup % ${subgroups_across} * 16 * BLOCKS_ACROSS;
    LOCAL_MEM_ARG part_t* const piece = (LOCAL_MEM_ARG part_t*)(memory + STAGES * STAGE_BYTES) + subgroup * 16 * PIECE_PITCH;

    left_runs_t left_runs;
    right_runs_t right_runs;
    cursor_t next = start_of_tile(ARGUMENTS, GID_0);
    ROLLED for (int early = 0; early < AHEAD; early++) {
        const local_t filled = memory + early * STAGE_BYTES;
        COPY(0, 1);
        COPY_EDGES;
        LOAD_RUNS;
        PLACE_RUNS;
        COMMIT_COPIES;
        next = advance(ARGUMENTS, next);
    }

    uint stage = 0;
    ROLLED for (index_t number = GID_0; number < tiles; number += groups) {
        sums_t sums;
        UNROLL for (int b = 0; b < BLOCKS_DOWN * BLOCKS_ACROSS; b++)
            UNROLL for (int j = 0; j < 8; j++) sums.blocks[b][j] = 0;
        ROLLED for (index_t slab = 0; slab < slabs; slab++) {
            const local_t ready = memory + stage * STAGE_BYTES;
            const local_t filled = memory + (stage < STAGES - AHEAD ? stage + AHEAD : stage + AHEAD - STAGES) * STAGE_BYTES;
            AWAIT_COPIES;
            publish_slabs();
            LOCAL_BARRIER;
            LOAD_RUNS;
            UNROLL for (int slice = 0; slice < SLICES; slice++) {
                multiply_slice(&sums, ready, seat, slice);
                if (slice < COPYING_SLICES) { COPY(slice, COPYING_SLICES); }
            }
            COPY_EDGES;
            COMMIT_COPIES;
            PLACE_RUNS;
            next = advance(ARGUMENTS, next);
            stage = stage + 1 < STAGES ? stage + 1 : 0;
            finish_slabs();
        }
        finish_sums(&sums);

        const tile_t tile = find_tile(ARGUMENTS, number, ${left.span}, ${right.span});
        ROLLED for (uint first = 0; first < PIECES * PIECE_BLOCKS; first += PIECE_BLOCKS) {
            SUBGROUP_BARRIER;
            // Registers have no addresses, so each piece has code of its own.
            switch (first) {
% for first in range(0, left.blocks * right.blocks, piece_blocks)
            case ${first}:
                UNROLL for (int b = 0; b < PIECE_BLOCKS; b++) spread_block(piece + 16 * b, sums.blocks[${first} + b], seat.lane);
                break;
% endfor
            }
            SUBGROUP_BARRIER;
            const index_t row = tile.row + (seat.left + first / BLOCKS_ACROSS * 16) / PARTS;
            const index_t column = tile.column + (seat.right + first % BLOCKS_ACROSS * 16) / PARTS;
            write_piece(ARGUMENTS, tile.at, row, column, piece, seat.lane);
        }
    }
}

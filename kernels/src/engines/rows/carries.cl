% if looks_back
typedef state0_t state_t;
%   include "blocks/tiles.cl"
%   include "blocks/status.cl"
// Look-back by a fixed tree, so that floats come out with the same bits on every run and no tile waits on a long chain.
//
// At level 0 a block is one tile of a row, and each higher level's blocks are RADIX of the level below. What precedes a
// tile is, from the top level down, the earlier siblings of each block that it is in. A block's total is published by its
// last tile, which needs only the levels below for that. Tiles are handed out by ticket, so all those are running.

#define RADIX_BITS ${radix_bits}
#define RADIX (1 << RADIX_BITS)

// The state of a row before the tile that has this number, given the row's total within it. The whole work-group calls this.
CLUDA_FUNCTION state_t find_carry(PARAMETERS, local_t memory, tile_t tile, index_t number, segment_t segment, state_t total) {
    const int rows = ${row_walk.visits};
    LOCAL_MEM_ARG state_t* const seen = (LOCAL_MEM_ARG state_t*)memory + segment.row;
    const index_t chunk = tile.number${cut_axis};
    state_t carry = {0};
    bool has_carry = false, ends_block = !tile.is_last${cut_axis};
    ROLLED for (int level = 0; level < levels; level++) {
        const int bits = level * RADIX_BITS, earlier = chunk >> bits & (RADIX - 1);
        if (ends_block && segment.count > 0 && segment.member == 0)
            publish(ARGUMENTS, (level * tiles + number) * rows + segment.row, TOTAL_TAG, has_carry ? combine0(ARGUMENTS, carry, total) : total);
        ends_block &= earlier == RADIX - 1;

        ROLLED for (int back = segment.member; segment.count > 0 && back < earlier; back += segment.members) {
            const index_t last_chunk = (((chunk >> bits) - back) << bits) - 1;
            const index_t publisher = number - (chunk - last_chunk) * chunk_pitch;
            state_t state;
            while (!peek(ARGUMENTS, (level * tiles + publisher) * rows + segment.row, &state)) {
#if CLUDA_PTX >= 70
                asm volatile("nanosleep.u32 100;");
#endif
            }
            seen[back * rows] = state;
        }
        LOCAL_BARRIER;
        ROLLED for (int back = 0; segment.count > 0 && back < earlier; back++) {
            carry = has_carry ? combine0(ARGUMENTS, seen[back * rows], carry) : seen[back * rows];
            has_carry = true;
        }
        LOCAL_BARRIER;
    }
    return carry;
}

% elif code.carry is defined
// The state of everything before a chunk, which an earlier pass has worked out.
CLUDA_FUNCTION state0_t read_carry(PARAMETERS, item_t e, index_t chunk) {
    typedef state0_t state_t;
${code.carry}
}

% endif

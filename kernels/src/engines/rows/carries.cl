% if looks_back
typedef state0_t state_t;
%   include "blocks/tiles.cl"
%   include "blocks/status.cl"
// The carry of a scan whose rows span several tiles, in one launch. This is decoupled look-back (Merrill and Garland,
// 2016) over a fixed tree instead of a chain, so floats come out with the same bits on every run, and a tile waits for
// at most RADIX - 1 totals at each level.
//
// At level 0 a block is one tile of a row, and a block of each higher level is RADIX blocks of the level below. A
// tile's carry is the fold of the earlier siblings of every block that holds the tile. The last tile of a block
// publishes the block's total, for which it needs only the lower levels. Tiles are numbered by an atomic ticket, so
// every tile that is waited for is already running.

#define RADIX_BITS ${radix_bits}
#define RADIX (1 << RADIX_BITS)

// Gives the fold of a row's points before tile `number`. `total` is the fold of the row's points within that tile. The
// whole work-group must call this.
CLUDA_FUNCTION state_t find_carry(PARAMETERS, local_t memory, tile_t tile, index_t number, segment_t segment, state_t total) {
    const int rows = ${row_walk.visits};
    LOCAL_MEM_ARG state_t* const seen = (LOCAL_MEM_ARG state_t*)memory + segment.row;
    const index_t chunk = tile.number${cut_axis};
    state_t carry = {0};
    bool has_carry = false, ends_block = !tile.is_last${cut_axis};
    ROLLED for (int level = 0; level < levels; level++) {
        const int bits = level * RADIX_BITS, earlier = chunk >> bits & (RADIX - 1);
        if (ends_block && segment.count > 0 && segment.rank == 0)
            publish(ARGUMENTS, (level * tiles + number) * rows + segment.row, TOTAL_TAG, has_carry ? combine0(ARGUMENTS, carry, total) : total);
        ends_block &= earlier == RADIX - 1;

        ROLLED for (int back = segment.rank; segment.count > 0 && back < earlier; back += segment.active) {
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
// Loads the fold of everything before a chunk, which an earlier pass has stored.
CLUDA_FUNCTION state0_t read_carry(PARAMETERS, item_t e, index_t chunk) {
    typedef state0_t state_t;
${code.carry}
}

% endif

% from "blocks/state_type.cl" import state_type
% from "blocks/each_point.cl" import each_point
% set sought = types.sought | length
#define BATCH ${batch}
#define SOUGHT ${sought}
#define KEY_BITS ${key_bits}
#define DIGIT_BITS ${digit_bits}
#define DIGITS (1 << DIGIT_BITS)
#define PASSES ((KEY_BITS + DIGIT_BITS - 1) / DIGIT_BITS)
// A lone work-item needs no barriers, and PoCL 3.1 aborts on one between loops that it has made vectors of.

typedef ${types.key[0]} bits_t;
${state_type("places_t", types.sought)}
${state_type("found_t", types.key * sought)}
CLUDA_FUNCTION bits_t read_key(PARAMETERS, item_t e) {
${code.key}
}

CLUDA_FUNCTION places_t sought_places(PARAMETERS) {
    typedef places_t state_t;
${code.sought}
}

% if code.tables is defined
CLUDA_FUNCTION GLOBAL_MEM uint* all_tables(PARAMETERS) {
${code.tables}
}

% endif
CLUDA_FUNCTION item_t write_found(PARAMETERS, item_t e, found_t found, places_t ties) {
${code.output}
    return e;
}

// Radix selection. A work-group counts digits of its chunk of a row, for each key that is sought.

// The bits that are known of the keys, those bits of each, and its place among the keys that have them.
typedef struct {
    bits_t known, prefix[SOUGHT];
    uint place[SOUGHT];
} search_t;

typedef struct {
    uint counts[SOUGHT * DIGITS];
    // The sums of each work-item's counts, and of each 16 of those.
    uint sums[GROUP_SIZE], block_sums[(GROUP_SIZE + 15) / 16];
    uint digit, place;
} shared_t;

// While no bits are known, the first counts serve all the keys.
CLUDA_FUNCTION void count_key(GROUP_MEM_ARG shared_t* room, const search_t* search, int shift, bits_t key) {
    UNROLL for (int s = 0; s < SOUGHT; s++) {
        GROUP_MEM_ARG uint* const count = room->counts + s * DIGITS + (int)(key >> shift & (DIGITS - 1));
        if ((key & search->known) == search->prefix[s] && (s == 0 || search->known))
            ${"++*count" if group_size == 1 else "cluda_atomic_add32(count, 1u)"};
    }
}

// Leaves in the room which digit has a place, by some counts, and the place among those that have it.
CLUDA_FUNCTION void find_digit(GROUP_MEM_ARG shared_t* room, int first_count, uint place) {
    const int id = ITEM_ID, share = DIGITS / GROUP_SIZE;
    GROUP_MEM_ARG const uint* const own = room->counts + first_count + id * share;
    uint sum = 0, before = 0;
    for (int k = 0; k < share; k++) sum += own[k];
    room->sums[id] = sum;
    GROUP_BARRIER;
    for (int other = id & -16; other < id; other++) before += room->sums[other];
    if (id % 16 == 15) room->block_sums[id / 16] = before + sum;
    GROUP_BARRIER;
    for (int block = 0; block < id / 16; block++) before += room->block_sums[block];
    for (int k = 0; k < share && place - before < sum; k++) {
        if (place - before < own[k]) room->digit = id * share + k, room->place = place - before;
        before += own[k], sum -= own[k];
    }
    GROUP_BARRIER;
}

// The last digit may take in bits that are known.
CLUDA_FUNCTION int shift_of(int pass) { return KEY_BITS - least((pass + 1) * DIGIT_BITS, KEY_BITS); }

CLUDA_FUNCTION void count_chunk(PARAMETERS, GROUP_MEM_ARG shared_t* room, const search_t* search, int pass, place_t start, index_t begin) {
    const int id = ITEM_ID, shift = shift_of(pass);
    for (int slot = id; slot < SOUGHT * DIGITS; slot += GROUP_SIZE) room->counts[slot] = 0;
    GROUP_BARRIER;
% call(e) each_point("begin", "begin + least(length - begin, chunk_length)")
count_key(room, search, shift, read_key(ARGUMENTS, ${e}));
% endcall
    GROUP_BARRIER;
}

// Finds the next digit of each key, from a pass's counts of the whole row.
CLUDA_FUNCTION void narrow_search(GROUP_MEM_ARG shared_t* room, search_t* search, int pass) {
    UNROLL for (int s = 0; s < SOUGHT; s++) {
        find_digit(room, pass ? s * DIGITS : 0, search->place[s]);
        search->prefix[s] |= (bits_t)room->digit << shift_of(pass);
        search->place[s] = room->place;
    }
    search->known = ~(bits_t)0 << shift_of(pass);
}

% include "entry.cl"
{
    UNPACK_INDICES;
    GROUP_MEM shared_t room;
    const int id = ITEM_ID;
    FOR_EACH_GROUP(group) {
        const index_t row = quotient(group, chunks, chunks_magic);
        const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), row);
        const places_t places = sought_places(ARGUMENTS);
        search_t search = {0, {0}, {<%% for s in range(sought) %%>places.f${s}, <%% endfor %%>}};
% if code.tables is defined
        GLOBAL_MEM uint* table = all_tables(ARGUMENTS) + row * PASSES * SOUGHT * DIGITS;
        ROLLED for (int pass = 0; pass < passes_done; pass++, table += SOUGHT * DIGITS) {
            for (int slot = id; slot < SOUGHT * DIGITS; slot += GROUP_SIZE) room.counts[slot] = table[slot];
            GROUP_BARRIER;
            narrow_search(&room, &search, pass);
        }
        // The last launch counts nothing.
        const index_t begin = passes_done < PASSES ? least((group - row * chunks) * chunk_length, length) : length;
        count_chunk(ARGUMENTS, &room, &search, passes_done, start, begin);
        for (int slot = id; slot < SOUGHT * DIGITS; slot += GROUP_SIZE) {
            if (room.counts[slot]) cluda_atomic_add32(table + slot, room.counts[slot]);
        }
        const bool is_found = passes_done == PASSES;
% else
        ROLLED for (int pass = 0; pass < PASSES; pass++) {
            count_chunk(ARGUMENTS, &room, &search, pass, start, 0);
            narrow_search(&room, &search, pass);
        }
        const bool is_found = true;
% endif
        const found_t found = {<%% for s in range(sought) %%>search.prefix[${s}], <%% endfor %%>};
        const places_t ties = {<%% for s in range(sought) %%>search.place[${s}], <%% endfor %%>};
        if (is_found && id == 0) store_item(ARGUMENTS, start, write_found(ARGUMENTS, load_item(ARGUMENTS, start), found, ties));
    }
}

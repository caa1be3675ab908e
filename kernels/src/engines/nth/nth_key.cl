% from "blocks/state_type.cl" import state_type
% set sought = types.sought | length
// Radix select. In each pass, a work-group makes a histogram of one digit over its chunk of a row, for each key that is
// sought. Barriers are GROUP_BARRIER, which is nothing on a CPU: PoCL 3.1 aborts on one between vectorised loops.

#define BATCH ${batch}
#define SOUGHT ${sought}
#define KEY_BITS ${key_bits}
#define DIGIT_BITS ${digit_bits}
#define RADIX (1 << DIGIT_BITS)
#define PASSES ((KEY_BITS + DIGIT_BITS - 1) / DIGIT_BITS)

typedef ${types.key[0]} bits_t;
${state_type("ranks_t", types.sought)}
${state_type("found_t", types.key * sought)}
CLUDA_FUNCTION bits_t read_key(PARAMETERS, item_t e) {
${code.key}
}

CLUDA_FUNCTION ranks_t sought_ranks(PARAMETERS) {
    typedef ranks_t state_t;
${code.sought}
}

% if code.tables is defined
CLUDA_FUNCTION GLOBAL_MEM uint* all_tables(PARAMETERS) {
${code.tables}
}

% endif
CLUDA_FUNCTION item_t write_found(PARAMETERS, item_t e, found_t found, ranks_t ties) {
${code.output}
    return e;
}

typedef struct {
    // A mask of the high bits that have been found, and those bits of each sought key.
    bits_t known, prefix[SOUGHT];
    // Each sought key's rank among the keys that have its prefix.
    uint rank[SOUGHT];
} search_t;

typedef struct {
    uint counts[SOUGHT * RADIX];
    // The sums of each work-item's counts, and of each 16 of those.
    uint sums[GROUP_SIZE], block_sums[(GROUP_SIZE + 15) / 16];
    // The results of `find_digit`.
    uint digit, rank;
} histograms_t;

// Counts a key's digit in the histogram of each sought key whose prefix it has. In the first pass no bits are known, so
// the first histogram serves for all.
CLUDA_FUNCTION void count_key(GROUP_MEM_ARG histograms_t* histograms, const search_t* search, int shift, bits_t key) {
    UNROLL for (int s = 0; s < SOUGHT; s++) {
        GROUP_MEM_ARG uint* const count = histograms->counts + s * RADIX + (int)(key >> shift & (RADIX - 1));
        if ((key & search->known) == search->prefix[s] && (s == 0 || search->known))
% if group_size == 1
            ++*count;
% else
            cluda_atomic_add32(count, 1u);
% endif
    }
}

// Finds the bucket in which a rank falls, in the histogram that starts at `first_count`, and the rank within that
// bucket. Each work-item sums its share of the counts, and gets the sum of all the earlier shares from a scan in two levels.
CLUDA_FUNCTION void find_digit(GROUP_MEM_ARG histograms_t* histograms, int first_count, uint rank) {
    const int id = ITEM_ID, share = RADIX / GROUP_SIZE;
    GROUP_MEM_ARG const uint* const own = histograms->counts + first_count + id * share;
    uint sum = 0, before = 0;
    for (int k = 0; k < share; k++) sum += own[k];
    histograms->sums[id] = sum;
    GROUP_BARRIER;
    for (int other = id & -16; other < id; other++) before += histograms->sums[other];
    if (id % 16 == 15) histograms->block_sums[id / 16] = before + sum;
    GROUP_BARRIER;
    for (int block = 0; block < id / 16; block++) before += histograms->block_sums[block];
    for (int k = 0; k < share && rank - before < sum; k++) {
        if (rank - before < own[k]) histograms->digit = id * share + k, histograms->rank = rank - before;
        before += own[k], sum -= own[k];
    }
    GROUP_BARRIER;
}

// The shift of a pass's digit. The last digit may overlap bits that are known already.
CLUDA_FUNCTION int shift_of(int pass) { return KEY_BITS - least((pass + 1) * DIGIT_BITS, KEY_BITS); }

typedef struct {
    GROUP_MEM_ARG histograms_t* histograms;
    const search_t* search;
    int shift;
} visitor_t;

// Counts one point in the current pass.
CLUDA_FUNCTION void visit_point(PARAMETERS, visitor_t pass, item_t e) {
    count_key(pass.histograms, pass.search, pass.shift, read_key(ARGUMENTS, e));
}

% include "blocks/each_point.cl"
// Makes one pass's histograms of the chunk of a row that starts at `begin`.
CLUDA_FUNCTION void count_chunk(PARAMETERS, GROUP_MEM_ARG histograms_t* histograms, const search_t* search, int pass, place_t start, index_t begin) {
    const int id = ITEM_ID, shift = shift_of(pass);
    for (int slot = id; slot < SOUGHT * RADIX; slot += GROUP_SIZE) histograms->counts[slot] = 0;
    GROUP_BARRIER;
    const visitor_t visitor = {histograms, search, shift};
    visit_chunk(ARGUMENTS, visitor, start, begin, id);
    GROUP_BARRIER;
}

// Finds the next digit of each key, from a pass's counts of the whole row.
CLUDA_FUNCTION void narrow_search(GROUP_MEM_ARG histograms_t* histograms, search_t* search, int pass) {
    UNROLL for (int s = 0; s < SOUGHT; s++) {
        find_digit(histograms, pass ? s * RADIX : 0, search->rank[s]);
        search->prefix[s] |= (bits_t)histograms->digit << shift_of(pass);
        search->rank[s] = histograms->rank;
    }
    search->known = ~(bits_t)0 << shift_of(pass);
}

% include "entry.cl"
{
    UNPACK_INDICES;
    GROUP_MEM histograms_t histograms;
    const int id = ITEM_ID;
    FOR_EACH_GROUP(group) {
        const index_t row = quotient(group, chunks, chunks_magic);
        const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), row);
        const ranks_t ranks = sought_ranks(ARGUMENTS);
        search_t search = {0, {0}, {<%% for s in range(sought) %%>ranks.f${s}, <%% endfor %%>}};
% if code.tables is defined
        // Every work-group repeats the search so far, from the histograms that earlier launches have left in the table.
        GLOBAL_MEM uint* table = all_tables(ARGUMENTS) + row * PASSES * SOUGHT * RADIX;
        ROLLED for (int pass = 0; pass < passes_done; pass++, table += SOUGHT * RADIX) {
            for (int slot = id; slot < SOUGHT * RADIX; slot += GROUP_SIZE) histograms.counts[slot] = table[slot];
            GROUP_BARRIER;
            narrow_search(&histograms, &search, pass);
        }
        // The last launch counts nothing.
        const index_t begin = passes_done < PASSES ? least((group - row * chunks) * chunk_length, length) : length;
        count_chunk(ARGUMENTS, &histograms, &search, passes_done, start, begin);
        for (int slot = id; slot < SOUGHT * RADIX; slot += GROUP_SIZE) {
            if (histograms.counts[slot]) cluda_atomic_add32(table + slot, histograms.counts[slot]);
        }
        const bool is_found = passes_done == PASSES;
% else
        ROLLED for (int pass = 0; pass < PASSES; pass++) {
            count_chunk(ARGUMENTS, &histograms, &search, pass, start, 0);
            narrow_search(&histograms, &search, pass);
        }
        const bool is_found = true;
% endif
        const found_t found = {<%% for s in range(sought) %%>search.prefix[${s}], <%% endfor %%>};
        const ranks_t ties = {<%% for s in range(sought) %%>search.rank[${s}], <%% endfor %%>};
        if (is_found && id == 0) store_item(ARGUMENTS, start, write_found(ARGUMENTS, load_item(ARGUMENTS, start), found, ties));
    }
}

// Bitonic networks on a block of four vectors, which stays in registers. Each lane has an entry of one or two words.
// Entries are a structure of arrays: each word has its own vector in registers, and its own plane in memory.

#define LANES ${lanes}
#define BLOCK (4 * LANES)
typedef ${"uint" if word_bits == 32 else "ga_ulong"} word_t;
% if lanes == 1
typedef word_t vector_t;
typedef int mask_t;
% elif word_bits == 32
typedef uint${lanes} vector_t;
typedef int${lanes} mask_t;
% else
typedef ulong${lanes} vector_t;
typedef long${lanes} mask_t;
% endif
typedef struct { vector_t <%% for word in range(words) %%>${", " if word}f${word}<%% endfor %%>; } entries_t;
typedef struct { entries_t v0, v1, v2, v3; } block_t;

// A vector of the lanes with these numbers, where the lanes of `b` are numbered after those of `a`.
% set numbers = "i" ~ range(lanes) | join(", i")
% if lanes == 1
#define SHUFFLE(a, b, i0) (i0 ? b : a)
% else
#ifdef __clang__
#define SHUFFLE(a, b, ${numbers}) __builtin_shufflevector(a, b, ${numbers})
#else
#define SHUFFLE(a, b, ${numbers}) shuffle2(a, b, (vector_t)(${numbers}))
#endif
% endif

// Compare-and-exchange in every lane.
CLUDA_FUNCTION void put_in_order(entries_t* low, entries_t* high) {
    const entries_t a = *low, b = *high;
% if words == 1
    const mask_t swaps = b.f0 < a.f0;
% else
    const mask_t swaps = (b.f0 < a.f0) | ((b.f0 == a.f0) & (b.f1 < a.f1));
% endif
% for word in range(words)
    low->f${word} = swaps ? b.f${word} : a.f${word}, high->f${word} = swaps ? a.f${word} : b.f${word};
% endfor
}

CLUDA_FUNCTION entries_t reversed(entries_t a) {
% for word in range(words)
    a.f${word} = SHUFFLE(a.f${word}, a.f${word}, ${range(lanes) | reverse | join(", ")});
% endfor
    return a;
}

% for name, network in [("sort_pair", sorting), ("clean_pair", cleaning)]
%   if loop.first
// Sorts the lanes of both vectors together.
%   else
// Sorts each of two bitonic vectors.
%   endif
CLUDA_FUNCTION void ${name}(entries_t* low, entries_t* high) {
    entries_t a, b;
%   for shuffle in network
%     if not loop.first
    put_in_order(low, high);
%     endif
    a = *low, b = *high;
%     for word in range(words)
    low->f${word} = SHUFFLE(a.f${word}, b.f${word}, ${shuffle[:lanes] | join(", ")});
    high->f${word} = SHUFFLE(a.f${word}, b.f${word}, ${shuffle[lanes:] | join(", ")});
%     endfor
%   endfor
}

% endfor
// Sorts a block that is bitonic.
CLUDA_FUNCTION void clean_block(block_t* block) {
    put_in_order(&block->v0, &block->v2), put_in_order(&block->v1, &block->v3);
    put_in_order(&block->v0, &block->v1), put_in_order(&block->v2, &block->v3);
    clean_pair(&block->v0, &block->v1), clean_pair(&block->v2, &block->v3);
}

CLUDA_FUNCTION block_t sorted_block(block_t block) {
    sort_pair(&block.v0, &block.v1), sort_pair(&block.v2, &block.v3);
    block_t bitonic = {block.v0, block.v1, reversed(block.v3), reversed(block.v2)};
    clean_block(&bitonic);
    return bitonic;
}

// Merges two sorted blocks. It leaves the higher half of their entries in `kept`, and returns the lower.
CLUDA_FUNCTION block_t merge_blocks(block_t* kept, block_t next) {
    block_t low = {reversed(next.v3), reversed(next.v2), reversed(next.v1), reversed(next.v0)};
    put_in_order(&low.v0, &kept->v0), put_in_order(&low.v1, &kept->v1);
    put_in_order(&low.v2, &kept->v2), put_in_order(&low.v3, &kept->v3);
    clean_block(kept), clean_block(&low);
    return low;
}

// A block starts at `at` in the first plane, and the next plane is `pitch` words further on.
CLUDA_FUNCTION block_t load_block(GLOBAL_MEM const word_t* at, index_t pitch) {
    block_t block;
% for word in range(words)
%   for vector in range(4)
    block.v${vector}.f${word} = ((GLOBAL_MEM const vector_t*)(at + ${word} * pitch))[${vector}];
%   endfor
% endfor
    return block;
}

CLUDA_FUNCTION void store_block(GLOBAL_MEM word_t* at, index_t pitch, block_t block) {
% for word in range(words)
%   for vector in range(4)
    ((GLOBAL_MEM vector_t*)(at + ${word} * pitch))[${vector}] = block.v${vector}.f${word};
%   endfor
% endfor
}

// Whether the first entry of one block is below that of another.
CLUDA_FUNCTION bool starts_lower(GLOBAL_MEM const word_t* a, GLOBAL_MEM const word_t* b, index_t pitch) {
% if words == 1
    return a[0] < b[0];
% else
    return (a[0] < b[0]) | ((a[0] == b[0]) & (a[pitch] < b[pitch]));
% endif
}


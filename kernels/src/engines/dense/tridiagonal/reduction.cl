// Cyclic reduction by Givens rotations, for a few long systems. It needs no diagonal dominance.
//
// Pair i is the unknowns (x[i - 1], x[i]). A *relation* is two equations between two pairs: row i of the system, with
// x[i] = x[i], relates pair i to pair i + 1. Rotations eliminate the pair that two neighbouring relations share, which
// leaves one relation. A work-item so joins FAN_IN relations of one level into one of the next. On the way back down it
// knows the pairs at its two ends, repeats its rotations, and substitutes for the pairs between.
//
// The scratch array has a *node* for each relation above the first level: the relation, and then its left pair. The
// pair after a level's last relation has a node too.
//
// Rotations do not leave an exact zero where a system is singular. So a small pivot or a result that is not finite is only
// reported, for elimination to decide.

#define FAN_IN ${fan_in}
#define NODE_LEN ${node_len}
#define PAIR_AT 10
// The columns of an equation while two relations are joined: the shared pair, the left pair, the right, and the side.
#define SHARED 0
#define LEFT_PAIR 2
#define RIGHT_PAIR 4
#define SIDE 6
typedef struct { number_t at[7]; } equation_t;

// Reads relation `i` into two equations, with its first pair at the column `first` and its second at `second`.
CLUDA_FUNCTION void read_relation(PARAMETERS, place_t start, numbers_t nodes, index_t i, equation_t* both, int first, int second) {
    UNROLL for (int k = 0; k < 14; k++) both[k / 7].at[k % 7] = from_real(ZERO);
    if (is_first_level) {
        row_t row;
        read_row(ARGUMENTS, start, i, &row);
        const real_t scale = inverse_scale(larger(larger(largest_part(row.below), largest_part(row.on)), largest_part(row.above)));
        both[0].at[first] = scaled(row.below, scale), both[0].at[first + 1] = scaled(row.on, scale);
        both[0].at[second + 1] = scaled(row.above, scale), both[0].at[SIDE] = scaled(row.side, scale);
        both[1].at[first + 1] = from_real(ONE), both[1].at[second] = from_real(-ONE);
        return;
    }
    UNROLL for (int r = 0; r < 2; r++) {
        const numbers_t from = nodes + i * NODE_LEN + 5 * r;
        both[r].at[first] = from[0], both[r].at[first + 1] = from[1], both[r].at[second] = from[2], both[r].at[second + 1] = from[3];
        both[r].at[SIDE] = from[4];
    }
}

// Rotates two equations so that the second has zero in a column. Both have zeros before that column, or nothing that matters.
CLUDA_FUNCTION void clear_column(equation_t* kept, equation_t* cleared, int column) {
    const real_t squares = plus_square(plus_square(ZERO, kept->at[column]), cleared->at[column]), inverse = inverse_root(squares);
    const number_t cosine = either(squares >= TINY, scaled(kept->at[column], inverse), from_real(ONE));
    const number_t sine = either(squares >= TINY, scaled(cleared->at[column], inverse), from_real(ZERO));
    UNROLL for (int k = column; k < 7; k++) {
        const number_t x = kept->at[k], y = cleared->at[k];
        kept->at[k] = plus_product(times(conjugate(cosine), x), conjugate(sine), y);
        cleared->at[k] = minus_product(times(cosine, y), sine, x);
    }
}

// Solves two triangular equations for their shared pair. Returns whether the answer can be trusted.
CLUDA_FUNCTION bool substitute(PARAMETERS, const equation_t* both, const number_t* left, const number_t* right, number_t* shared_pair) {
    bool is_sound = true;
    UNROLL for (int r = 1; r >= 0; r--) {
        number_t rest = both[r].at[SIDE];
        UNROLL for (int k = 0; k < 2; k++) rest = minus_product(minus_product(rest, both[r].at[LEFT_PAIR + k], left[k]), both[r].at[RIGHT_PAIR + k], right[k]);
        if (r == 0) rest = minus_product(rest, both[0].at[SHARED + 1], shared_pair[1]);
        shared_pair[r] = times(rest, reciprocal(both[r].at[SHARED + r]));
        is_sound &= largest_part(both[r].at[SHARED + r]) > 8 * EPSILON * sqrt((real_t)length) && is_finite(shared_pair[r]);
    }
    return is_sound;
}

// Solves the last relation, whose outer unknowns are outside the system, for the pairs at the system's two ends.
CLUDA_FUNCTION bool solve_ends(PARAMETERS, equation_t* both, number_t* left, number_t* right) {
    left[0] = left[1] = right[0] = right[1] = from_real(ZERO);
    UNROLL for (int r = 0; r < 2; r++) both[r].at[SHARED] = both[r].at[LEFT_PAIR + 1], both[r].at[SHARED + 1] = both[r].at[RIGHT_PAIR];
    clear_column(both, both + 1, SHARED);
    number_t ends[2];
    const bool is_sound = substitute(ARGUMENTS, both, left, right, ends);
    left[1] = ends[0], right[0] = ends[1];
    return is_sound;
}

// Gives the solution, or the level below, the pair that starts relation `i`.
CLUDA_FUNCTION void write_pair(PARAMETERS, place_t start, numbers_t nodes, index_t i, const number_t* pair) {
    if (!is_first_level) nodes[i * NODE_LEN + PAIR_AT] = pair[0], nodes[i * NODE_LEN + PAIR_AT + 1] = pair[1];
    else if (i < length) write_solution(ARGUMENTS, start, i, pair[1], ZERO);
}

CLUDA_FUNCTION void join_relations(PARAMETERS, place_t start, numbers_t nodes, index_t own) {
    const index_t first = own * FAN_IN;
    const int count = least(relations - first, FAN_IN);
    const numbers_t joined_node = nodes + (next_level_at + own) * NODE_LEN;
    nodes += level_at * NODE_LEN;
    equation_t joined[2], eliminated[FAN_IN][2];
    read_relation(ARGUMENTS, start, nodes, first, joined, LEFT_PAIR, RIGHT_PAIR);
    ROLLED for (int i = 1; i < count; i++) {
        equation_t four[4];
        UNROLL for (int r = 0; r < 2; r++) {
            four[r] = joined[r];
            UNROLL for (int k = 0; k < 2; k++) four[r].at[SHARED + k] = joined[r].at[RIGHT_PAIR + k], four[r].at[RIGHT_PAIR + k] = from_real(ZERO);
        }
        read_relation(ARGUMENTS, start, nodes, first + i, four + 2, SHARED, RIGHT_PAIR);
        UNROLL for (int column = 0; column < 2; column++)
            UNROLL for (int r = column + 1; r < 4; r++) clear_column(four + column, four + r, SHARED + column);
        if (substitutes) eliminated[i][0] = four[0], eliminated[i][1] = four[1];
        joined[0] = four[2], joined[1] = four[3];
    }
    if (!substitutes) {
        UNROLL for (int k = 0; k < 10; k++) joined_node[k] = joined[k / 5].at[LEFT_PAIR + k % 5];
        return;
    }

    number_t left[2], right[2], between[2];
    bool is_sound = true;
    if (joined_relations == 1) is_sound = solve_ends(ARGUMENTS, joined, left, right);
    else UNROLL for (int k = 0; k < 2; k++) left[k] = joined_node[PAIR_AT + k], right[k] = joined_node[NODE_LEN + PAIR_AT + k];
    write_pair(ARGUMENTS, start, nodes, first, left);
    if (first + count == relations) write_pair(ARGUMENTS, start, nodes, relations, right);
    ROLLED for (int i = count - 1; i > 0; i--) {
        is_sound &= substitute(ARGUMENTS, eliminated[i], left, right, between);
        write_pair(ARGUMENTS, start, nodes, first + i, between);
        right[0] = between[0], right[1] = between[1];
    }
    report_status(ARGUMENTS, start, failing_if(ZERO, !is_sound, SINGULAR));
}

% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        const index_t item = group * GROUP_SIZE + ITEM_ID, system = quotient(item, joined_relations, joined_magic);
        const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), least(system, systems - 1));
        if (system < systems) join_relations(ARGUMENTS, start, find_scratch(ARGUMENTS) + system * system_step, item - system * joined_relations);
    }
}

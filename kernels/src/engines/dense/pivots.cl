// Step j of an LU factorisation swaps row j with the row that is `pivots[j]` under it. This finds where a row was before all `steps`.
CLUDA_FUNCTION real_t row_before_swaps(real_t row, LINE_MEM const number_t* pivots, int steps) {
    for (int j = steps - 1; j >= 0; j--) {
        const real_t own = (real_t)j, other = own + real_part(pivots[j]);
        row = row == own ? other : row == other ? own : row;
    }
    return row;
}


// A segmented reduction of a matrix's rows. A work-group has one tile of the merge path and a strip of columns. A team
// of its work-items lies across the strip, and folds one segment at a time.
//
// So that one long segment does not hold the work-group up, the tile is also cut into a run of RUN rows for each team.
// Every team first folds its run, if that lies wholly within one segment, and the segment's team then combines those totals.

#define TEAM_SIZE ${team_size}
#define TEAMS (GROUP_SIZE / TEAM_SIZE)
#define RUN (TILE / TEAMS)
// A work-item's columns, which are a team apart, and the points that it loads at once.
#define SHARE ${share}
#define BATCH ${batch}

typedef struct { state_t columns[SHARE]; } totals_t;

// Folds the rows from `from` up to `to` into a work-item's totals. Columns past the last one repeat it.
CLUDA_FUNCTION void fold_points(PARAMETERS, totals_t* totals, index_t column, index_t from, index_t to) {
    ROLLED for (; from < to; from += BATCH) {
        state_t states[BATCH][SHARE];
        UNROLL for (int b = 0; b < BATCH; b++)
            UNROLL for (int j = 0; j < SHARE; j++) {
                const place_t row = along_axis0(ARGUMENTS, origin(ARGUMENTS), least(from + b, to - 1));
                const place_t at = along_axis1(ARGUMENTS, row, least(column + j * TEAM_SIZE, columns - 1));
                states[b][j] = read_state(ARGUMENTS, load_item(ARGUMENTS, at));
            }
        UNROLL for (int b = 0; b < BATCH; b++)
            UNROLL for (int j = 0; j < SHARE; j++)
                if (from + b < to) totals->columns[j] = COMBINE(totals->columns[j], states[b][j]);
    }
}

CLUDA_FUNCTION totals_t neutral_totals(PARAMETERS) {
    const item_t none = {0};
    totals_t totals;
    UNROLL for (int j = 0; j < SHARE; j++) totals.columns[j] = neutral_state(ARGUMENTS, none);
    return totals;
}

// The run of a tile that has a point, and the first run that starts at or after a point.
#define RUN_OF(tile, point) ((uint)((point) - (tile).begin) / RUN)
#define FIRST_RUN_FROM(tile, point) ((uint)((point) - (tile).begin + RUN - 1) / RUN)

% include "entry.cl"
{
    UNPACK_INDICES;
% if group_size > 1
    GROUP_MEM state_t runs[SHARE][GROUP_SIZE];
    GROUP_MEM uint is_whole[TEAMS];
% endif
    FOR_EACH_GROUP(group) {
        const index_t number = quotient(group, strips, strips_magic);
        const tile_t tile = find_tile(ARGUMENTS, number);
        const uint id = ITEM_ID, team = id / TEAM_SIZE, rank = id % TEAM_SIZE;
        const index_t column = (group - number * strips) * TEAM_SIZE * SHARE + rank;
% if group_size > 1
        // Mark the runs that lie wholly within one segment.
        if (id < TEAMS) is_whole[id] = false;
        GROUP_BARRIER;
        for (index_t segment = tile.first + id; segment <= tile.last; segment += GROUP_SIZE) {
            const uint last = RUN_OF(tile, start_within(ARGUMENTS, tile, segment + 1));
            ROLLED for (uint run = FIRST_RUN_FROM(tile, start_within(ARGUMENTS, tile, segment)); run < last; run++) is_whole[run] = true;
        }
        GROUP_BARRIER;
        if (is_whole[team]) {
            totals_t totals = neutral_totals(ARGUMENTS);
            fold_points(ARGUMENTS, &totals, column, tile.begin + team * RUN, tile.begin + (team + 1) * RUN);
            UNROLL for (int j = 0; j < SHARE; j++) runs[j][id] = totals.columns[j];
        }
        GROUP_BARRIER;
% endif
        ROLLED for (index_t segment = tile.first + team; segment <= tile.last; segment += TEAMS) {
            index_t from = start_within(ARGUMENTS, tile, segment);
            const index_t to = start_within(ARGUMENTS, tile, segment + 1);
            totals_t totals = neutral_totals(ARGUMENTS);
% if group_size > 1
            if (FIRST_RUN_FROM(tile, from) < RUN_OF(tile, to)) {
                fold_points(ARGUMENTS, &totals, column, from, tile.begin + FIRST_RUN_FROM(tile, from) * RUN);
                ROLLED for (uint run = FIRST_RUN_FROM(tile, from); run < RUN_OF(tile, to); run++)
                    UNROLL for (int j = 0; j < SHARE; j++)
                        totals.columns[j] = COMBINE(totals.columns[j], runs[j][run * TEAM_SIZE + rank]);
                from = tile.begin + RUN_OF(tile, to) * RUN;
            }
% endif
            fold_points(ARGUMENTS, &totals, column, from, to);
            UNROLL for (int j = 0; j < SHARE; j++)
                if (column + j * TEAM_SIZE < columns) write_total(ARGUMENTS, tile, segment, column + j * TEAM_SIZE, totals.columns[j]);
        }
    }
}

// A tile in the warp-striped arrangement. Each subgroup has BATCH consecutive stripes, and each of its lanes has one packet
// of each stripe, so that every load of a subgroup is contiguous.
#define SUBGROUPS (GROUP_SIZE / SUBGROUP_SIZE)
#define STRIPE (SUBGROUP_SIZE * PACKET)
#define TILE (SUBGROUPS * BATCH * STRIPE)

// One work-item's packets of a tile.
typedef struct {
    place_t row_start;
    // The index in the row of the tile's first point.
    index_t tile_begin;
    // The number of points in the tile, and the index among them of the work-item's first.
    int count, first;
} packets_t;

// Where the work-item's packet of stripe `b` starts.
#define PACKET_START(own, b) along_inner(ARGUMENTS, (own).row_start, (own).tile_begin + (own).first + (b) * STRIPE)

// The number of points from there to the end of the tile. It is less than PACKET only at the end of a row.
#define POINTS_LEFT(own, b) ((own).count - (own).first - (b) * STRIPE)


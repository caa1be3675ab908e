// How a work-group lies over columns, which are the points of the outer axes. It takes one chunk of the inner axes, in a
// strip that is `width` work-items wide, each with a packet of neighbouring columns. The `team_size` work-items that share
// a packet of columns are a team, and lie `width` apart.
typedef struct {
    int width, team_size, rank;
    // The chunk's number, and its points along the inner axes.
    index_t chunk, begin, end;
    // The top of the work-item's columns. If they lie beyond the last, `in_range` is false and these are the first.
    place_t start;
    bool in_range;
} position_t;

CLUDA_FUNCTION position_t find_position(PARAMETERS, index_t group) {
    position_t position;
    position.width = GROUP_SIZE > 1 ? 1 << width_bits : 1;
    position.team_size = GROUP_SIZE > 1 ? GROUP_SIZE >> width_bits : 1;
    position.rank = GROUP_SIZE > 1 ? ITEM_ID >> width_bits : 0;
    position.chunk = quotient(group, strips, strips_magic);
    position.begin = position.chunk * chunk_length;
    position.end = position.begin + least(chunk_length, length - position.begin);
    const index_t strip = group - position.chunk * strips;
    const index_t column = (strip * position.width + ((int)ITEM_ID & (position.width - 1))) * PACKET;
    position.in_range = column < columns;
    position.start = along_outer(ARGUMENTS, origin(ARGUMENTS), position.in_range ? column : 0);
    return position;
}


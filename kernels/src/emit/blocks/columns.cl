// How a work-group lies over columns (points of the outer axes): it is 2^width_bits work-items wide,
// each with a packet of columns, and `depth` deep along one chunk of the inner axes.
typedef struct {
    int width, depth, layer;
    index_t chunk, begin, end;
    place_t start;
    bool in_range;
} position_t;

CLUDA_FUNCTION position_t find_position(PARAMETERS, index_t group) {
    position_t position;
    position.width = GROUP_SIZE > 1 ? 1 << width_bits : 1;
    position.depth = GROUP_SIZE > 1 ? GROUP_SIZE >> width_bits : 1;
    position.layer = GROUP_SIZE > 1 ? ITEM_ID >> width_bits : 0;
    position.chunk = quotient(group, strips, strips_magic);
    position.begin = position.chunk * chunk_length;
    position.end = position.begin + least(chunk_length, length - position.begin);
    const index_t strip = group - position.chunk * strips;
    const index_t column = (strip * position.width + ((int)ITEM_ID & (position.width - 1))) * PACKET;
    position.in_range = column < columns;
    position.start = along_outer(ARGUMENTS, origin(ARGUMENTS), position.in_range ? column : 0);
    return position;
}


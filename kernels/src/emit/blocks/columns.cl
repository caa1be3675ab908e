// How a work-group lies over columns (points of the outer axes): it is 2^width_bits work-items wide,
// each with a packet of columns, and `depth` deep along one chunk of the inner axes.
typedef struct {
    int width, depth, layer;
    index_t chunk, begin, end;
    place_t start;
    bool in_range;
} seat_t;

CLUDA_FUNCTION seat_t take_seat(PARAMETERS, index_t group) {
    seat_t seat;
    seat.width = GROUP_SIZE > 1 ? 1 << width_bits : 1;
    seat.depth = GROUP_SIZE > 1 ? GROUP_SIZE >> width_bits : 1;
    seat.layer = GROUP_SIZE > 1 ? ITEM_ID >> width_bits : 0;
    seat.chunk = quotient(group, strips, strips_magic);
    seat.begin = seat.chunk * chunk_length;
    seat.end = seat.begin + least(chunk_length, length - seat.begin);
    const index_t strip = group - seat.chunk * strips;
    const index_t column = (strip * seat.width + ((int)ITEM_ID & (seat.width - 1))) * PACKET;
    seat.in_range = column < columns;
    seat.start = along_outer(ARGUMENTS, origin(ARGUMENTS), seat.in_range ? column : 0);
    return seat;
}


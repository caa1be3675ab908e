<%# The includer first defines `visitor_t`, and the function `visit_point(PARAMETERS, visitor_t, item_t)`. #%>
// Calls `visit_point`, in no order, for each point of one chunk of the row at `start`. The chunk has `chunk_length`
// points from `begin`, which is a multiple of PACKET, or as many as the row has left. The work-group strides over the
// points, and each work-item loads BATCH packets at once.
CLUDA_FUNCTION void visit_chunk(PARAMETERS, visitor_t visitor, place_t start, index_t begin, int id) {
    const index_t end = begin + least(length - begin, chunk_length);
    index_t next = begin + id * PACKET;
    ROLLED for (; next + (BATCH - 1) * GROUP_SIZE * PACKET + PACKET <= end; next += BATCH * GROUP_SIZE * PACKET) {
        packet_t packet[BATCH];
        UNROLL for (int b = 0; b < BATCH; b++)
            load_packet(ARGUMENTS, along_inner(ARGUMENTS, start, next + b * GROUP_SIZE * PACKET), &packet[b]);
        UNROLL for (int b = 0; b < BATCH; b++) {
            UNROLL for (int j = 0; j < PACKET; j++) visit_point(ARGUMENTS, visitor, get_item(&packet[b], j));
        }
    }
    ROLLED for (; next < end; next += GROUP_SIZE * PACKET) {
        ROLLED for (index_t i = next; i < least(next + PACKET, end); i++)
            visit_point(ARGUMENTS, visitor, load_item(ARGUMENTS, along_inner(ARGUMENTS, start, i)));
    }
}


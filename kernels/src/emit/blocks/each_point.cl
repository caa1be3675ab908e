<%# Runs a statement for each point of the row at `start`, from `begin` up to `end`, in no order. The work-group shares
    them out, and each work-item loads BATCH packets at once. `begin` is a multiple of PACKET. #%>
% macro each_point(begin, end)
    const index_t end = ${end};
    index_t next = ${begin} + id * PACKET;
    ROLLED for (; next + (BATCH - 1) * GROUP_SIZE * PACKET + PACKET <= end; next += BATCH * GROUP_SIZE * PACKET) {
        packet_t packet[BATCH];
        UNROLL for (int b = 0; b < BATCH; b++)
            load_packet(ARGUMENTS, along_inner(ARGUMENTS, start, next + b * GROUP_SIZE * PACKET), &packet[b]);
        UNROLL for (int b = 0; b < BATCH; b++) {
            UNROLL for (int j = 0; j < PACKET; j++) ${caller("get_item(&packet[b], j)") | trim}
        }
    }
    ROLLED for (; next < end; next += GROUP_SIZE * PACKET) {
        ROLLED for (index_t i = next; i < least(next + PACKET, end); i++)
            ${caller("load_item(ARGUMENTS, along_inner(ARGUMENTS, start, i))") | trim}
    }
% endmacro

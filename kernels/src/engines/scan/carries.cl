% include "blocks/columns.cl"
// Loads the carry-in of each of a work-item's columns, which is the state of all the earlier chunks. It returns false
// if there is none.
CLUDA_FUNCTION bool read_carries(PARAMETERS, position_t position, state_t* carries) {
% if code.carry is defined
    if (position.chunk > 0) {
        packet_t packet;
        load_packet(ARGUMENTS, position.start, &packet);
        UNROLL for (int j = 0; j < PACKET; j++)
            carries[j] = read_carry(ARGUMENTS, get_item(&packet, j), position.chunk);
        return true;
    }
% endif
    return false;
}


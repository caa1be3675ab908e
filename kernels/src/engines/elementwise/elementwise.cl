// Elementwise work. Each row (a point of the outer axes) is cut into `row_packets` packets, and a work-item takes BATCH
// packets that are a work-group apart. It loads them all before it computes any, so that the loads overlap. A packet
// that crosses an end of its row is done last, one point at a time.

#define BATCH ${batch}

% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        packet_t packet[BATCH];
        place_t at[BATCH];
        // The packet's items that lie within the row.
        int begin[BATCH], end[BATCH];

        UNROLL for (int b = 0; b < BATCH; b++) {
            const index_t number = (group * BATCH + b) * GROUP_SIZE + (index_t)ITEM_ID;
% if outer
            const index_t row = quotient(least(number, packets - 1), row_packets, row_magic);
% else
            const index_t row = 0;
% endif
            const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), row);
% if is_interleaved
            const index_t column = number - row * row_packets;
            at[b] = along_inner(ARGUMENTS, start, column);
            begin[b] = 0;
            // Only the last few packets of a row lack their last point.
            end[b] = number < packets ? PACKET - (column + (PACKET - 1) * row_packets >= length) : 0;
% else
            index_t column = (number - row * row_packets) * PACKET;
%   if anchor
            // Packets are cut where the destination is aligned, so a row's first may start early.
            column -= start.${anchor} & (PACKET - 1);
%   endif
            at[b] = along_inner(ARGUMENTS, start, column);
            begin[b] = -least(column, 0);
            end[b] = least(length - column, PACKET);
% endif
            if (begin[b] == 0 && end[b] == PACKET) load_packet(ARGUMENTS, at[b], &packet[b]);
        }

        UNROLL for (int b = 0; b < BATCH; b++) {
            if (begin[b] == 0 && end[b] == PACKET) {
                // The positions are filled in again, since a compiler forgets their alignment after the branch above.
                place_packet(ARGUMENTS, at[b], &packet[b]);
                UNROLL for (int j = 0; j < PACKET; j++)
                    set_item(&packet[b], j, compute_item(ARGUMENTS, get_item(&packet[b], j)));
            }
        }

        // A compiler may not move a gather ahead of a store, so the stores come last.
        UNROLL for (int b = 0; b < BATCH; b++) {
            if (begin[b] == 0 && end[b] == PACKET) store_packet(ARGUMENTS, at[b], &packet[b]);
% if packet > 1
            else {
                ROLLED for (int j = begin[b]; j < end[b]; j++) {
%   if hides_tail_index
                    int steps = j;
#if CLUDA_PTX
                    // Hides from NVIDIA's compiler that the index steps evenly. Otherwise it spends as long on this
                    // loop's many induction variables as on all the rest of the kernel.
                    asm("" : "+r"(steps));
#endif
                    const place_t here = along_packet(ARGUMENTS, at[b], steps);
%   else
                    const place_t here = along_packet(ARGUMENTS, at[b], j);
%   endif
                    store_item(ARGUMENTS, here, compute_item(ARGUMENTS, load_item(ARGUMENTS, here)));
                }
            }
% endif
        }
    }
}

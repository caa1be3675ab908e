<%# Defines a function that finds a visit of a walk over a tile, by its number. The loops are from the fastest on.

    A number and a count are both below 2^16, so the high half of a product with a reciprocal is their exact quotient. #%>
% macro define_walk(name, walk)
%   set dividing = walk.loops | selectattr("turns", "defined") | list
CLUDA_FUNCTION visit_t ${name}(PARAMETERS, tile_t tile, uint number) {
    visit_t visit = {tile.corner, number < (uint)${walk.visits}};
%   for own in walk.loops
    {
%     if own.turns is undefined
        const int turn = 0;
%     elif own == dividing | last
        const int turn = number;
%     else
        const uint rest = cluda_mul_hi32(number, (uint)${own.reciprocal});
        const int turn = number - rest * (uint)${own.turns};
        number = rest;
%     endif
        const int steps = turn * ${own.block | default(1)};
%     if own.shortfall is defined
        const int length = (int)${own.len} - (tile.is_last${own.cut_axis} ? (int)${own.shortfall} : 0);
%     else
        const int length = ${own.len};
%     endif
%     if own.is_swept
        visit.first = steps, visit.length = length;
%     else
        visit.at = along_axis${own.axis}(ARGUMENTS, visit.at, steps);
%       if own.block is defined
        visit.done = steps, visit.left = length - steps;
%       elif own.shortfall is defined
        visit.exists &= steps < length;
%       endif
%     endif
    }
%   endfor
    return visit;
}
% endmacro

% from "blocks/lone_entry.cl" import lone_entry
// A work-item transforms LANES lines at once, and each pass moves them from one half of its room to the other.

typedef LOCAL_MEM_ARG complex_t* lines_t;

CLUDA_FUNCTION spectrum_t spectrum_at(lines_t from, int point, int lane) {
    LOCAL_MEM_ARG const scalar_t* const here = (LOCAL_MEM_ARG const scalar_t*)(from + point);
    LOCAL_MEM_ARG const scalar_t* const opposite = (LOCAL_MEM_ARG const scalar_t*)(from + (point ? LEN - point : 0));
    const spectrum_t spectrum = {{here[lane], here[LANES + lane]}, {opposite[lane], opposite[LANES + lane]}};
    return spectrum;
}

<%# Sets a `complex_t` from the `value_t` that the body gives for each lane. #%>
% macro gathered(to, indent)
%   for lane in range(lanes)
${indent}const value_t lane${lane} = ${caller(lane) | trim};
%   endfor
${indent}${to} = pair(<%% for part in "xy" %%>(real_t)(<%% for lane in range(lanes) %%>lane${lane}.${part}${", " if not loop.last else ""}<%% endfor %%>)${", " if loop.first else ""}<%% endfor %%>);
% endmacro
// For a loop whose body is a vector already. Made into vectors again, it would gather and scatter.
#ifdef __clang__
#define AS_IT_IS _Pragma("clang loop vectorize(disable) unroll(disable)")
#else
#define AS_IT_IS ROLLED
#endif

typedef complex_t half_room_t[LEN];

${lone_entry([["half_room_t", "room", 2]])}
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        // Spare lanes repeat the last line.
        const int width = least(lines - group * LANES, LANES);
        place_t starts[LANES];
        AS_IT_IS for (int lane = 0; lane < LANES; lane++)
            starts[lane] = along_outer(ARGUMENTS, origin(ARGUMENTS), group * LANES + least(lane, width - 1));
        complex_t twists[DOUBLINGS];
        const spectrum_t nothing = {{0, 0}, {0, 0}};
% set now = namespace(half=0)
% for passes in transforms
%   set transform = loop.index0

        AS_IT_IS for (int point = 0; point < LEN; point++) {
%   call(lane) gathered("room[%d][point]" | format(1 - now.half), " " * 12)
            link${transform}(ARGUMENTS, starts[${lane}], point, ${"spectrum_at(room[%d], point, %d)" | format(now.half, lane) if transform else "nothing"})
%   endcall
        }
%   for pass in passes
%     set now.half = 1 - now.half
%     if pass.is_twisted
        AS_IT_IS for (int bit = 0; 1 << bit < ${pass.radix}; bit++) {
%       call(lane) gathered("twists[bit]", " " * 12)
            round_circle(ARGUMENTS, twist_at(ARGUMENTS, starts[${lane}]) * ${pass.butterflies // pass.done} << bit)
%       endcall
        }
%     endif
        AS_IT_IS for (uint number = 0; number < ${pass.butterflies}; number++) {
            const lines_t from = room[${now.half}] + number;
            const lines_t to = room[${1 - now.half}] + number / ${pass.done} * ${pass.done * pass.radix} + number % ${pass.done};
            complex_t v[] = {<%% for j in range(pass.radix) %%>from[${j * pass.butterflies}], <%% endfor %%>};
            pass${transform}_${loop.index0}(ARGUMENTS, v, number, twists);
%     for k in range(pass.radix)
            to[${k * pass.done}] = v[${k}];
%     endfor
        }
%   endfor
%   set now.half = 1 - now.half
% endfor

        AS_IT_IS for (int point = 0; point < LEN; point++) {
% for lane in range(lanes)
            if (width > ${lane}) {
                const item_t e = compute_item(ARGUMENTS, starts[${lane}], point, spectrum_at(room[${now.half}], point, ${lane}));
                store_item(ARGUMENTS, along_inner(ARGUMENTS, starts[${lane}], point), e);
            }
% endfor
        }
    }
}

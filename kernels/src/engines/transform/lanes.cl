% from "blocks/lone_entry.cl" import lone_entry
// Stockham transforms on a CPU. A lone work-item transforms LANES lines at once, one in each lane of its vectors. It has
// two buffers in local memory, and each step reads one and writes the other. The kernel, at the end, shows the order of
// the steps, and `Pass` in radices.rs explains the indices.

// For a loop whose body is a vector already. Vectorised again, it would gather and scatter.
#ifdef __clang__
#define NO_VECTORISE _Pragma("clang loop vectorize(disable) unroll(disable)")
#else
#define NO_VECTORISE ROLLED
#endif

typedef complex_t buffer_t[LEN];
typedef LOCAL_MEM_ARG complex_t* points_t;

CLUDA_FUNCTION void swap_buffers(points_t* from, points_t* to) {
    const points_t written = *to;
    *to = *from;
    *from = written;
}

// Packs a value for each lane into vectors.
CLUDA_FUNCTION complex_t from_lanes(const value_t* values) {
    return complex_of((real_t)(values[0].x<%% for lane in range(1, lanes) %%>, values[${lane}].x<%% endfor %%>),
                      (real_t)(values[0].y<%% for lane in range(1, lanes) %%>, values[${lane}].y<%% endfor %%>));
}

// One lane of a finished transform, at a point's frequency and at the opposite one.
CLUDA_FUNCTION spectrum_t spectrum_at(points_t from, int point, int lane) {
    LOCAL_MEM_ARG const scalar_t* const own = (LOCAL_MEM_ARG const scalar_t*)(from + point);
    LOCAL_MEM_ARG const scalar_t* const other = (LOCAL_MEM_ARG const scalar_t*)(from + (int)opposite(point));
    const spectrum_t spectrum = {{own[lane], own[LANES + lane]}, {other[lane], other[LANES + lane]}};
    return spectrum;
}

% for transform in transforms
// Writes the input of transform ${transform.number}, by running its prologue at each point of the lines that begin
// at `starts`. In all but the first transform, `from` has the previous result.
CLUDA_FUNCTION void load${transform.number}(PARAMETERS, const place_t* starts, points_t from, points_t to) {
    const spectrum_t nothing = {{0, 0}, {0, 0}};
    NO_VECTORISE for (int point = 0; point < LEN; point++) {
        const value_t inputs[] = {
%   for lane in range(lanes)
%     if transform.number == 0
            prologue0(ARGUMENTS, starts[${lane}], point, nothing),
%     else
            prologue${transform.number}(ARGUMENTS, starts[${lane}], point, spectrum_at(from, point, ${lane})),
%     endif
%   endfor
        };
        to[point] = from_lanes(inputs);
    }
}

%   for pass in transform.passes
// Pass ${pass.number}: makes sub-transforms of ${pass.sub_len * pass.radix} points from those of ${pass.sub_len}.
CLUDA_FUNCTION void run_butterflies${pass.number}(PARAMETERS, const place_t* starts, points_t from, points_t to) {
    const int old_len = ${pass.sub_len}, new_len = ${pass.sub_len * pass.radix};
    complex_t four_step[MAX_BINARY_POWERS];
%     if transform.has_four_step_twiddles
    NO_VECTORISE for (int bit = 0; 1 << bit < ${pass.radix}; bit++) {
        const value_t twiddles[] = {
%       for lane in range(lanes)
            four_step_twiddle(ARGUMENTS, four_step_frequency(ARGUMENTS, starts[${lane}]) * ${pass.remaining} << bit),
%       endfor
        };
        four_step[bit] = from_lanes(twiddles);
    }
%     endif
    NO_VECTORISE for (uint butterfly = 0; butterfly < ${pass.butterflies}; butterfly++) {
        const points_t inputs = from + butterfly;
        const points_t outputs = to + butterfly / old_len * new_len + butterfly % old_len;
        complex_t v[] = {<%% for j in range(pass.radix) %%>inputs[${j * pass.butterflies}], <%% endfor %%>};
        twiddle${pass.number}(ARGUMENTS, v, butterfly, four_step);
        butterfly${pass.radix}(v);
%     for k in range(pass.radix)
        outputs[${k} * old_len] = v[${k}];
%     endfor
    }
}

%   endfor
% endfor
// Runs the epilogue at each point of the lanes that have a line of their own, and stores the results.
CLUDA_FUNCTION void store(PARAMETERS, const place_t* starts, int used_lanes, points_t from) {
    NO_VECTORISE for (int point = 0; point < LEN; point++) {
% for lane in range(lanes)
        if (used_lanes > ${lane}) {
            const item_t e = epilogue(ARGUMENTS, starts[${lane}], point, spectrum_at(from, point, ${lane}));
            store_item(ARGUMENTS, along_inner(ARGUMENTS, starts[${lane}], point), e);
        }
% endfor
    }
}

${lone_entry([["buffer_t", "buffers", 2]])}
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        // Spare lanes repeat the last line.
        const int used_lanes = least(lines - group * LANES, LANES);
        place_t starts[LANES];
        NO_VECTORISE for (int lane = 0; lane < LANES; lane++)
            starts[lane] = along_outer(ARGUMENTS, origin(ARGUMENTS), group * LANES + least(lane, used_lanes - 1));
        points_t from = buffers[0], to = buffers[1];
% for transform in transforms

        load${transform.number}(ARGUMENTS, starts, from, to);
        swap_buffers(&from, &to);
%   for pass in transform.passes
        run_butterflies${pass.number}(ARGUMENTS, starts, from, to);
        swap_buffers(&from, &to);
%   endfor
% endfor

        store(ARGUMENTS, starts, used_lanes, from);
    }
}

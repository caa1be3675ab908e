<%# Defines `NAME_t`, which holds `count` states as a structure of arrays, so that a CPU's compiler can vectorise loops
    over them. `get_NAME` and `set_NAME` read and write one state. #%>
% macro lanes(name, state_t, fields, count)
typedef struct {
%   for type in fields
    ${type} f${loop.index0}[${count}];
%   endfor
} ${"__attribute__((aligned(64))) " if is_for_cpu}${name}_t;

CLUDA_FUNCTION ${state_t} get_${name}(const ${name}_t* states, int j) {
    ${state_t} state;
%   for type in fields
    state.f${loop.index0} = states->f${loop.index0}[j];
%   endfor
    return state;
}

CLUDA_FUNCTION void set_${name}(${name}_t* states, int j, ${state_t} state) {
%   for type in fields
    states->f${loop.index0}[j] = state.f${loop.index0};
%   endfor
}
% endmacro

<%# Declares a structure with the fields f0, f1 and so on, which is how a graph's statements read and build a state. #%>
% macro state_type(name, field_types)
typedef struct {
%   for type in field_types
    ${type} f${loop.index0};
%   endfor
} ${name};
% endmacro

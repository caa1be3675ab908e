<%# Declares a structure whose fields a graph can read and make, as it does a state's. #%>
% macro state_type(name, field_types)
typedef struct {
%   for type in field_types
    ${type} f${loop.index0};
%   endfor
} ${name};
% endmacro

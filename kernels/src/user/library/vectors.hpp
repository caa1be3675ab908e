// OpenCL's vectors of 8 and 16 lanes.
% for lanes in [8, 16]
template <class Lane> struct __align__(sizeof(Lane) * ${lanes} < 16 ? 8 : 16) cluda_wide${lanes} {
    union {
        struct { Lane x, y, z, w; };
        struct { Lane s${"0123456789abcdef"[:lanes] | list | join(", s")}; };
    };
};
% endfor
// Names
% for name, type in [("char", "signed char"), ("uchar", "unsigned char"), ("short", "short"),
                     ("ushort", "unsigned short"), ("int", "int"), ("uint", "unsigned"), ("long", "long long"),
                     ("ulong", "unsigned long long"), ("float", "float"), ("double", "double")]
typedef cluda_wide8<${type}> ${name}8;
typedef cluda_wide16<${type}> ${name}16;
% endfor

<%# Local memory beyond what a kernel can declare. #%>

<%# Defines `EXACT`, which starts a line of PTX that OpenCL's first compiler must not see, and how PTX knows a
    place in local memory. #%>
% macro exact_mark()
#ifdef __CUDACC__
#define EXACT
#define LOCAL_ADDRESS(pointer) ((uint)__cvta_generic_to_shared(pointer))
#else
#define EXACT "//exact "
#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))
#endif
% endmacro

<%# Gives a kernel `memory`, of so many bytes. #%>
% macro local_memory(bytes, exact_architecture)
#ifdef __CUDACC__
    extern __shared__ __align__(1024) uchar memory[];
#else
%   if exact_architecture
    uint address;
    asm volatile(EXACT ".shared .align 1024 .b8 memory[${bytes}];\n" "mov.u32 %0, 0;\n" EXACT "mov.u32 %0, memory;" : "=r"(address));
    LOCAL_MEM_ARG uchar* const memory = (LOCAL_MEM_ARG uchar*)(size_t)address;
%   else
    LOCAL_MEM uint4 vectors[${bytes // 16}];
    LOCAL_MEM_ARG uchar* const memory = (LOCAL_MEM_ARG uchar*)vectors;
%   endif
#endif
% endmacro

<%# More local memory than a kernel can declare: CUDA's dynamic shared memory, or its equivalent on NVIDIA's OpenCL. #%>

<%# Defines `ARCH_SPECIFIC` and `LOCAL_ADDRESS`. `ARCH_SPECIFIC` starts a line of PTX that needs the exact architecture, such as sm_90a.
    On OpenCL it makes the line a comment, which the back end removes before it loads the PTX again. `LOCAL_ADDRESS`
    converts a pointer to an address in PTX's shared state space. #%>
% macro ptx_helpers()
#ifdef __CUDACC__
#define ARCH_SPECIFIC
#define LOCAL_ADDRESS(pointer) ((uint)__cvta_generic_to_shared(pointer))
#else
#define ARCH_SPECIFIC "//exact "
#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))
#endif
% endmacro

<%# Declares `memory`, a pointer to `bytes` of local memory. #%>
% macro local_memory(bytes, exact_architecture)
#ifdef __CUDACC__
    extern __shared__ __align__(1024) uchar memory[];
#else
%   if exact_architecture
    uint address;
    asm volatile(ARCH_SPECIFIC ".shared .align 1024 .b8 memory[${bytes}];\n" "mov.u32 %0, 0;\n" ARCH_SPECIFIC "mov.u32 %0, memory;" : "=r"(address));
    LOCAL_MEM_ARG uchar* const memory = (LOCAL_MEM_ARG uchar*)(size_t)address;
%   else
    LOCAL_MEM uint4 vectors[${bytes // 16}];
    LOCAL_MEM_ARG uchar* const memory = (LOCAL_MEM_ARG uchar*)vectors;
%   endif
#endif
% endmacro

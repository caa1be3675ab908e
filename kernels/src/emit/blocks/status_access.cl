<%# Defines how to load and store a word of global memory, of 32 or 64 bits, that other work-groups poll. PTX has
    volatile accesses for that. OpenCL 1.2 promises only that atomic operations are seen by other work-groups. #%>
% macro status_access(bits)
%   set word_t = "uint" if bits == 32 else "ga_ulong"
#if CLUDA_PTX
#define LOAD_STATUS(word) (*(GLOBAL_MEM volatile ${word_t}*)(word))
#define STORE_STATUS(word, value) (*(GLOBAL_MEM volatile ${word_t}*)(word) = (value))
%   if bits == 64
#define STATUS_FENCE asm volatile("membar.gl;" ::: "memory")
%   endif
#else
#define LOAD_STATUS(word) cluda_atomic_add${bits}(word, 0)
#define STORE_STATUS(word, value) cluda_atomic_exchange${bits}(word, value)
%   if bits == 64
#define STATUS_FENCE mem_fence(CLK_GLOBAL_MEM_FENCE)
%   endif
#endif
% endmacro

<%# The signature of a kernel that also runs on CPUs. A template includes this, and follows it with the body in braces. #%>
% if is_for_cpu
// PoCL compiles a kernel's own body three times, but a function that the kernel calls only once. So the body is the
// function `work`, and `launched` is the work-group's number.
#ifdef __AVX512F__
// Without this, LLVM splits each vector of 512 bits in two.
#define WIDE_VECTORS __attribute__((min_vector_width(512)))
#else
#define WIDE_VECTORS
#endif
#define WORK static WITHIN_KERNEL WIDE_VECTORS __attribute__((noinline)) void work(KERNEL_PARAMETERS, index_t launched)
WORK;
KERNEL REQD_WG_SIZE(1, 1, 1) void ${kernel}(KERNEL_PARAMETERS) { work(KERNEL_ARGUMENTS, GID_0); }
WORK
% else
KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void ${kernel}(KERNEL_PARAMETERS)
% endif

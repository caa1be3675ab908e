% if is_for_cpu
// PoCL compiles a kernel's own body three times, but a function that it calls only once.
#define WORK static WITHIN_KERNEL __attribute__((noinline)) void work(KERNEL_PARAMETERS, index_t launched)
WORK;
KERNEL REQD_WG_SIZE(1, 1, 1) void ${kernel}(KERNEL_PARAMETERS) { work(KERNEL_ARGUMENTS, GID_0); }
WORK
% else
KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void ${kernel}(KERNEL_PARAMETERS)
% endif

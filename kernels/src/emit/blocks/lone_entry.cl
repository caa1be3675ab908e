<%# Starts a kernel whose work-group is a single work-item with some arrays in local memory. Each array is given as its
    type, its name and its length.

    As in `entry.cl`, a CPU's body is a function that the kernel calls. That function is not `static`, or the compiler
    would move the arrays' addresses into it, which PoCL 3.1 miscompiles. #%>
% macro lone_entry(arrays)
%   if is_for_cpu
#define WORK WITHIN_KERNEL __attribute__((noinline)) void work(KERNEL_PARAMETERS, index_t launched \
%     for type, array, length in arrays
    , LOCAL_MEM_ARG ${type}* __restrict__ ${array}${")" if loop.last else " \\"}
%     endfor
WORK;
%   endif
KERNEL REQD_WG_SIZE(1, 1, 1) void ${kernel}(KERNEL_PARAMETERS) {
%   for type, array, length in arrays
    LOCAL_MEM ${type} ${array}[${length}];
%   endfor
%   if is_for_cpu
    work(KERNEL_ARGUMENTS, GID_0<%% for type, array, length in arrays %%>, ${array}<%% endfor %%>);
}
WORK {
%   endif
% endmacro

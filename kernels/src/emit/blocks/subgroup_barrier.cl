// Orders a subgroup's accesses to local memory, like CUDA's __syncwarp. The whole work-group must reach it, since it is
// a full barrier where subgroups are emulated.
#if CLUDA_PTX_SUBGROUPS
#define SUBGROUP_BARRIER asm volatile("bar.warp.sync -1;" ::: "memory")
#elif defined(CLUDA_AMD_SUBGROUPS)
#define SUBGROUP_BARRIER \
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront"); \
    __builtin_amdgcn_wave_barrier(); \
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront")
#elif defined(CLUDA_DRIVER_SUBGROUPS) && (CLUDA_INTEL_SUBGROUPS || defined(cl_khr_subgroups))
#define SUBGROUP_BARRIER \
    if (CLUDA_SHUFFLES(SUBGROUP_SIZE)) sub_group_barrier(CLK_LOCAL_MEM_FENCE); \
    else LOCAL_BARRIER
#else
#define SUBGROUP_BARRIER LOCAL_BARRIER
#endif

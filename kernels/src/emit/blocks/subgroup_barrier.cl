// Orders a subgroup's accesses to local memory. The whole work-group must come to it.
#if CLUDA_NATIVE_SUBGROUPS
#define SUBGROUP_BARRIER asm volatile("bar.warp.sync -1;" ::: "memory")
#else
#define SUBGROUP_BARRIER LOCAL_BARRIER
#endif

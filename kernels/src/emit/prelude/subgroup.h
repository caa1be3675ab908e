// Subgroups: runs of 32 work-items that exchange values, as a warp does. A work-item's lane is its
// number in its subgroup.
//
// An exchange that the hardware's own subgroups cannot carry goes through local memory, with
// barriers. So a kernel declares GROUP_SCRATCH, and the whole work-group makes each call.

#ifdef __CUDACC__
// NVRTC would warn of each unused `static` function, and bury the user's own errors.
#define CLUDA_FUNCTION WITHIN_KERNEL INLINE
#define CLUDA_CALLED WITHIN_KERNEL __noinline__ __attribute__((const))
#else
#define CLUDA_FUNCTION static WITHIN_KERNEL INLINE
#define CLUDA_CALLED static __attribute__((noinline, const))
#endif
#define SUBGROUP_SIZE 32
#define GROUP_SCRATCH(name, group_size) LOCAL_MEM_DECL uint name[group_size]

// There are four implementations: PTX, OpenCL's extensions, AMD's built-in functions, and none. Each defines:
//   CLUDA_SHUFFLES(block)    whether the hardware moves values within each aligned block of so many lanes
//   cluda_native_shuffle     for such a block, the value of one of its lanes
//   CLUDA_BALLOT_LANES       the lanes, at most 32, whose conditions `cluda_native_ballot` gathers
#if CLUDA_PTX_SUBGROUPS

#define CLUDA_SHUFFLES(block) ((block) <= SUBGROUP_SIZE)
#define CLUDA_BALLOT_LANES SUBGROUP_SIZE

CLUDA_FUNCTION uint cluda_native_shuffle(uint word, uint lane, uint block) {
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(word) : "r"(lane));
    return word;
}

CLUDA_FUNCTION uint cluda_native_ballot(bool condition) {
    uint bits;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; }" : "=r"(bits) : "r"((uint)condition));
    return bits;
}

// An extension is used only if the driver lists it and the compiler declares it, since some compilers declare
// every extension that they know of. In a user's program only the launch decides between a shuffle and
// local memory, which puts the barriers under a condition.
#elif ((CLUDA_KHR_SHUFFLE && defined(cl_khr_subgroup_shuffle)) || (CLUDA_INTEL_SUBGROUPS && defined(cl_intel_subgroups))) \
    && (CLUDA_QUICK_CONDITIONAL_BARRIERS || !defined(CLUDA_WHOLE_PROGRAM))

#define CLUDA_DRIVER_SUBGROUPS 1
#if !CLUDA_INTEL_SUBGROUPS && __OPENCL_C_VERSION__ < 200
// A compiler that has subgroups may still declare this function only for OpenCL C 2.0 and later.
uint __attribute__((overloadable)) get_max_sub_group_size(void);
#endif

// Drivers cut a work-group of one dimension into subgroups in order. With more dimensions they differ.
#define CLUDA_NATIVE_WIDTH (get_local_size(1) * get_local_size(2) == 1 ? get_max_sub_group_size() : 1)
#define CLUDA_NATIVE_LANE ((uint)get_local_id(0) % get_max_sub_group_size())
#define CLUDA_SHUFFLES(block) ((block) <= SUBGROUP_SIZE && CLUDA_NATIVE_WIDTH % (block) == 0)

CLUDA_FUNCTION uint cluda_native_shuffle(uint word, uint lane, uint block) {
    const uint from = (CLUDA_NATIVE_LANE & -block) | (lane & (block - 1));
#if CLUDA_KHR_SHUFFLE && defined(cl_khr_subgroup_shuffle)
    return sub_group_shuffle(word, from);
#else
    return intel_sub_group_shuffle(word, from);
#endif
}

#if CLUDA_KHR_BALLOT && defined(cl_khr_subgroup_ballot)
#define CLUDA_WIDEST_BALLOT 128
#else
#define CLUDA_WIDEST_BALLOT (CLUDA_INTEL_SUBGROUPS ? 32 : 0)
#endif
#define CLUDA_BALLOT_LANES \
    (CLUDA_NATIVE_WIDTH > CLUDA_WIDEST_BALLOT ? 1 : CLUDA_SHUFFLES(32) ? 32 : 32 % CLUDA_NATIVE_WIDTH ? 1 : CLUDA_NATIVE_WIDTH)

CLUDA_FUNCTION uint cluda_native_ballot(bool condition) {
    const uint lane = CLUDA_LOCAL_INDEX % SUBGROUP_SIZE;
    if (CLUDA_BALLOT_LANES == 1) return (uint)condition << lane;
#if CLUDA_WIDEST_BALLOT == 128
    const uint4 words = sub_group_ballot(condition);
    const uint own = CLUDA_NATIVE_LANE, word = own & 64 ? (own & 32 ? words.w : words.z) : (own & 32 ? words.y : words.x);
    return (word & ~0u >> (32 - CLUDA_BALLOT_LANES)) << (lane - own % 32);
#elif CLUDA_INTEL_SUBGROUPS
    return sub_group_reduce_add((uint)condition << lane);
#else
    return 0;
#endif
}

// ROCm has subgroups but no extension that shuffles, and its compiler declares none for OpenCL C 1.2. Its built-in
// functions reach the same instructions. A wavefront is 32 or 64 work-items in order, so it holds whole subgroups.
#elif CLUDA_KHR_SUBGROUPS && defined(__AMDGCN__)

#define CLUDA_AMD_SUBGROUPS 1
#define CLUDA_SHUFFLES(block) ((block) <= SUBGROUP_SIZE)
#define CLUDA_BALLOT_LANES SUBGROUP_SIZE

// The lane of the wavefront at which this subgroup starts.
CLUDA_FUNCTION uint cluda_first_lane(void) {
    return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)) & SUBGROUP_SIZE;
}

CLUDA_FUNCTION uint cluda_native_shuffle(uint word, uint lane, uint block) {
    return __builtin_amdgcn_ds_bpermute(sizeof(word) * (cluda_first_lane() + lane % SUBGROUP_SIZE), word);
}

CLUDA_FUNCTION uint cluda_native_ballot(bool condition) {
#if __has_builtin(__builtin_amdgcn_uicmp)
    // 33 is LLVM's number for `!=`.
    return __builtin_amdgcn_uicmp(condition, 0, 33) >> cluda_first_lane();
#else
    return __builtin_amdgcn_ballot_w64(condition) >> cluda_first_lane();
#endif
}

#else

#define CLUDA_SHUFFLES(block) false
#define CLUDA_BALLOT_LANES 1
#define cluda_native_shuffle(word, lane, block) (word)
#define cluda_native_ballot(condition) ((uint)(condition) << CLUDA_LOCAL_INDEX % SUBGROUP_SIZE)

#endif

// The `word` of another lane of the subgroup. That lane is in the same aligned block of `block`
// lanes as the caller.
CLUDA_FUNCTION uint cluda_shuffle_within(LOCAL_MEM_ARG uint* scratch, uint word, uint lane, uint block) {
    if (CLUDA_SHUFFLES(block)) return cluda_native_shuffle(word, lane, block);
    scratch[CLUDA_LOCAL_INDEX] = word;
    LOCAL_BARRIER;
    word = scratch[CLUDA_LOCAL_INDEX / SUBGROUP_SIZE * SUBGROUP_SIZE + lane % SUBGROUP_SIZE];
    LOCAL_BARRIER;
    return word;
}

CLUDA_FUNCTION uint cluda_shuffle(LOCAL_MEM_ARG uint* scratch, uint word, uint lane) {
    return cluda_shuffle_within(scratch, word, lane, SUBGROUP_SIZE);
}

CLUDA_FUNCTION uint cluda_shuffle_up(LOCAL_MEM_ARG uint* scratch, uint word, uint distance) {
#if CLUDA_PTX_SUBGROUPS
    asm volatile("shfl.sync.up.b32 %0, %0, %1, 0, -1;" : "+r"(word) : "r"(distance));
    return word;
#else
    const uint lane = CLUDA_LOCAL_INDEX % SUBGROUP_SIZE;
    return cluda_shuffle(scratch, word, lane >= distance ? lane - distance : lane);
#endif
}

// A scan within a subgroup takes steps at distances of 1, 2, 4, 8 and 16. In each step, some lanes
// take in the value of an earlier lane, their partner.
#ifdef CLUDA_DRIVER_SUBGROUPS
// Sklansky's scan: a partner is in the same block of `2 * distance` lanes, so hardware with narrow
// subgroups carries all but the last steps.
#define CLUDA_HAS_PARTNER(lane, distance) ((lane) & (distance))
CLUDA_FUNCTION uint cluda_partner(LOCAL_MEM_ARG uint* scratch, uint word, uint distance) {
    return cluda_shuffle_within(scratch, word, (CLUDA_LOCAL_INDEX & -(2 * distance)) + distance - 1, 2 * distance);
}
#else
// Kogge and Stone's scan: a partner is `distance` lanes back.
#define CLUDA_HAS_PARTNER(lane, distance) ((lane) >= (distance))
#define cluda_partner cluda_shuffle_up
#endif

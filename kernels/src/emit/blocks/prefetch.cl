// Software prefetch on a CPU, of `bytes` that start `distance` bytes after `from`. They need not be valid memory. The
// hardware's prefetcher is not enough: it starts anew at each page, falls behind loads that come in bursts, and may
// ignore masked loads.
CLUDA_FUNCTION void prefetch_bytes(GLOBAL_MEM const void* from, ga_long distance, int bytes) {
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    _Pragma("nounroll") for (int byte = 0; byte < bytes; byte += 64) __builtin_prefetch((GLOBAL_MEM const char*)((size_t)from + distance + byte));
#endif
}
#define PAGE_BYTES 4096


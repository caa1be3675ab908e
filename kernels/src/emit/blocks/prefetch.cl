// Asks a CPU for the cache lines of some bytes, at a distance from an address. They need not exist. Its own prefetcher
// starts anew at each page, falls behind loads that come in bursts, and may ignore masked ones.
CLUDA_FUNCTION void prefetch_bytes(GLOBAL_MEM const void* from, ga_long distance, int bytes) {
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
    _Pragma("nounroll") for (int byte = 0; byte < bytes; byte += 64) __builtin_prefetch((GLOBAL_MEM const char*)((size_t)from + distance + byte));
#endif
}
#define PAGE_BYTES 4096


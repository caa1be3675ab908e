// What snippets, and the functions around them, are written with.

#define PYOPENCL_ELWISE_CONTINUE return
#define CLUDA_OWN_ELEMENT 0

// Sets `to` to the bytes of `from`, whose type is another name for the same layout.
#ifdef __CUDACC__
#define CLUDA_CONVERT(TO, to, FROM, from) memcpy(&(to), &(from), sizeof(TO))
#else
#define CLUDA_CONVERT(TO, to, FROM, from) \
    do { union { FROM cluda_from; TO cluda_to; } cluda_both = {from}; to = cluda_both.cluda_to; } while (0)
#endif

// OpenCL's `(int2)(1, 2)` is rewritten as `CLUDA_LITERAL(int2)(1, 2)`.
#ifdef __CUDACC__
#define CLUDA_LITERAL(V) cluda_literal<V>
template <class V> CLUDA_FUNCTION V cluda_literal(V whole) { return whole; }
template <class V, class... Lanes> CLUDA_FUNCTION V cluda_literal(Lanes... given) {
    V whole;
    typedef decltype(whole.x) Lane;
    const Lane lanes[] = {(Lane)given...};
    static_assert(sizeof(lanes) == sizeof(Lane) || sizeof(lanes) == sizeof(V), "give one value, or one for each lane");
    for (int k = 0; k < sizeof(V) / sizeof(Lane); k++) ((Lane*)&whole)[k] = lanes[k % sizeof...(given)];
    return whole;
}
#else
#define CLUDA_LITERAL(V) (V)
#endif

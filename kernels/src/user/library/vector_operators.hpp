// OpenCL's arithmetic on vectors: lane by lane, with a scalar on either side standing for every lane.
#ifdef __CUDACC__
#define CLUDA_LANE(V) decltype(((V*)0)->x)
#define CLUDA_LANES(v) ((CLUDA_LANE(decltype(v))*)&v)

// Only vectors have a specialization, so other types' operators are left alone.
template <class V> struct cluda_if_vector {};
#define CLUDA_IS_VECTOR(V) template <> struct cluda_if_vector<V> { typedef V type; };
VECTOR_TYPES

#define CLUDA_LANEWISE(op) \
    template <class V> CLUDA_FUNCTION typename cluda_if_vector<V>::type operator op(V a, V b) { \
        for (int k = 0; k < sizeof(V) / sizeof(a.x); k++) CLUDA_LANES(a)[k] = CLUDA_LANES(a)[k] op CLUDA_LANES(b)[k]; \
        return a; \
    } \
    template <class V> CLUDA_FUNCTION typename cluda_if_vector<V>::type operator op(V a, CLUDA_LANE(V) b) { \
        return a op cluda_literal<V>(b); \
    } \
    template <class V> CLUDA_FUNCTION typename cluda_if_vector<V>::type operator op(CLUDA_LANE(V) a, V b) { \
        return cluda_literal<V>(a) op b; \
    } \
    template <class V, class B> CLUDA_FUNCTION typename cluda_if_vector<V>::type& operator op##=(V& a, B b) { \
        return a = a op b; \
    }
CLUDA_LANEWISE(+) CLUDA_LANEWISE(-) CLUDA_LANEWISE(*) CLUDA_LANEWISE(/)
CLUDA_LANEWISE(%) CLUDA_LANEWISE(&) CLUDA_LANEWISE(|) CLUDA_LANEWISE(^)

template <class V> CLUDA_FUNCTION typename cluda_if_vector<V>::type operator-(V a) { return a * -1; }
#endif

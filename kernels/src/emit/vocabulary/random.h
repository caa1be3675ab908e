// Philox 4x32-10, from "Parallel random numbers: as easy as 1, 2, 3" (Salmon and others, 2011).

// Four random words. The seed is the key, and the counter is the block and then the stream.
CLUDA_FUNCTION uint4 cluda_philox(ga_ulong seed, ga_ulong stream, ga_ulong block) {
    uint4 c;
    c.x = (uint)block, c.y = (uint)(block >> 32), c.z = (uint)stream, c.w = (uint)(stream >> 32);
    uint key0 = (uint)seed, key1 = (uint)(seed >> 32);
#pragma unroll
    for (int step = 0; step < 10; step++, key0 += 0x9e3779b9u, key1 += 0xbb67ae85u) {
        const uint x = c.x, z = c.z;
        c.x = cluda_mul_hi32(z, 0xcd9e8d57u) ^ c.y ^ key0, c.y = z * 0xcd9e8d57u;
        c.z = cluda_mul_hi32(x, 0xd2511f53u) ^ c.w ^ key1, c.w = x * 0xd2511f53u;
    }
    return c;
}

// Value number `index` of the sequence of 32-bit, or of 64-bit, values that starts at `block`.
CLUDA_FUNCTION uint cluda_random_uint(ga_ulong seed, ga_ulong stream, ga_ulong block, ga_ulong index) {
    const uint4 words = cluda_philox(seed, stream, block + (index >> 2));
    return index & 2 ? (index & 1 ? words.w : words.z) : (index & 1 ? words.y : words.x);
}

CLUDA_FUNCTION ga_ulong cluda_random_ulong(ga_ulong seed, ga_ulong stream, ga_ulong block, ga_ulong index) {
    const uint4 words = cluda_philox(seed, stream, block + (index >> 1));
    return index & 1 ? (ga_ulong)words.w << 32 | words.z : (ga_ulong)words.y << 32 | words.x;
}

// The same for floats that are uniform from 0 up to 1.
CLUDA_FUNCTION float cluda_random_float(ga_ulong seed, ga_ulong stream, ga_ulong block, ga_ulong index) {
    return (cluda_random_uint(seed, stream, block, index) >> 8) * (1.0f / 16777216);
}

#if CLUDA_FP64
CLUDA_FUNCTION double cluda_random_double(ga_ulong seed, ga_ulong stream, ga_ulong block, ga_ulong index) {
    return (cluda_random_ulong(seed, stream, block, index) >> 11) * (1.0 / 9007199254740992.0);
}
#endif

// The same for integers from 0 up to `count`, by Lemire's multiplication with rejection (2019). The few draws that
// would cause a bias are made again under other keys.
CLUDA_FUNCTION ga_ulong cluda_random_below(ga_ulong seed, ga_ulong stream, ga_ulong block, ga_ulong index, ga_ulong count) {
    ga_ulong bits = cluda_random_ulong(seed, stream, block, index);
    while (bits * count < count && bits * count < (0 - count) % count) {
        seed = seed * 0x5851f42d4c957f2d + 0x9e3779b97f4a7c15;
        bits = cluda_random_ulong(seed, stream, block, index);
    }
    return cluda_mul_hi64(bits, count);
}

// Atomically make an element of ${T} the lesser or the greater of itself and a value. NaN wins.

% set word_t = "uint" if bits == 32 else "ga_ulong"
% for name, beats in [("lower", "<"), ("raise", ">")]
CLUDA_FUNCTION void ${name}_${t}(GLOBAL_MEM ${T}* at, ${T} value) {
    GLOBAL_MEM ${word_t}* const word = (GLOBAL_MEM ${word_t}*)at;
    union { ${T} value; ${word_t} bits; } own = {value}, found;
    // Most values change nothing, and where a plain read is allowed to race it shows that soonest.
#if CLUDA_PTX
    found.bits = *(GLOBAL_MEM volatile ${word_t}*)word;
#else
    found.bits = cluda_atomic_add${bits}(word, 0);
#endif
    while (found.value == found.value && (value ${beats} found.value || value != value)) {
        const ${word_t} guess = found.bits;
        found.bits = cluda_atomic_cas${bits}(word, guess, own.bits);
        if (found.bits == guess) return;
    }
}

% endfor

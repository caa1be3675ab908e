// Atomic minimum (`lower`) and maximum (`raise`) of ${T}, by a loop of compare-and-swap. NaN wins.

% set word_t = "uint" if bits == 32 else "ga_ulong"
% for name, beats in [("lower", "<"), ("raise", ">")]
CLUDA_FUNCTION void ${name}_${t}(GLOBAL_MEM ${T}* at, ${T} value) {
    GLOBAL_MEM ${word_t}* const word = (GLOBAL_MEM ${word_t}*)at;
    union { ${T} value; ${word_t} bits; } own = {value}, found;
    // Most values change nothing, so the element is read first. Only PTX allows a plain read to race with atomic writes.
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

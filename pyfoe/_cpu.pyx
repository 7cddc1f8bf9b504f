"""Which wide instruction sets both the processor and the operating system support."""

cdef extern from *:
    """
    #ifdef __x86_64__
    #define HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define HAS(feature) 0
    #endif
    #define HAS_AVX2 (HAS("avx2") && HAS("fma"))
    #define HAS_AVX512 (HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl"))
    """
    bint HAS_AVX2, HAS_AVX512


def supported():
    """Names of the builds that can run here, fastest first."""
    usable = {"avx512": HAS_AVX512, "avx2": HAS_AVX2, "portable": True}
    return [name for name in usable if usable[name]]

/* ---- Fixed-point arithmetic. Every variant of a function gives the same bits. --------------- */

#if defined(__GNUC__) && defined(__thumb2__) && defined(__ARM_FEATURE_DSP)
#define FE_DSP 1
#else
#define FE_DSP 0
#endif
#if defined(__thumb__) && !defined(__thumb2__)
#define FE_THUMB1 1 /* no long multiply, and no count of leading zeros */
#else
#define FE_THUMB1 0
#endif

#ifdef __GNUC__
#define FE_INLINE static inline __attribute__((always_inline, unused))
#define FE_APART static __attribute__((noinline)) /* a loop that needs all the registers */
#define FE_BARRIER() __asm__ volatile("" ::: "memory")
#else
#define FE_INLINE static inline
#define FE_APART static
#define FE_BARRIER()
#endif

/* Marks a loop that would grow by more than it gains if it were unrolled. */
#if defined(__clang__) && defined(__arm__)
#define FE_ROLLED _Pragma("clang loop unroll(disable)")
#else
#define FE_ROLLED
#endif

/* Returns sum + floor(value * factor / 65536). A Q15 factor therefore acts at half its value. */
FE_INLINE int32_t fe_scale_add32(int32_t sum, int32_t value, int32_t factor) {
#if FE_DSP
    __asm__("smlawb %0, %1, %2, %3" : "=r"(sum) : "r"(value), "r"(factor), "r"(sum));
    return sum;
#elif FE_THUMB1
    return sum + (value >> 16) * factor + ((value & 0xFFFF) * factor >> 16);
#else
    return sum + (int32_t)((int64_t)value * (factor * 65536) >> 32);
#endif
}

FE_INLINE int32_t fe_leading_zeros(uint32_t x) {
#if defined(__GNUC__) && !FE_THUMB1
    return __builtin_clz(x);
#else
    int32_t zeros = 0;
    if (x >> 16 == 0)
        x <<= 16, zeros += 16;
    if (x >> 24 == 0)
        x <<= 8, zeros += 8;
    if (x >> 28 == 0)
        x <<= 4, zeros += 4;
    return zeros + (0x55AF >> 2 * (x >> 28) & 3); /* two bits for each value of the top nibble */
#endif
}

/* Writes x, which is not 0, as 2^exponent * (1 + fraction / 2^32), and returns the exponent. */
FE_INLINE int32_t fe_split(uint64_t x, uint32_t *fraction) {
    uint32_t high = (uint32_t)(x >> 32), low = (uint32_t)x;
    int32_t zeros;
    if (high == 0) {
        zeros = fe_leading_zeros(low);
        *fraction = low << zeros << 1;
        return 31 - zeros;
    }
    zeros = fe_leading_zeros(high);
    *fraction = high << zeros << 1 | low >> (31 - zeros);
    return 63 - zeros;
}

/* Reads a rising curve that is tabulated at 33 even steps of `fraction`. */
FE_INLINE uint32_t fe_interpolate(const uint32_t *curve, uint32_t fraction) {
    curve += fraction >> 27;
    return curve[0] + ((curve[1] - curve[0]) * (fraction << 5 >> 16) >> 16);
}

#if FE_LOGARITHMIC
/* Returns log2(power + floor) in Q16, where a full-scale sine gives 0. */
FE_INLINE int32_t fe_level32(uint64_t power) {
    uint32_t fraction;
    int32_t exponent = fe_split(power + FE_FLOOR, &fraction);
    return exponent * 65536 + (int32_t)fe_interpolate(fe_curve, fraction) - FE_FULL_SCALE;
}
#else
/* Returns the square root. */
FE_INLINE int32_t fe_level32(uint64_t power) {
    uint32_t fraction, root;
    int32_t exponent;
    if (power == 0)
        return 0;
    exponent = fe_split(power, &fraction);
    root = fe_interpolate(fe_curve + (exponent & 1) * 32, fraction);
    return (int32_t)((root << 14 >> (29 - exponent / 2)) + 1) >> 1;
}
#endif

/* Returns the point at weight / 32768 of the way from `low` to `high`. */
FE_INLINE int32_t fe_blend32(int32_t low, int32_t high, int32_t weight) {
    return fe_scale_add32(low, 2 * (high - low), weight);
}

/* Normalises features and rounds them to int8. `stride` is 1 if each has its own step, or 0. */
FE_INLINE void fe_quantize(const int32_t *values, int8_t *restrict out, size_t count,
                           const fe_step *step, size_t stride) {
    FE_ROLLED
    for (const int32_t *end = values + count; values != end; step += stride) {
        int32_t q = fe_scale_add32(step->bias, *values++, step->gain) >> step->shift;
#if FE_DSP
        __asm__("ssat %0, #8, %0" : "+r"(q));
#else
        q = q < -128 ? -128 : q > 127 ? 127 : q;
#endif
        *out++ = (int8_t)q;
    }
}

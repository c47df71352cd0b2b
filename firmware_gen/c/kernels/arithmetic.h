/* Types and exact integer arithmetic. Results equal TFLite Micro's. */

#if defined(__GNUC__)
#define MAY_ALIAS __attribute__((may_alias))
#define ALIGNED __attribute__((aligned(4)))
#define INLINE static inline __attribute__((always_inline, unused))
#define OUTLINE static __attribute__((noinline, unused))
#define UNROLLED _Pragma("GCC unroll 8")
#define ROLLED _Pragma("GCC unroll 1") /* where unrolling would swell the stack and the code */
#else
#define MAY_ALIAS
#define ALIGNED
#define INLINE static inline
#define OUTLINE static
#define UNROLLED
#define ROLLED
#endif

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The compiled model needs a little-endian processor."
#endif

#if defined(__GNUC__) && defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
#define HAS_DSP 1
#else
#define HAS_DSP 0
#endif

/* The arena holds values of different types at different times. */
typedef int16_t MAY_ALIAS half_t;
typedef int32_t MAY_ALIAS word_t;
typedef uint32_t MAY_ALIAS uword_t;

/* An address of bytes that is known to be aligned for `type`. */
#define AS(type, address) ((type *)(void *)(address))
#define AS_CONST(type, address) ((const type *)(const void *)(address))

INLINE int32_t least(int32_t a, int32_t b) {
    return a < b ? a : b;
}

INLINE int32_t greatest(int32_t a, int32_t b) {
    return a > b ? a : b;
}

INLINE int32_t clip(int32_t x, int32_t low, int32_t high) {
    return least(greatest(x, low), high);
}

INLINE int32_t saturate(int32_t x) {
#if defined(__GNUC__) && defined(__ARM_FEATURE_SAT)
    __asm__("ssat %0, #8, %0" : "+r"(x));
    return x;
#else
    return (int8_t)x == x ? x : (x >> 31) ^ 127;
#endif
}

/* Arithmetic modulo 2^32, where a model's own numbers could overflow. */
INLINE int32_t wrapping_add(int32_t a, int32_t b) {
    return (int32_t)((uint32_t)a + (uint32_t)b);
}

INLINE int32_t wrapping_shift(int32_t x, int32_t bits) {
    return (int32_t)((uint32_t)x << bits);
}

/* Returns (a * b + 2^31) / 2^32 + addend, rounded down, for b >= 0. */
INLINE int32_t high_word(int32_t a, int32_t b, int32_t addend) {
#if HAS_DSP
    int32_t result;
    __asm__("smmlar %0, %1, %2, %3" : "=r"(result) : "r"(a), "r"(b), "r"(addend));
    return result;
#elif defined(__thumb__) && !defined(__thumb2__)
    /* ARMv6-M multiplies to 32 bits only, so the product is built from halves. */
    const uint32_t a_low = (uint16_t)a, b_low = (uint16_t)b;
    const int32_t a_high = a >> 16, b_high = b >> 16;
    const int32_t one = a_high * (int32_t)b_low + (int32_t)((a_low * b_low) >> 16);
    const uint32_t other = a_low * (uint32_t)b_high + (uint16_t)one + 0x8000u;
    return a_high * b_high + (one >> 16) + (int32_t)(other >> 16) + addend;
#else
    return (int32_t)(((int64_t)a * b + INT64_C(0x80000000)) >> 32) + addend;
#endif
}

/* Returns a * b / 2^31, with halves rounded up. */
INLINE int32_t high_product(int32_t a, int32_t b) {
    return (int32_t)(((int64_t)a * b + 0x40000000) >> 31);
}

/* Returns x / 2^bits, with halves rounded away from zero, for 0 <= bits <= 31. */
INLINE int32_t rounding_shift(int32_t x, int32_t bits) {
    const uint32_t mask = (UINT32_C(1) << bits) - 1;
    return (x >> bits) + (((uint32_t)x & mask) > (mask >> 1) + (x < 0));
}

/* Returns x * multiplier * 2^(exponent - 31), rounded twice, for any x and exponent. */
INLINE int32_t rescale(int32_t x, int32_t multiplier, int32_t exponent) {
    const int32_t product = high_product(wrapping_shift(x, greatest(exponent, 0)), multiplier);
    return rounding_shift(product, greatest(-exponent, 0));
}

/*
 * The same from twice the sum, plus a zero point, where the compiler has proved that nothing
 * overflows. The addend is (zero point + 1/2) * 2^shift. When negative results are clipped anyway,
 * their rounding does not matter.
 */
INLINE int32_t rescale_quickly(int32_t twice, int32_t multiplier, int32_t addend, int32_t shift,
                               int rounds_negatives) {
    return high_word(twice, multiplier, rounds_negatives ? addend + (twice >> 31) : addend) >>
           shift;
}

/* Returns sum / count, with halves rounded away from zero. */
INLINE int32_t average(int32_t sum, int32_t count) {
    const uint32_t magnitude = (uint32_t)(sum < 0 ? -sum : sum);
    const int32_t result = (int32_t)((magnitude + (uint32_t)count / 2) / (uint32_t)count);
    return sum < 0 ? -result : result;
}

#if HAS_DSP
/* The greater of each pair of signed bytes. */
INLINE uint32_t greatest_bytes(uint32_t a, uint32_t b) {
    uint32_t result;
    __asm__("ssub8 %0, %1, %2\n\tsel %0, %1, %2" : "=&r"(result) : "r"(a), "r"(b) : "cc");
    return result;
}
#endif

/* Softmax in fixed point. */

INLINE int32_t saturating_shift(int32_t x, int32_t bits) {
    const int32_t limit = INT32_MAX >> bits;
    return x > limit ? INT32_MAX : x < -limit ? INT32_MIN : wrapping_shift(x, bits);
}

/* Returns 1 / y in Q0.31 for y in [1, 2), given in Q1.31, by three Newton steps in Q2.29. */
INLINE int32_t reciprocal(uint32_t y) {
    const int32_t half = (int32_t)(y >> 1);
    int32_t guess = 1515870810 + high_product(half, -1010580540); /* 48/17 - 32/17 * half */
    for (int i = 0; i < 3; i++) {
        const int32_t error = (INT32_C(1) << 29) - high_product(half, guess);
        guess += saturating_shift(high_product(guess, error), 2);
    }
    return saturating_shift(guess, 1);
}

/* `exponentials[d]` is e to the score that lies d steps below the greatest, in Q0.31. */
OUTLINE void softmax(int8_t *to, const int8_t *from, int32_t count, const int32_t *exponentials) {
    int32_t top = -128;
    for (int32_t i = 0; i < count; i++) {
        top = greatest(top, from[i]);
    }
    uint32_t sum = 0; /* Q12.19 */
    for (int32_t i = 0; i < count; i++) {
        sum += (uint32_t)rounding_shift(exponentials[top - from[i]], 12);
    }
    int32_t bits = 35;
    for (; sum < UINT32_C(0x80000000); sum <<= 1) {
        bits--;
    }
    const int32_t scale = reciprocal(sum);
    for (int32_t i = 0; i < count; i++) {
        const int32_t share = high_product(scale, exponentials[top - from[i]]);
        to[i] = (int8_t)least((bits > 31 ? 0 : rounding_shift(share, bits)) - 128, 127);
    }
}

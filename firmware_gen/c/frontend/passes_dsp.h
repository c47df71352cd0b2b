/* ---- The FFT's passes for the DSP extension: twins of the plain C below --------------------- */

/* The blocks name their registers, since LDM and STM need them in order. r7 is left for a frame
 * pointer, and r0 to r2 for the operands. */
#define FE_CLOBBERS "r3", "r4", "r5", "r6", "r8", "r9", "r10", "r11", "r12", "lr", "cc", "memory"

// clang-format off
/* Adds and subtracts p >> FE_SHIFT and q >> FE_SHIFT. */
#define FE_COMBINE(first, second, one, other, p, q)                                                \
    "asr r12, " #p ", %[shift]\n"                                                                  \
    #first " " #one ", r12, " #q ", asr %[shift]\n"                                                \
    #second " " #other ", r12, " #q ", asr %[shift]\n"

FE_APART void fe_first_pass(const fe_sample *samples, fe_int *out) {
    const fe_weights *w = fe_window;
    __asm__ volatile(
        "1:\n"
#if FE_FRAME == FE_SIZE
        "ldm    %[w]!, {r3, r4, r8, r9, lr}\n"
        "ldr    r11, [%[x], %[c]]\n"
        "ldr    r12, [%[x]], #4\n"
        "smulbb r5, r12, r3\n"
        "smultt r6, r12, r3\n"
        "smlabb r3, r11, r4, r5\n"          /* r3, r4 = a + c */
        "smlatt r4, r11, r4, r6\n"
        "rsb    r5, r3, r5, lsl #1\n"       /* r5, r6 = a - c */
        "rsb    r6, r4, r6, lsl #1\n"
        "ldr    r10, [%[x], %[b]]\n"
        "ldr    r12, [%[x], %[d]]\n"
        "smulbb r11, r10, r8\n"
        "smultt r10, r10, r8\n"
        "smlabb r8, r12, r9, r11\n"         /* r8, r9 = b + d */
        "smlatt r9, r12, r9, r10\n"
        "rsb    r11, r8, r11, lsl #1\n"     /* r11, r10 = b - d */
        "rsb    r10, r9, r10, lsl #1\n"
        FE_COMBINE(add, sub, r3, r8, r3, r8)
        FE_COMBINE(add, sub, r4, r9, r4, r9)
#else
        "ldm    %[w]!, {r3, r8, lr}\n"
        "ldr    r12, [%[x]], #4\n"
        "ldr    r10, [%[x], %[b]]\n"
        "smulbb r5, r12, r3\n"              /* r5, r6 = a */
        "smultt r6, r12, r3\n"
        "smulbb r11, r10, r8\n"             /* r11, r10 = b */
        "smultt r10, r10, r8\n"
        FE_COMBINE(add, sub, r3, r8, r5, r11)
        FE_COMBINE(add, sub, r4, r9, r6, r10)
#endif
        FE_COMBINE(add, sub, r5, r10, r5, r10)
        FE_COMBINE(sub, add, r6, r11, r6, r11)
        "stm    %[out], {r3, r4, r5, r6, r8, r9, r10, r11}\n"
        "add    %[out], %[out], lr, lsl #2\n"
        "cmp    lr, #0\n"
        "bne    1b\n"
        : [x] "+r"(samples), [out] "+r"(out), [w] "+r"(w)
        : [shift] "i"(FE_SHIFT), [b] "i"(FE_SIZE / 2 - 4), [c] "i"(FE_SIZE),
          [d] "i"(FE_SIZE * 3 / 2 - 4)
        : FE_CLOBBERS);
}

/* One group of butterflies, from the last to the first, whose twiddle (u2, v2) is (-1, 0). The
 * pointer walks down the four legs and up again, since LDRD cannot reach across all four. */
#define FE_RADIX4_GROUP(length)                                                                    \
    __asm__ volatile(                                                                              \
        "1:\n"                                                                                     \
        "ldm    %[w]!, {r3, r4, r5, r6}\n"                                                         \
        "ldrd   r8, r9, [%[p], #-8]!\n"                                                            \
        "smulwb r10, r8, r3\n"              /* r10, r11 = -d * w^3k */                             \
        "smlawt r10, r9, r3, r10\n"                                                                \
        "smulwb r11, r8, r4\n"                                                                     \
        "smlawb r11, r9, r3, r11\n"                                                                \
        "ldrd   r8, r9, [%[p], %[down]]!\n"                                                        \
        "smlawb r12, r8, r5, r10\n"         /* r12, lr = sum */                                    \
        "smlawt r12, r9, r5, r12\n"                                                                \
        "smlawt lr, r8, r4, r11\n"                                                                 \
        "smlawb lr, r9, r5, lr\n"                                                                  \
        "rsb    r10, r12, r10, lsl #1\n"    /* r10, r11 = diff */                                  \
        "rsb    r11, lr, r11, lsl #1\n"                                                            \
        "ldrd   r8, r9, [%[p], %[down]]!\n"                                                        \
        "ldrd   r3, r4, [%[p], %[down]]!\n"                                                        \
        "asrs   r5, r3, #1\n"               /* r5, r8 = odd */                                     \
        "smlawb r5, r8, r6, r5\n"                                                                  \
        "smlawt r5, r9, r6, r5\n"                                                                  \
        "smulwt r8, r8, r6\n"                                                                      \
        "rsb    r8, r8, r4, asr #1\n"                                                              \
        "smlawb r8, r9, r6, r8\n"                                                                  \
        "subs   r3, r3, r5\n"               /* r3, r4 = even */                                    \
        "sub    r4, r4, r8\n"                                                                      \
        "cmp    r6, #0x8000\n"                                                                     \
        "sub    r6, r3, r12\n"                                                                     \
        "sub    r9, r4, lr\n"                                                                      \
        "strd   r6, r9, [%[p]], %[up]\n"                                                           \
        "add    r6, r5, r11\n"                                                                     \
        "sub    r9, r8, r10\n"                                                                     \
        "strd   r6, r9, [%[p]], %[up]\n"                                                           \
        "add    r3, r12\n"                                                                         \
        "add    r4, lr\n"                                                                          \
        "strd   r3, r4, [%[p]], %[up]\n"                                                           \
        "sub    r5, r5, r11\n"                                                                     \
        "add    r8, r10\n"                                                                         \
        "strd   r5, r8, [%[p]]\n"                                                                  \
        "bne    1b\n"                                                                              \
        : [p] "+r"(p), [w] "+r"(w)                                                                 \
        : [up] "i"(8 * (length)), [down] "i"(-8 * (length))                                        \
        : FE_CLOBBERS)

#define FE_RADIX4_PASS(data, twiddles, length)                                                     \
    for (fe_int *p = data + FE_SIZE; p != data; p -= 6 * (length)) {                               \
        const fe_twiddles *w = twiddles;                                                           \
        FE_RADIX4_GROUP(length);                                                                   \
    }

FE_APART void fe_unpair(fe_int *data) {
    const fe_pair *w = fe_unpair_twiddles;
    fe_int *a = data + 2, *b = data + FE_SIZE - 2;
    __asm__ volatile(
        "1:\n"
        "ldrd   r3, r4, [%[a]]\n"
        "ldrd   r5, r6, [%[b]]\n"
        "ldr    lr, [%[w]], #4\n"
        "add    r8, r4, r6\n"               /* r8, r9 = odd */
        "sub    r9, r5, r3\n"
        "add    r5, r3\n"                   /* r5, r6 = even */
        "subs   r6, r4, r6\n"
        "asrs   r3, r5, #1\n"               /* r3, r4 = the lower bin */
        "smlawb r3, r8, lr, r3\n"
        "smlawt r3, r9, lr, r3\n"
        "smulwt r4, r8, lr\n"
        "rsb    r4, r4, r6, asr #1\n"
        "smlawb r4, r9, lr, r4\n"
        "strd   r3, r4, [%[a]], #8\n"
        "subs   r5, r5, r3\n"               /* r5, r6 = the upper bin */
        "subs   r6, r4, r6\n"
        "strd   r5, r6, [%[b]], #-8\n"
        "cmp    %[a], %[b]\n"
        "bne    1b\n"
        : [a] "+r"(a), [b] "+r"(b), [w] "+r"(w)
        :
        : FE_CLOBBERS);
}
// clang-format on

/* ---- The types that a frame is computed in: on the host, many frames side by side ----------- */

#pragma clang diagnostic ignored "-Wpsabi" /* no vector crosses the library's boundary */

#ifdef __AVX512F__
#define FE_LANES 16
#else
#define FE_LANES 8
#endif

typedef int32_t fe_int __attribute__((ext_vector_type(FE_LANES)));
typedef uint64_t fe_wide __attribute__((ext_vector_type(FE_LANES)));
typedef int64_t fe_signed_wide __attribute__((ext_vector_type(FE_LANES)));
typedef fe_int fe_sample;

FE_INLINE fe_int fe_scale_add(fe_int sum, fe_int value, int32_t factor) {
    return sum + (value >> 16) * factor + ((value & 0xFFFF) * factor >> 16);
}

FE_INLINE fe_int fe_blend(fe_int low, fe_int high, int32_t weight) {
    return fe_scale_add(low, 2 * (high - low), weight);
}

FE_INLINE fe_int fe_level(fe_wide power) {
    uint64_t powers[FE_LANES];
    int32_t levels[FE_LANES];
    fe_int level;
    __builtin_memcpy(powers, &power, sizeof power);
#pragma clang loop unroll(disable) vectorize_width(FE_LANES)
    for (int lane = 0; lane < FE_LANES; lane++)
        levels[lane] = fe_level32(powers[lane]);
    __builtin_memcpy(&level, levels, sizeof level);
    return level;
}

FE_INLINE fe_wide fe_add_power(fe_wide sum, fe_int re, fe_int im) {
    fe_signed_wide x = __builtin_convertvector(re, fe_signed_wide);
    fe_signed_wide y = __builtin_convertvector(im, fe_signed_wide);
    return sum + (fe_wide)(x * x + y * y);
}

FE_INLINE fe_wide fe_portion(fe_wide x, uint32_t share) {
    return (x >> 32) * share + ((x & 0xFFFFFFFF) * share >> 32);
}

#if FE_LANES == 16
#define FE_ZIP(n) n, n + 16, n + 1, n + 17, n + 2, n + 18, n + 3, n + 19
#define FE_ZIP_LOW FE_ZIP(0), FE_ZIP(4)
#define FE_ZIP_HIGH FE_ZIP(8), FE_ZIP(12)
#else
#define FE_ZIP_LOW 0, 8, 1, 9, 2, 10, 3, 11
#define FE_ZIP_HIGH 4, 12, 5, 13, 6, 14, 7, 15
#endif

/* Gathers FE_WINDOW samples of each lane's frame. Pairs of samples are transposed as words, in
 * squares, by zipping the two halves of a square log2(FE_LANES) times. */
static void fe_transpose(const int16_t *const *frame, fe_sample *samples) {
    int done = 0;
    for (; done + 2 * FE_LANES <= FE_WINDOW; done += 2 * FE_LANES) {
        fe_int rows[FE_LANES], zipped[FE_LANES];
        for (int i = 0; i < FE_LANES; i++)
            __builtin_memcpy(&rows[i], frame[i] + done, sizeof(fe_int));
#pragma clang loop unroll(full)
        for (int round = 1; round < FE_LANES; round *= 2) {
            for (int i = 0; i < FE_LANES / 2; i++) {
                fe_int a = rows[i], b = rows[i + FE_LANES / 2];
                zipped[2 * i] = __builtin_shufflevector(a, b, FE_ZIP_LOW);
                zipped[2 * i + 1] = __builtin_shufflevector(a, b, FE_ZIP_HIGH);
            }
            for (int i = 0; i < FE_LANES; i++)
                rows[i] = zipped[i];
        }
        for (int i = 0; i < FE_LANES; i++) {
            samples[done + 2 * i] = rows[i] << 16 >> 16;
            samples[done + 2 * i + 1] = rows[i] >> 16;
        }
    }
    for (; done < FE_WINDOW; done++)
        for (int lane = 0; lane < FE_LANES; lane++)
            samples[done][lane] = frame[lane][done];
}

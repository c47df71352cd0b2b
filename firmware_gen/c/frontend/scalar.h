/* ---- The types that a frame is computed in: one frame at a time ----------------------------- */

typedef int16_t fe_sample;
typedef int32_t fe_int;
typedef uint64_t fe_wide;

#define fe_scale_add fe_scale_add32
#define fe_blend fe_blend32
#define fe_level fe_level32

/* Returns sum + re^2 + im^2. */
FE_INLINE fe_wide fe_add_power(fe_wide sum, fe_int re, fe_int im) {
#if FE_THUMB1
    int32_t re_low = (int16_t)re, re_high = (re - re_low) >> 16;
    int32_t im_low = (int16_t)im, im_high = (im - im_low) >> 16;
    uint32_t low = (uint32_t)(re_low * re_low) + (uint32_t)(im_low * im_low);
    uint32_t high = (uint32_t)(re_high * re_high + im_high * im_high);
    int32_t cross = re_low * re_high + im_low * im_high;
    return sum + ((uint64_t)high << 32 | low) + ((uint64_t)(int64_t)cross << 17);
#else
    return sum + (uint64_t)((int64_t)re * re) + (uint64_t)((int64_t)im * im);
#endif
}

/* Returns floor(x * share / 2^32), for a share that is a multiple of 65536. */
FE_INLINE fe_wide fe_portion(fe_wide x, uint32_t share) {
    uint32_t high = (uint32_t)(x >> 32), low = (uint32_t)x;
#if FE_THUMB1
    share >>= 16;
    uint32_t bottom = (low >> 16) * share + ((low & 0xFFFF) * share >> 16);
    uint32_t top = (high >> 16) * share;
    return ((uint64_t)top << 32 | bottom) + ((uint64_t)((high & 0xFFFF) * share) << 16);
#else
    return (uint64_t)high * share + ((uint64_t)low * share >> 32);
#endif
}

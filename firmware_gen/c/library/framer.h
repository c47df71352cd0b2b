/* ---- Gathering frames from chunks of any size ----------------------------------------------- */

/* Stops the compiler from turning a loop into a call to libc, which firmware may not have. */
#ifdef __arm__
#define FE_KEEP_LOOP() FE_BARRIER()
#else
#define FE_KEEP_LOOP()
#endif

/* Copies forwards, so `to` may overlap `from` if it is the lower. */
static void fe_copy(int16_t *to, const int16_t *from, size_t count) {
#ifdef __GNUC__
    typedef uint32_t __attribute__((may_alias)) word;
    if ((((uintptr_t)to | (uintptr_t)from) & 3) == 0) {
        FE_ROLLED
        for (const int16_t *end = from + (count & ~(size_t)15); from != end; from += 16, to += 16) {
            const word *in = (const word *)(const void *)from;
            word *out = (word *)(void *)to, a = in[0], b = in[1], c = in[2], d = in[3];
            out[0] = a, out[1] = b, out[2] = c, out[3] = d;
            a = in[4], b = in[5], c = in[6], d = in[7];
            out[4] = a, out[5] = b, out[6] = c, out[7] = d;
            FE_KEEP_LOOP();
        }
        count &= 15;
    }
#endif
    FE_ROLLED
    while (count--) {
        *to++ = *from++;
        FE_KEEP_LOOP();
    }
}

static void fe_framer_start(fe_gatherer *framer) {
    framer->filled = 0;
    FE_ROLLED
    for (int i = FE_WINDOW; i < FE_FRAME; i++) {
        framer->samples[i] = 0;
        FE_KEEP_LOOP();
    }
}

/* Takes samples up to the end of the frame, and returns true if that completed it. */
FE_INLINE bool fe_gather(fe_gatherer *framer, const int16_t **samples, size_t *count) {
    size_t missing = (size_t)(FE_WINDOW - framer->filled);
    size_t taken = *count < missing ? *count : missing;
    size_t skipped = framer->filled < 0 ? (size_t)-framer->filled : 0;
    if (taken > skipped)
        fe_copy(framer->samples + (framer->filled + (int32_t)skipped), *samples + skipped,
                taken - skipped);
    framer->filled += (int32_t)taken;
    *samples += taken;
    *count -= taken;
    return taken == missing;
}

/* Moves on to the frame that begins `hops` later, and keeps the samples that the two share. */
static void fe_advance(fe_gatherer *framer, uint32_t hops) {
    framer->filled -= (int32_t)(hops * FE_HOP);
    if (FE_HOP < FE_WINDOW && framer->filled > 0)
        fe_copy(framer->samples, framer->samples + hops * FE_HOP, (size_t)framer->filled);
}

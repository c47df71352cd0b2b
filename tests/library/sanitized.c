/* Runs driver.c on standard input. Prints the class and the count of decisions, by chunk size. */
#include <stdio.h>

#include "driver.c"

int main(void) {
    static int16_t pcm[3 * SCENE_CLIP_SAMPLES];
    static int8_t out[256 * (2 + SCENE_CLASSES)];
    static clip_result result;
    size_t count = fread(pcm, sizeof pcm[0], sizeof pcm / sizeof pcm[0], stdin);
    for (size_t chunk = 1; chunk < 1200; chunk = 3 * chunk + 1) {
        int best = run_clip(pcm + chunk % 2, chunk, &result);
        printf("%d %d\n", best, run_listener(pcm, count, chunk, out));
    }
    return 0;
}

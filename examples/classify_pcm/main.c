/* Reads raw mono 16-bit PCM at 16 kHz from standard input, and prints a decision for each window:
 *
 *     arecord -f S16_LE -r 16000 -t raw | build/classify_pcm
 */
#include <stdio.h>

#include "scene.h"

static scene_listener listener;
static scene_arena arena;

int main(void) {
    int16_t chunk[160];
    size_t count;
    scene_listener_start(&listener);
    while ((count = fread(chunk, sizeof chunk[0], sizeof chunk / sizeof chunk[0], stdin)) > 0) {
        const int16_t *samples = chunk;
        scene_decision decision;
        while (scene_listen(&listener, &samples, &count, &arena, &decision)) {
            double start = (double)decision.window * SCENE_STRIDE_SAMPLES / SCENE_SAMPLE_RATE;
            printf("%.3f %s\n", start, scene_describe(&decision));
            fflush(stdout);
        }
    }
    return 0;
}

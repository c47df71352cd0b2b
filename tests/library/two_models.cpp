// Prints each label of two libraries, and what each makes of the clip on standard input.
#include <cstdio>

#include "first.h"
#include "second.h"

#define REPORT(name, NAME)                                                                         \
    static name##_clip name##_state;                                                               \
    static name##_features name##_input;                                                           \
    static name##_scores name##_output;                                                            \
    static name##_arena name##_memory;                                                             \
    for (const char *label : name##_labels)                                                        \
        std::puts(label);                                                                          \
    name##_clip_start(&name##_state, &name##_input);                                               \
    name##_clip_push(&name##_state, pcm, NAME##_CLIP_SAMPLES);                                     \
    std::puts(name##_labels[name##_classify(&name##_input, &name##_output, &name##_memory)])

int main() {
    static int16_t pcm[FIRST_CLIP_SAMPLES];
    if (std::fread(pcm, sizeof pcm, 1, stdin) != 1)
        return 1;
    REPORT(first, FIRST);
    REPORT(second, SECOND);
    return 0;
}

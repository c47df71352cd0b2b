/* Runs every case of cases.h, and prints the name of each that goes wrong, then "done". */

#include <stdint.h>

typedef struct {
    const char *name;
    void (*invoke)(const int8_t *, int8_t *, void *);
    const int8_t *inputs, *expected;
    int count, input_bytes, output_bytes, arena_bytes;
} case_t;

#include "cases.h"

#ifdef __thumb__
#define GUARD 8 /* bytes after each buffer that must not change */

static void host_call(int number, const void *argument) {
    register int r0 __asm__("r0") = number;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void print(const char *text) {
    host_call(4, text);
}

static int8_t *buffer(int which, int bytes) {
    int8_t *volatile ram = (int8_t *)0x20001008; /* above the stack */
    (void)bytes;
    return ram + which * 0x40000;
}
#else
#include <stdio.h>
#include <stdlib.h>

#define GUARD 0 /* the address sanitizer watches instead */
#define print(text) fputs(text, stderr)

static int8_t *buffer(int which, int bytes) {
    static int8_t *buffers[3];
    free(buffers[which]);
    return buffers[which] = malloc((size_t)bytes);
}
#endif

static volatile int8_t *painted(int which, int bytes, int8_t paint) {
    volatile int8_t *start = buffer(which, bytes);
    for (int i = -GUARD; i < bytes + GUARD; i++) {
        start[i] = paint;
    }
    return start;
}

static int passes(const case_t *c, int n) {
    const int8_t paint = (int8_t)(91 * n + 37), *given = c->inputs + n * c->input_bytes;
    volatile int8_t *input = painted(0, c->input_bytes, paint);
    volatile int8_t *output = painted(1, c->output_bytes, paint);
    volatile int8_t *arena = painted(2, c->arena_bytes, paint);
    int wrong = 0;
    for (int i = 0; i < c->input_bytes; i++) {
        input[i] = given[i];
    }
    c->invoke((const int8_t *)input, (int8_t *)output, (void *)arena);
    for (int i = 0; i < c->input_bytes; i++) {
        wrong |= input[i] != given[i];
    }
    for (int i = 0; i < c->output_bytes; i++) {
        wrong |= output[i] != c->expected[n * c->output_bytes + i];
    }
    for (int i = 0; i < GUARD; i++) {
        wrong |= output[c->output_bytes + i] != paint || output[-1 - i] != paint;
        wrong |= arena[c->arena_bytes + i] != paint || arena[-1 - i] != paint;
    }
    return !wrong;
}

int main(void) {
    for (unsigned i = 0; i < sizeof cases / sizeof *cases; i++) {
        int right = 1;
        for (int n = 0; n < cases[i].count; n++) {
            right &= passes(&cases[i], n);
        }
        if (!right) {
            print(cases[i].name);
        }
    }
    print("done");
    return 0;
}

#ifdef __thumb__
static void stop(void) {
    host_call(0x18, (const void *)0x20026);
}

static void fault(void) {
    print("fault");
    stop();
}

void reset(void) {
    main();
    stop();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20001000, reset, fault, fault};
#endif

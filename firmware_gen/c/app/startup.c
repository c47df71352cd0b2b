/* The bare-metal port: from reset to the main loop, on any Cortex-M. */
#include "board.h"

#define SYST_CSR REGISTER(0xE000E010u)
#define NVIC_ICER(word) REGISTER(0xE000E180u + 4u * (word))
#define NVIC_ICPR(word) REGISTER(0xE000E280u + 4u * (word))
#define SCB_ICSR REGISTER(0xE000ED04u)
#define SCB_ICSR_PENDSTCLR (1u << 25)
#define SCB_VTOR REGISTER(0xE000ED08u)

#define STACK_PAINT 0x5AC4F00Du

/* From the linker script. */
extern uint32_t stack_start[], stack_end[], data_start[], data_end[], bss_start[], bss_end[];
extern const uint32_t data_image[];

void reset(void);

static void fault(void) {
    for (;;) {
    }
}

__attribute__((used, section(".vectors.core"))) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {stack_end, {reset, fault, fault, fault, fault, fault}};

#if __ARM_ARCH_ISA_THUMB == 2
#define NVIC_WORDS 8
#define DEMCR REGISTER(0xE000EDFCu)
#define DEMCR_TRCENA (1u << 24)
#define DWT_CTRL REGISTER(0xE0001000u)
#define DWT_CTRL_CYCCNTENA (1u << 0)
#define DWT_CYCCNT REGISTER(0xE0001004u)
#define DWT_LAR REGISTER(0xE0001FB0u)

static void start_counter(void) {
    DEMCR |= DEMCR_TRCENA;
    DWT_LAR = 0xC5ACCE55u; /* the Cortex-M7 starts locked; the others ignore this */
    DWT_CTRL |= DWT_CTRL_CYCCNTENA;
}

uint32_t port_cycles(void) {
    return DWT_CYCCNT;
}
#else
#define NVIC_WORDS 1

static void start_counter(void) {
}
#endif

#ifndef BOARD_MICROPHONE_CLOCK
int port_microphone_start(void) {
    return 0;
}

void port_microphone_stop(void) {
}
#endif

uint32_t port_stack_spare(void) {
    const uint32_t *word = stack_start;
    while (*word == STACK_PAINT) {
        word++;
    }
    return (uint32_t)(word - stack_start) * sizeof *word;
}

/* Undo what a bootloader may have left running, and take over its vector table. */
static void claim_interrupts(void) {
    SYST_CSR = 0;
    SCB_ICSR = SCB_ICSR_PENDSTCLR;
    for (uint32_t word = 0; word < NVIC_WORDS; word++) {
        NVIC_ICER(word) = ~0u;
        NVIC_ICPR(word) = ~0u;
    }
    SCB_VTOR = (uint32_t)&vectors;
    __asm__ volatile("dsb\n\tisb" ::: "memory");
}

/* Volatile, so that the loops stay loops and call nothing on the stack being painted. */
static void prepare_memory(void) {
    uint32_t *in_use;
    __asm__ volatile("mov %0, sp" : "=r"(in_use));
    for (volatile uint32_t *word = stack_start; word < in_use; word++) {
        *word = STACK_PAINT;
    }
    for (volatile uint32_t *word = data_start; word < data_end; word++) {
        *word = data_image[word - data_start];
    }
    for (volatile uint32_t *word = bss_start; word < bss_end; word++) {
        *word = 0;
    }
    __asm__ volatile("" ::: "memory");
}

__attribute__((used, noreturn)) static void run(void) {
    claim_interrupts();
    prepare_memory();
    app_start();
    board_start();
    for (;;) {
        /* Masked, an interrupt still ends the sleep, and cannot slip in between test and sleep. */
        __asm__ volatile("cpsid i" ::: "memory");
        if (!app_busy()) {
            wait_for_interrupt();
        }
        __asm__ volatile("cpsie i\n\tisb" ::: "memory");
        if (app_busy()) {
            start_counter(); /* each time, since a debug probe stops it when it lets go */
            app_poll();
        }
    }
}

/* A bootloader may jump here on a stack of its own. */
__attribute__((naked)) void reset(void) {
    __asm__("cpsid i\n\t"
            "movs r0, #0\n\t"
            "msr control, r0\n\t"
            "isb\n\t"
            "ldr r0, =stack_end\n\t"
            "mov sp, r0\n\t"
            "bl run\n\t"
            ".ltorg");
}

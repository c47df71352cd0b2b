/* A PDM microphone on the nRF52840, read by DMA at exactly 16 kHz. */
#include "nrf52840.h"

#ifdef BOARD_MICROPHONE_CLOCK

#define PDM_TASKS_START REGISTER(0x4001D000u)
#define PDM_TASKS_STOP REGISTER(0x4001D004u)
#define PDM_EVENTS_STARTED REGISTER(0x4001D100u)
#define PDM_EVENTS_STOPPED REGISTER(0x4001D104u)
#define PDM_EVENTS_END REGISTER(0x4001D108u)
#define PDM_INTEN REGISTER(0x4001D300u)
#define PDM_INTEN_STARTED (1u << 0)
#define PDM_INTEN_END (1u << 2)
#define PDM_ENABLE REGISTER(0x4001D500u)
#define PDM_PDMCLKCTRL REGISTER(0x4001D504u)
#define PDM_PDMCLKCTRL_1280K 0x0A000000u
#define PDM_MODE REGISTER(0x4001D508u)
#define PDM_MODE_MONO (1u << 0)
#define PDM_MODE_LEFT_RISING (1u << 1)
#define PDM_GAINL REGISTER(0x4001D518u)
#define PDM_GAINR REGISTER(0x4001D51Cu)
#define PDM_RATIO REGISTER(0x4001D520u)
#define PDM_RATIO_80 1u
#define PDM_PSEL_CLK REGISTER(0x4001D540u)
#define PDM_PSEL_DIN REGISTER(0x4001D544u)
#define PDM_SAMPLE_PTR REGISTER(0x4001D560u)
#define PDM_SAMPLE_MAXCNT REGISTER(0x4001D564u)

#define GAIN (0x28 + 2 * BOARD_MICROPHONE_GAIN_DB) /* in half decibels */

/* The pointer is double-buffered: STARTED says that the last one is in use, and asks for the next,
 * so the interrupt has a whole block's time and no sample is lost between blocks. */
void pdm_interrupt(void) {
    const int filled = take_event(&PDM_EVENTS_END);
    if (take_event(&PDM_EVENTS_STARTED)) {
        PDM_SAMPLE_PTR = (uint32_t)app_next_block();
    }
    if (filled) {
        app_block_filled();
        if (PDM_EVENTS_END) {
            app_overrun();
        }
    }
}

static void power(int on) {
#ifdef BOARD_MICROPHONE_POWER
    pin_write(BOARD_MICROPHONE_POWER, on);
    GPIO_PIN_CNF(BOARD_MICROPHONE_POWER) = PIN_OUTPUT | PIN_HIGH_DRIVE;
#else
    (void)on;
#endif
}

int port_microphone_start(void) {
    power(1);
    pin_write(BOARD_MICROPHONE_CLOCK, 0);
    GPIO_PIN_CNF(BOARD_MICROPHONE_CLOCK) = PIN_OUTPUT;
    GPIO_PIN_CNF(BOARD_MICROPHONE_DATA) = PIN_INPUT;
    PDM_PSEL_CLK = BOARD_MICROPHONE_CLOCK;
    PDM_PSEL_DIN = BOARD_MICROPHONE_DATA;
    PDM_PDMCLKCTRL = PDM_PDMCLKCTRL_1280K; /* the reset values give 16,129 Hz */
    PDM_RATIO = PDM_RATIO_80;
    PDM_MODE = PDM_MODE_MONO | (BOARD_MICROPHONE_RISING_EDGE ? PDM_MODE_LEFT_RISING : 0);
    PDM_GAINL = GAIN;
    PDM_GAINR = GAIN;
    PDM_SAMPLE_PTR = (uint32_t)app_next_block();
    PDM_SAMPLE_MAXCNT = APP_BLOCK_SAMPLES;
    PDM_EVENTS_STARTED = 0;
    PDM_EVENTS_STOPPED = 0;
    PDM_EVENTS_END = 0;
    PDM_INTEN = PDM_INTEN_STARTED | PDM_INTEN_END;
    NVIC_IPR(PDM_IRQ) = 0x80; /* the UART must be able to interrupt the front end */
    NVIC_ISER(PDM_IRQ) = NVIC_BIT(PDM_IRQ);
    PDM_ENABLE = 1;
    PDM_TASKS_START = 1;
    return 1;
}

void port_microphone_stop(void) {
    PDM_INTEN = 0;
    PDM_TASKS_STOP = 1;
    while (!PDM_EVENTS_STOPPED) {
    }
    PDM_ENABLE = 0;
    power(0);
}

#endif

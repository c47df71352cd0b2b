/* As much of Arduino's API as the sketches use. board.cpp stands in for the board. */
#include <stddef.h>
#include <stdint.h>

struct SerialPort {
    void begin(unsigned long baud);
    int available();
    int read();
    size_t write(const uint8_t *bytes, size_t size);
    size_t println(const char *text);
};

struct Microphone {
    int begin(int channels, int rate);
    void end();
    int read(void *buffer, size_t size);
    void onReceive(void (*callback)());
    void setGain(int gain);
    void setBufferSize(int bytes);
};

struct Counter {
    uint32_t reads;
    operator uint32_t() {
        return ++reads;
    }
};

struct Registers {
    uint32_t CTRL, DEMCR;
    Counter CYCCNT;
};

enum { CoreDebug_DEMCR_TRCENA_Msk = 1 << 24, DWT_CTRL_CYCCNTENA_Msk = 1 };

extern SerialPort Serial;
extern Microphone PDM;
extern Registers *DWT, *CoreDebug;
extern uint32_t SystemCoreClock;

void delay(unsigned long milliseconds);

// Runs a sketch on the host. The serial port is standard input and output, and the microphone
// plays the raw file argv[1], a buffer for each loop(). With a second argument, the program ends
// with the file.
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "PDM.h"

void setup();
void loop();

SerialPort Serial;
Microphone PDM;
static Registers registers;
Registers *DWT = &registers, *CoreDebug = &registers;
uint32_t SystemCoreClock = 64000000;

static FILE *sound;
static void (*on_receive)();
static size_t buffer_bytes;
static bool running;

void SerialPort::begin(unsigned long) {
}

int SerialPort::available() {
    int waiting = 0;
    ioctl(STDIN_FILENO, FIONREAD, &waiting);
    if (waiting == 0 && !running)
        usleep(200);
    return waiting;
}

int SerialPort::read() {
    uint8_t byte;
    return ::read(STDIN_FILENO, &byte, 1) == 1 ? byte : -1;
}

size_t SerialPort::write(const uint8_t *bytes, size_t size) {
    // After a full USB packet, the real driver leaves the host waiting for more.
    if (size % 64 == 0)
        return size;
    return ::write(STDOUT_FILENO, bytes, size);
}

size_t SerialPort::println(const char *text) {
    return puts(text);
}

int Microphone::begin(int channels, int rate) {
    rewind(sound);
    return running = channels == 1 && rate == 16000;
}

void Microphone::end() {
    running = false;
}

int Microphone::read(void *buffer, size_t size) {
    // The real driver stops for good if a callback leaves some of its buffer unread.
    running = size >= buffer_bytes;
    return fread(buffer, 1, buffer_bytes, sound);
}

void Microphone::onReceive(void (*callback)()) {
    on_receive = callback;
}

void Microphone::setGain(int) {
}

void Microphone::setBufferSize(int bytes) {
    buffer_bytes = bytes;
}

void delay(unsigned long) {
}

int main(int argc, char **argv) {
    sound = fopen(argv[1], "rb");
    setup();
    while (argc < 3 || !feof(sound)) {
        if (running && !feof(sound))
            on_receive();
        loop();
    }
    return 0;
}

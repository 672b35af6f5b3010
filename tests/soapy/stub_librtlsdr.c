// A stand-in for librtlsdr, behind the real SoapySDR library, bindings and RTL-SDR module.
// It needs no USB. It plays the 8-bit recording $STUB_RX_FILE over and over, in real time.
//
//   $STUB_PPM          the error of its sample clock
//   $STUB_LOSS_EVERY   every so many transfers, $STUB_LOSS_SAMPLES go missing, and nothing says so
//   $STUB_STALL_EVERY  every so many transfers, one is $STUB_STALL_S late, and the rest wait behind it
//   $STUB_STEP_FILE    is played instead while the tuner is above $STUB_STEP_HZ
//   $STUB_UNPLUG_FILE  while this file exists, the radio is off USB
//   $STUB_BUSY         if set, another program has it
//   $STUB_LOG          gets a line for each setting, and the true time of each stream's first sample
//
// A stream's sample n is the recording's sample n, modulo its length, whatever is lost.
// Like some real tuners it forgets its gain at each retune, and it is silent while it retunes.

#include <math.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define RETUNE_S 0.005

typedef struct { unsigned char *bytes; size_t samples; } Recording;
typedef struct { double since_s; uint32_t frequency; } Tune;

static uint32_t rate = 2048000;
static Tune tunes[4096];
static atomic_int tune_count = 1, gain = 0, cancelled = 0;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void wait_until(double time_s) {
    const struct timespec time = {(time_t)time_s, (long)(fmod(time_s, 1) * 1e9)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL)) {}
}

static double number(const char *name) { return getenv(name) ? atof(getenv(name)) : 0; }

static int unplugged(void) {
    return getenv("STUB_UNPLUG_FILE") && access(getenv("STUB_UNPLUG_FILE"), F_OK) == 0;
}

static int note(const char *name, double value) {
    FILE *log = getenv("STUB_LOG") ? fopen(getenv("STUB_LOG"), "a") : NULL;
    if (log) fprintf(log, "%s %.6f\n", name, value), fclose(log);
    return 0;
}

static Recording load(const char *name) {
    FILE *file = fopen(getenv(name), "rb");
    if (!file) abort();
    fseek(file, 0, SEEK_END);
    const Recording recording = {malloc(ftell(file)), ftell(file) / 2};
    rewind(file);
    if (fread(recording.bytes, 2, recording.samples, file) != recording.samples) abort();
    fclose(file);
    return recording;
}

static void play(unsigned char *to, Recording from, uint64_t first, size_t count) {
    for (size_t done = 0, run; done < count; done += run) {
        const size_t at = (first + done) % from.samples;
        run = count - done < from.samples - at ? count - done : from.samples - at;
        memcpy(to + 2 * done, from.bytes + 2 * at, 2 * run);
    }
}

int rtlsdr_read_async(void *device, void (*callback)(unsigned char *, uint32_t, void *),
                      void *context, uint32_t buffers, uint32_t bytes) {
    const Recording low = load("STUB_RX_FILE");
    const Recording high = load(getenv("STUB_STEP_FILE") ? "STUB_STEP_FILE" : "STUB_RX_FILE");
    const long loss_every = number("STUB_LOSS_EVERY"), stall_every = number("STUB_STALL_EVERY");
    const double true_rate = rate * (1 + number("STUB_PPM") * 1e-6), start_s = now();
    const long count = bytes / 2;
    unsigned char *transfer = malloc(bytes);
    uint64_t first = 0;
    note("start_s", start_s);
    for (long sent = 1; !cancelled && !unplugged(); sent++, first += count) {
        if (loss_every && sent % loss_every == 0) first += (uint64_t)number("STUB_LOSS_SAMPLES");
        const double late_s = stall_every && sent % stall_every == 0 ? number("STUB_STALL_S") : 0;
        wait_until(start_s + (first + count) / true_rate + late_s);
        long end = count;
        for (int n = tune_count - 1; end > 0; n--) {  // Each tuning, from the latest back.
            const Tune tune = tunes[n % 4096];
            const double since = (tune.since_s - start_s) * true_rate - first;
            const long begin = fmax(0, fmin(since, end));
            const long ready = fmax(0, fmin(since + RETUNE_S * true_rate, end));
            memset(transfer + 2 * begin, 128, 2 * (ready - begin));
            play(transfer + 2 * ready, tune.frequency > number("STUB_STEP_HZ") ? high : low,
                 first + ready, end - ready);
            end = begin;
        }
        callback(transfer, bytes, context);
    }
    free(transfer), free(low.bytes), free(high.bytes);
    return 0;
}

int rtlsdr_set_center_freq(void *device, uint32_t frequency) {
    if (unplugged()) return -1;
    tunes[tune_count % 4096] = (Tune){now(), frequency};
    tune_count++;
    gain = 0;
    return note("frequency", frequency);
}

int rtlsdr_get_device_usb_strings(uint32_t index, char *maker, char *product, char *serial) {
    strcpy(maker, "Realtek"), strcpy(product, "RTL2838UHIDIR"), strcpy(serial, "STUB");
    return 0;
}

int rtlsdr_get_tuner_gains(void *device, int *gains) {
    if (gains) gains[0] = 0, gains[1] = 496;
    return 2;
}

int rtlsdr_open(void **device, uint32_t index) {
    *device = &rate;
    return unplugged() || getenv("STUB_BUSY") ? -6 : 0;
}

int rtlsdr_close(void *device) { return 0; }
int rtlsdr_reset_buffer(void *device) { return cancelled = 0; }
int rtlsdr_cancel_async(void *device) { return !(cancelled = 1); }
uint32_t rtlsdr_get_device_count(void) { return !unplugged(); }
const char *rtlsdr_get_device_name(uint32_t index) { return "Generic RTL2832U OEM"; }
int rtlsdr_get_index_by_serial(const char *serial) { return strcmp(serial, "STUB") ? -3 : 0; }
int rtlsdr_get_tuner_type(void *device) { return 5; }  // R820T
int rtlsdr_get_tuner_gain(void *device) { return gain; }
int rtlsdr_get_freq_correction(void *device) { return 0; }
uint32_t rtlsdr_get_center_freq(void *device) { return tunes[(tune_count - 1) % 4096].frequency; }
uint32_t rtlsdr_get_sample_rate(void *device) { return rate; }
int rtlsdr_set_sample_rate(void *device, uint32_t value) { return note("rate", rate = value); }
int rtlsdr_set_tuner_gain(void *device, int value) { return note("gain", gain = value); }
int rtlsdr_set_tuner_gain_mode(void *device, int manual) { return note("manual", manual); }
int rtlsdr_set_agc_mode(void *device, int on) { return note("digital_agc", on); }
int rtlsdr_set_bias_tee(void *device, int on) { return note("bias_tee", on); }
int rtlsdr_set_freq_correction(void *device, int ppm) { return ppm ? note("ppm", ppm) : -2; }
int rtlsdr_set_direct_sampling(void *device, int on) { return note("direct_sampling", on); }
int rtlsdr_set_offset_tuning(void *device, int on) { return note("offset_tuning", on); }
int rtlsdr_set_testmode(void *device, int on) { return note("test_mode", on); }
int rtlsdr_set_tuner_bandwidth(void *device, uint32_t hz) { return note("bandwidth", hz); }
int rtlsdr_set_tuner_if_gain(void *device, int stage, int value) { return note("if_gain", value); }

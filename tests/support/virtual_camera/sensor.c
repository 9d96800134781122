/* A global-shutter sensor that exposes in real time, under whatever light is on at that moment.

   Each change of a light or a register begins with `catch_up`, so exposures begin and end exactly on
   time however late the sensor's thread runs. That thread only fills the buffers. */
#define _GNU_SOURCE
#include "sensor.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MS = 1000000, LATE_NS = 400 * MS, SLOW_TRIGGER_NS = 20 * MS, SOURCE_EXPOSURE_ACTIVE = 4,
       FIRST_CHUNK_ID = 0x100, PADDING = 24, BACKLOG = 32 };

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
int64_t *state;
struct buffer buffers[MAX_BUFFERS];
uint64_t next_turn, underruns;
int grabbing, state_fd = -1;
char folder[PATH_MAX];

static pthread_t thread;
static int powered, exposing;
static unsigned seed = 1;
static double previous_us;
static struct exposure current, finished[BACKLOG];
static uint64_t frame_id, finished_in, finished_out, free_start, triggered_start, readout_end;

uint64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000ull * MS + time.tv_nsec;
}

/* A camera's clock has nothing to do with the host's. */
static uint64_t device_ns(uint64_t host_ns) { return host_ns + 123456789ull * MS; }

void wait_until(uint64_t time_ns) {
    struct timespec time = {time_ns / (1000 * MS), time_ns % (1000 * MS)};
    pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &time);
}

double real(int word) {
    double value;
    memcpy(&value, state + word, sizeof value);
    return value;
}

static int pulled_low(const int64_t *words, int line, int while_exposing) {
    if (words[KNOB_FAULT] == FAULT_UNPLUGGED || !words[REG_LINE0_MODE + line]) return 0;
    int source = words[REG_LINE0_SOURCE + line];
    int active = source == SOURCE_EXPOSURE_ACTIVE ? while_exposing : words[REG_USER0 + source];
    return words[REG_LINE0_INVERT + line] ? active : !active;
}

/* The banks that shine, as bits. Tests call this too. */
int lit_banks(const int64_t *words, int while_exposing) {
    int banks = words[KNOB_GPIO_LEVELS];
    if (words[KNOB_WIRING] == WIRING_CAMERA)
        banks = pulled_low(words, 1, while_exposing) | pulled_low(words, 2, while_exposing) << 1;
    else if (words[KNOB_WIRING] == WIRING_GPIO_STROBED && !pulled_low(words, 2, while_exposing))
        banks = 0;
    return banks & ~words[KNOB_DEAD_BANKS] & ((1 << words[KNOB_BANKS]) - 1);
}

size_t image_size(void) {
    return state[REG_WIDTH] * state[REG_HEIGHT] * (state[REG_PIXEL_FORMAT] >> 16 & 0xff) / 8;
}

size_t payload_size(void) { return image_size() + (state[REG_CHUNK_MODE] ? 8 + 4 * 16 + PADDING : 0); }

double top_rate(void) { return fmin(1e6 / READOUT_US, 0.76 * state[KNOB_LINK_SPEED] / image_size()); }

struct buffer *oldest(enum place place) {
    struct buffer *found = NULL;
    for (struct buffer *buffer = buffers; buffer < buffers + MAX_BUFFERS; buffer++)
        if (buffer->place == place && (!found || buffer->turn < found->turn)) found = buffer;
    return found;
}

/* USB3 Vision puts each chunk's id and length after its data. */
static char *add_chunk(char *end, uint32_t id, const void *data, uint32_t length) {
    uint32_t trailer[] = {id, length};
    return mempcpy(mempcpy(end, data, length), trailer, sizeof trailer);
}

static int sometimes(int knob) { return rand_r(&seed) % 1000 < state[knob]; }

static void deliver(const struct exposure *frame, const char *image) {
    int64_t fault = state[KNOB_FAULT];
    uint64_t id = frame_id++, timestamp = device_ns(state[KNOB_STAMPS_START] ? frame->start : frame->end);
    if (fault == FAULT_SILENT || fault == FAULT_UNPLUGGED || fault == FAULT_WEDGED) return;
    if (state[KNOB_LOSE_NEXT] || sometimes(KNOB_LOSE_PERMILLE)) {
        if (state[KNOB_LOSE_NEXT]) state[KNOB_LOSE_NEXT]--;
        state[COUNT_LOST]++;
        return;
    }
    struct buffer *buffer = oldest(INPUT_POOL);
    if (!buffer) {
        underruns++;
        return;
    }
    buffer->incomplete = fault == FAULT_INCOMPLETE || buffer->size < payload_size();
    buffer->filled = 0;
    if (!buffer->incomplete) {
        const void *values[] = {&id, &timestamp, &frame->us, state + REG_GAIN};
        char *end = state[REG_CHUNK_MODE] ? add_chunk(buffer->memory, 1, image, image_size())
                                          : mempcpy(buffer->memory, image, image_size());
        for (int chunk = 0; state[REG_CHUNK_MODE] && chunk < 4; chunk++)
            if (state[REG_CHUNK_ID + chunk]) end = add_chunk(end, FIRST_CHUNK_ID + chunk, values[chunk], 8);
        if (state[REG_CHUNK_MODE] && state[KNOB_PADS_CHUNKS]) end = (char *)memset(end, 0xff, PADDING) + PADDING;
        buffer->filled = end - buffer->memory;
    }
    buffer->frame_id = id;
    buffer->timestamp = timestamp;
    buffer->ready_at = frame->read_out + (sometimes(KNOB_LATE_PERMILLE) ? LATE_NS : 0);
    buffer->turn = next_turn++;
    buffer->place = OUTPUT_QUEUE;
    pthread_cond_broadcast(&changed);
}

/* A running sensor has already been told the next frame's exposure. */
static double next_exposure_us(void) {
    return previous_us && (!state[REG_TRIGGER_MODE] || state[KNOB_EXPOSURE_LAG]) ? previous_us : real(REG_EXPOSURE);
}

/* The sensor holds one frame: an exposure may overlap the last one's readout, but not end before it. */
static uint64_t earliest_start(void) {
    int overlaps = !state[REG_TRIGGER_MODE] || state[REG_TRIGGER_OVERLAP];
    uint64_t rearmed = readout_end + (state[REG_TRIGGER_MODE] ? 1000 * state[KNOB_REARM_US] : 0);
    return fmax(current.end, rearmed - overlaps * 1000 * next_exposure_us());
}

/* 0 if none is due. */
static uint64_t next_start(void) {
    if (!grabbing || !state[REG_RUNNING]) return 0;
    return state[REG_TRIGGER_MODE] ? triggered_start : fmax(free_start, earliest_start());
}

static void begin_exposure(uint64_t start, uint64_t now) {
    uint64_t period = 1e9 / (state[REG_RATE_ENABLE] ? fmin(real(REG_RATE), top_rate()) : top_rate());
    if (!state[REG_TRIGGER_MODE] && start + period < now) start = now; /* This process was held up. */
    int lit = lit_banks(state, 1);
    state[COUNT_LIGHT_CHANGES] += lit != current.lit_always;
    double us = next_exposure_us();
    current = (struct exposure){start, start + 1000 * us, start + 1000 * us + 1e9 / top_rate(), us, lit, lit};
    previous_us = real(REG_EXPOSURE);
    free_start = start + period, triggered_start = 0, readout_end = current.read_out, exposing = 1;
}

/* Nothing has changed since the last call, so the lights of now are those of all the time in between. */
static void catch_up(void) {
    for (uint64_t now = now_ns(), start; powered;) {
        if (exposing) {
            current.lit_ever |= lit_banks(state, 1), current.lit_always &= lit_banks(state, 1);
            if (now < current.end) return;
            exposing = 0;
            state[COUNT_EXPOSURES]++;
            if (finished_in - finished_out < BACKLOG) finished[finished_in++ % BACKLOG] = current;
        }
        if (!(start = next_start()) || start > now) return;
        begin_exposure(start, now);
    }
}

/* gpio.py calls this before it switches a bank. */
void before_gpio(void) {
    pthread_mutex_lock(&lock);
    catch_up();
    pthread_mutex_unlock(&lock);
}

static void *fill_buffers(void *unused) {
    pthread_mutex_lock(&lock);
    while (catch_up(), powered) {
        uint64_t turn = finished_out;
        struct exposure frame = turn < finished_in ? finished[turn % BACKLOG] : current;
        uint64_t due = turn < finished_in || exposing ? (frame.end + frame.read_out) / 2 : next_start();
        if (!due) pthread_cond_wait(&changed, &lock);
        else if (turn == finished_in || now_ns() < due) wait_until(due);
        else {
            pthread_mutex_unlock(&lock);
            const char *image = picture(&frame);
            pthread_mutex_lock(&lock);
            if (turn == finished_out) finished_out++, deliver(&frame, image);
        }
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

/* An early trigger is lost without a word, or on some cameras held back. */
static void trigger(void) {
    uint64_t now = now_ns(), start = now + (sometimes(KNOB_SLOW_PERMILLE) ? rand_r(&seed) % SLOW_TRIGGER_NS : 0);
    if (!state[REG_TRIGGER_MODE] || state[REG_TRIGGER_SOURCE]) return;
    if (triggered_start || (now < earliest_start() && !state[KNOB_HOLDS_TRIGGERS])) state[COUNT_EARLY_TRIGGERS]++;
    else triggered_start = fmax(start, earliest_start());
}

static void load_user_set(int number) {
    memcpy(state + PAGE, state + (number ? SAVED_PAGE : FACTORY_PAGE) * PAGE, 8 * PAGE);
    state[COUNT_FLASHES] += lit_banks(state, 0) != 0;
}

static void execute(int64_t command) {
    if (command == DO_START) {
        state[REG_RUNNING] = 1, frame_id = 0, free_start = now_ns();
        if (!state[KNOB_EXPOSURE_LAG]) previous_us = 0;
    }
    if (command == DO_STOP)
        state[REG_RUNNING] = exposing = triggered_start = current.end = readout_end = 0, finished_out = finished_in;
    if (command == DO_LATCH) state[REG_LATCHED] = device_ns(now_ns());
    if (command == DO_TRIGGER) trigger();
    if (command == DO_LOAD) load_user_set(state[REG_USER_SET]);
    if (command == DO_SAVE && state[REG_USER_SET]) {
        memcpy(state + SAVED_PAGE * PAGE, state + PAGE, 8 * PAGE);
        state[COUNT_SAVES]++;
    }
    if (command == DO_RESET) {
        load_user_set(state[KNOB_POWER_ON_SET]);
        state[COUNT_RESETS]++;
        if (state[KNOB_FAULT] == FAULT_WEDGED) state[KNOB_FAULT] = FAULT_NONE;
    }
}

void write_register(uint64_t word, int64_t value) {
    catch_up();
    if (word == REG_TRIGGER_MODE && !value) free_start = fmax(free_start, now_ns());
    if (word == REG_COMMAND) execute(value);
    else state[word] = value;
}

/* The producer's folder holds all that it needs. If that is read-only, as in a sandboxed service,
   the camera keeps its own registers and still sees the knobs. */
int power_on(void) {
    Dl_info self;
    char path[PATH_MAX + 8];
    dladdr(power_on, &self);
    snprintf(path, sizeof path, "%s", self.dli_fname);
    snprintf(folder, sizeof folder, "%s", dirname(path));
    snprintf(path, sizeof path, "%s/state", folder);
    int shared = (state_fd = open(path, O_RDWR | O_CLOEXEC)) >= 0;
    if (!shared) state_fd = open(path, O_RDONLY | O_CLOEXEC);
    state = mmap(NULL, 8 * WORDS, PROT_READ | PROT_WRITE, shared ? MAP_SHARED : MAP_PRIVATE, state_fd, 0);
    powered = state != MAP_FAILED;
    return powered && !pthread_create(&thread, NULL, fill_buffers, NULL);
}

void power_off(void) {
    pthread_mutex_lock(&lock);
    powered = 0;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
    munmap(state, 8 * WORDS);
    close(state_fd);
}

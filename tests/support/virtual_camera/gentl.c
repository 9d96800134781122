/* As much of GenTL 1.5 as harvesters needs. The numbers in `case` are the standard's info commands. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "sensor.h"

typedef void *Handle;
typedef int32_t Result;

enum { OK = 0, FAILED = -1001, NOT_IMPLEMENTED = -1003, ACCESS_DENIED = -1005, BAD_PARAMETER = -1009,
       IO_ERROR = -1010, TIMEOUT = -1011, BAD_ADDRESS = -1015, TOO_SMALL = -1016, BUSY = -1022 };
enum { STRING = 1, INT32 = 5, UINT32 = 6, UINT64 = 8, POINTER = 10, BOOL8 = 11, SIZE = 12 };

static char system_module, interface_module, device_module, camera_port, stream_module, new_buffer_event;

#define ANSWER int32_t *type, void *out, size_t *size
#define TEXT(text) return answer(type, out, size, STRING, text, strlen(text) + 1)
#define VALUE(kind, c_type, value) return answer(type, out, size, kind, &(c_type){value}, sizeof(c_type))
#define UNPLUGGED (state[KNOB_FAULT] == FAULT_UNPLUGGED)
#define LOCKED(statement) pthread_mutex_lock(&lock); statement; pthread_cond_broadcast(&changed); pthread_mutex_unlock(&lock)

static Result answer(ANSWER, int32_t kind, const void *value, size_t length) {
    if (out && *size < length) return TOO_SMALL;
    if (out) memcpy(out, value, length);
    if (type) *type = kind;
    *size = length;
    return OK;
}

static Result name(const char *text, char *out, size_t *size) { return answer(NULL, out, size, STRING, text, strlen(text) + 1); }

/* System and interface */

Result GCInitLib(void) { return power_on() ? OK : FAILED; }
Result GCCloseLib(void) { return power_off(), OK; }
Result GCGetLastError(Result *code, char *out, size_t *size) { return *code = FAILED, name("virtual camera", out, size); }

Result GCGetInfo(int32_t what, ANSWER) {
    switch (what) {
    case 4: TEXT("U3V");
    case 8: VALUE(INT32, int32_t, 0);   /* ASCII */
    case 9: VALUE(UINT32, uint32_t, 1); /* GenTL's version */
    case 10: VALUE(UINT32, uint32_t, 5);
    }
    TEXT("virtual");
}

Result TLGetInfo(Handle h, int32_t what, ANSWER) { return GCGetInfo(what, type, out, size); }
Result TLOpen(Handle *opened) { return *opened = &system_module, OK; }
Result TLUpdateInterfaceList(Handle h, uint8_t *news, uint64_t ms) { return news && (*news = 0), OK; }
Result TLGetNumInterfaces(Handle h, uint32_t *count) { return *count = 1, OK; }
Result TLGetInterfaceID(Handle h, uint32_t index, char *out, size_t *size) { return name("usb", out, size); }
Result IFGetInfo(Handle h, int32_t what, ANSWER) { TEXT(what == 2 ? "U3V" : "usb"); }
Result TLGetInterfaceInfo(Handle h, const char *id, int32_t what, ANSWER) { return IFGetInfo(h, what, type, out, size); }
Result TLOpenInterface(Handle h, const char *id, Handle *opened) { return *opened = &interface_module, OK; }
Result IFUpdateDeviceList(Handle h, uint8_t *news, uint64_t ms) { return news && (*news = 1), OK; }
Result IFGetNumDevices(Handle h, uint32_t *count) { return *count = UNPLUGGED ? 0 : state[KNOB_CAMERAS], OK; }

/* Device. Its id is its serial number. */

enum { FIRST_SERIAL = 21000001 };
static char opened_id[16];
static uint64_t opened_at;

Result IFGetDeviceID(Handle h, uint32_t index, char *out, size_t *size) {
    char id[16];
    snprintf(id, sizeof id, "%u", FIRST_SERIAL + index);
    return name(id, out, size);
}

Result IFGetDeviceInfo(Handle h, const char *id, int32_t what, ANSWER) {
    switch (what) {
    case 0: case 7: TEXT(id);
    case 1: TEXT("Deglare");
    case 2: case 4: TEXT("Virtual Blackfly S");
    case 3: TEXT("U3V");
    case 5: VALUE(INT32, int32_t, 1); /* may be opened */
    case 9: VALUE(UINT64, uint64_t, 1000000000);
    }
    return NOT_IMPLEMENTED;
}

Result IFOpenDevice(Handle h, const char *id, int32_t access, Handle *opened) {
    if (UNPLUGGED) return IO_ERROR;
    if (flock(state_fd, LOCK_EX | LOCK_NB)) return ACCESS_DENIED;
    snprintf(opened_id, sizeof opened_id, "%s", id);
    opened_at = now_ns();
    state[COUNT_OPENED] = atoi(id) - FIRST_SERIAL;
    return *opened = &device_module, OK;
}

Result DevGetInfo(Handle h, int32_t what, ANSWER) { return IFGetDeviceInfo(h, opened_id, what, type, out, size); }
Result DevClose(Handle h) { return flock(state_fd, LOCK_UN), OK; }
Result DevGetPort(Handle h, Handle *port) { return *port = &camera_port, OK; }
Result DevGetNumDataStreams(Handle h, uint32_t *count) { return *count = 1, OK; }
Result DevGetDataStreamID(Handle h, uint32_t index, char *out, size_t *size) { return name("stream", out, size); }
Result DevOpenDataStream(Handle h, const char *id, Handle *opened) { return *opened = &stream_module, OK; }

/* Ports */

Result GCGetPortInfo(Handle h, int32_t what, ANSWER) {
    switch (what) {
    case 3: TEXT("U3V");
    case 5: case 7: case 8: VALUE(BOOL8, uint8_t, 1); /* little-endian, readable, writable */
    case 6: case 9: case 10: VALUE(BOOL8, uint8_t, 0);
    }
    TEXT("Device");
}

Result GCGetNumPortURLs(Handle h, uint32_t *count) {
    if (h == &camera_port && now_ns() < opened_at + 1000000 * state[KNOB_NODE_MAP_DELAY_MS]) return FAILED;
    return *count = 1, OK;
}

Result GCGetPortURLInfo(Handle h, uint32_t index, int32_t what, ANSWER) {
    char url[4200];
    snprintf(url, sizeof url, "file://%s/%s.xml", folder, h == &camera_port ? "camera" : "module");
    if (what == 0) TEXT(url);
    return NOT_IMPLEMENTED;
}

Result GCGetPortURL(Handle h, char *out, size_t *size) { return GCGetPortURLInfo(h, 0, 0, NULL, out, size); }

Result GCReadPort(Handle h, uint64_t address, void *out, size_t *size) {
    if (UNPLUGGED) return IO_ERROR;
    if (address + *size > 8 * 2 * PAGE) return BAD_ADDRESS;
    return memcpy(out, (char *)state + address, *size), OK;
}

Result GCWritePort(Handle h, uint64_t address, const void *in, size_t *size) {
    union { int64_t whole; double real; } value;
    uint64_t word = address / 8;
    if (UNPLUGGED) return IO_ERROR;
    if (*size != 8 || (word < PAGE && word != KNOB_POWER_ON_SET) || word >= 2 * PAGE) return BAD_ADDRESS;
    memcpy(&value, in, 8);
    /* The real camera refuses the very maximum that it reports. */
    if (word == REG_RATE && value.real > top_rate() * .99999) return BAD_PARAMETER;
    LOCKED(write_register(word, value.whole));
    return OK;
}

/* Stream */

Result GCRegisterEvent(Handle h, int32_t event, Handle *opened) {
    return h == &stream_module && event == 1 ? (*opened = &new_buffer_event, OK) : NOT_IMPLEMENTED;
}

Result EventGetInfo(Handle h, int32_t what, ANSWER) {
    if (what == 0) VALUE(INT32, int32_t, 1); /* a new-buffer event */
    VALUE(SIZE, size_t, what < 3 ? 0 : 2 * sizeof(Handle));
}

Result EventGetData(Handle h, void *out, size_t *size, uint64_t ms) {
    if (state[KNOB_FAULT] == FAULT_HANG) for (;;) pause();
    uint64_t deadline = now_ns() + (ms < 1000 ? ms : 1000) * 1000000;
    pthread_mutex_lock(&lock);
    struct buffer *buffer;
    while (!(buffer = oldest(OUTPUT_QUEUE)) || buffer->ready_at > now_ns()) {
        if (now_ns() >= deadline) return pthread_mutex_unlock(&lock), TIMEOUT;
        wait_until(buffer && buffer->ready_at < deadline ? buffer->ready_at : deadline);
    }
    buffer->place = WITH_HOST;
    pthread_mutex_unlock(&lock);
    return answer(NULL, out, size, 0, (Handle[]){buffer, buffer->context}, 2 * sizeof(Handle));
}

Result DSGetInfo(Handle h, int32_t what, ANSWER) {
    switch (what) {
    case 0: TEXT("stream");
    case 2: VALUE(UINT64, uint64_t, underruns);
    case 7: VALUE(SIZE, size_t, payload_size());
    case 8: VALUE(BOOL8, uint8_t, grabbing);
    case 9: VALUE(BOOL8, uint8_t, 1); /* knows the payload's size */
    case 10: TEXT("U3V");
    case 12: case 13: VALUE(SIZE, size_t, 1); /* fewest buffers, alignment */
    }
    return NOT_IMPLEMENTED;
}

Result DSAnnounceBuffer(Handle h, void *memory, size_t size, void *context, Handle *announced) {
    LOCKED(struct buffer *buffer = oldest(UNUSED);
           if (buffer) *buffer = ((struct buffer){WITH_HOST, memory, context, size}));
    return (*announced = buffer) ? OK : FAILED;
}

Result DSQueueBuffer(Handle h, struct buffer *buffer) {
    if (buffer->place != WITH_HOST) return BUSY;
    LOCKED(buffer->turn = next_turn++; buffer->place = INPUT_POOL);
    return OK;
}

Result DSRevokeBuffer(Handle h, struct buffer *buffer, void **memory, void **context) {
    if (buffer->place != WITH_HOST) return BUSY;
    if (memory) *memory = buffer->memory;
    if (context) *context = buffer->context;
    return buffer->place = UNUSED, OK;
}

Result DSFlushQueue(Handle h, int32_t how) {
    LOCKED(for (int i = 0; i < MAX_BUFFERS; i++) if (buffers[i].place != UNUSED) buffers[i].place = WITH_HOST);
    return OK;
}

Result DSStartAcquisition(Handle h, int32_t flags, uint64_t count) { LOCKED(grabbing = 1; underruns = 0); return OK; }
Result DSStopAcquisition(Handle h, int32_t flags) { LOCKED(grabbing = 0); return OK; }
Result DSClose(Handle h) { LOCKED(memset(buffers, 0, sizeof buffers)); return OK; }

Result DSGetBufferInfo(Handle h, struct buffer *buffer, int32_t what, ANSWER) {
    switch (what) {
    case 0: VALUE(POINTER, void *, buffer->memory);
    case 1: VALUE(SIZE, size_t, buffer->size);
    case 2: VALUE(POINTER, void *, buffer->context);
    case 3: case 28: VALUE(UINT64, uint64_t, buffer->timestamp);
    case 7: VALUE(BOOL8, uint8_t, buffer->incomplete);
    case 8: TEXT("U3V");
    case 9: case 23: VALUE(SIZE, size_t, buffer->filled);
    case 10: VALUE(SIZE, size_t, state[REG_WIDTH]);
    case 11: case 22: VALUE(SIZE, size_t, state[REG_HEIGHT]);
    case 12: case 13: case 14: case 15: case 18: VALUE(SIZE, size_t, 0); /* offsets and padding */
    case 16: VALUE(UINT64, uint64_t, buffer->frame_id);
    case 19: VALUE(SIZE, size_t, state[REG_CHUNK_MODE] ? 4 : 1); /* chunk data, or an image */
    case 20: VALUE(UINT64, uint64_t, state[REG_PIXEL_FORMAT]);
    case 21: VALUE(UINT64, uint64_t, 4); /* 32-bit PFNC codes */
    case 30: VALUE(BOOL8, uint8_t, state[REG_CHUNK_MODE]);
    }
    return NOT_IMPLEMENTED;
}

/* The loader wants every function of the standard to exist. */

#define RETURNS(result, function) Result function(void) { return result; }
RETURNS(OK, TLClose) RETURNS(OK, IFClose) RETURNS(OK, GCUnregisterEvent) RETURNS(OK, EventFlush) RETURNS(OK, EventKill)
#define ABSENT(function) RETURNS(NOT_IMPLEMENTED, function)
ABSENT(GCReadPortStacked) ABSENT(GCWritePortStacked) ABSENT(EventGetDataInfo) ABSENT(IFGetParentTL)
ABSENT(DevGetParentIF) ABSENT(DSGetParentDev) ABSENT(DSAllocAndAnnounceBuffer) ABSENT(DSGetBufferID)
ABSENT(DSGetBufferChunkData) ABSENT(DSGetNumBufferParts) ABSENT(DSGetBufferPartInfo)
ABSENT(DSAnnounceCompositeBuffer) ABSENT(DSGetNumFlows) ABSENT(DSGetFlowInfo) ABSENT(DSGetNumBufferSegments)
ABSENT(DSGetBufferSegmentInfo)

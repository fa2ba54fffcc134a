// Reading fields and emitting tuples. Include gale.h, not this file.
#pragma once

#include "gale_call.h"

// One field. It borrows its contents: those of an input last until `execute` returns.
typedef struct GaleValue {
    uint8_t tag;        // A GALE_TAG_ constant, but never one of the two inline ones.
    int64_t integer;    // For an int, a bool, and a timestamp in microseconds since 1970.
    double real;        // For a float.
    const uint8_t *ptr; // For text, bytes, a list and a map. No zero byte follows them.
    size_t len;
} GaleValue;

GALE_INLINE GaleValue gale_null(void) { return (GaleValue){.tag = GALE_TAG_NULL}; }

GALE_INLINE GaleValue gale_bool(bool value) {
    return (GaleValue){.tag = GALE_TAG_BOOL, .integer = value};
}

GALE_INLINE GaleValue gale_int(int64_t value) {
    return (GaleValue){.tag = GALE_TAG_INT, .integer = value};
}

GALE_INLINE GaleValue gale_float(double value) {
    return (GaleValue){.tag = GALE_TAG_FLOAT, .real = value};
}

GALE_INLINE GaleValue gale_timestamp(int64_t micros) {
    return (GaleValue){.tag = GALE_TAG_TIMESTAMP, .integer = micros};
}

// It must be UTF-8, or the run ends with an error.
GALE_INLINE GaleValue gale_text(const void *ptr, size_t len) {
    return (GaleValue){.tag = GALE_TAG_TEXT, .ptr = ptr, .len = len};
}

GALE_INLINE GaleValue gale_bytes(const void *ptr, size_t len) {
    return (GaleValue){.tag = GALE_TAG_BYTES, .ptr = ptr, .len = len};
}

// A field of the tuple in hand, or null past the last.
GALE_INLINE GaleValue gale_get(const GaleCall *call, uint32_t position) {
    if (GALE_UNLIKELY(position >= call->batch.width)) return gale_null();
    const GaleCell *cell = &call->row[position];
    GaleValue value = {.tag = (uint8_t)(cell->high >> 56)};
    if (value.tag >= GALE_TAG_TEXT) {
        value.ptr = call->batch.arena.ptr + (uint32_t)cell->low;
        value.len = cell->low >> 32;
    } else if (value.tag >= GALE_TAG_INLINE_TEXT) {
        value.ptr = (const uint8_t *)cell;
        value.len = value.tag & GALE_MAX_INLINE;
        value.tag = value.tag >= GALE_TAG_INLINE_BYTES ? GALE_TAG_BYTES : GALE_TAG_TEXT;
    } else if (value.tag == GALE_TAG_FLOAT) {
        memcpy(&value.real, &cell->low, sizeof value.real);
    } else {
        value.integer = (int64_t)cell->low;
    }
    return value;
}

// Packs short text or bytes. Inside the input's arena it can load 16 bytes and mask off the rest.
GALE_INLINE GaleCell gale_pack_(const GaleCall *call, GaleValue value) {
    static const uint8_t ones[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                     255, 255, 255, 255, 255, 255, 255, 255};
    GaleCell cell = {0, 0}, mask;
    size_t offset = (uintptr_t)value.ptr - (uintptr_t)call->batch.arena.ptr;
    // Hides where the offset came from, or GCC takes the load for one past the end of the value.
    __asm__("" : "+r"(offset));
    if (call->batch.arena.len >= sizeof cell && offset <= call->batch.arena.len - sizeof cell) {
        memcpy(&cell, call->batch.arena.ptr + offset, sizeof cell);
        memcpy(&mask, ones + sizeof mask - value.len, sizeof mask);
        cell = (GaleCell){cell.low & mask.low, cell.high & mask.high};
    } else if (value.len >= 8) {
        memcpy(&cell.low, value.ptr, 8);
        memcpy(&cell.high, value.ptr + value.len - 8, 8);
        cell.high = cell.high >> 8 >> 8 * (GALE_MAX_INLINE - value.len);
    } else {
        for (size_t at = 0; at < value.len; at++) cell.low |= (uint64_t)value.ptr[at] << 8 * at;
    }
    uint64_t tag = value.tag == GALE_TAG_TEXT ? GALE_TAG_INLINE_TEXT : GALE_TAG_INLINE_BYTES;
    cell.high |= (tag | value.len) << 56;
    return cell;
}

// The most bytes that one tuple's values may take.
enum { GALE_MAX_TUPLE_BYTES = 64 << 20 };

// Writes one cell, and counts in `row_bytes` what it takes in the arena.
GALE_INLINE GaleStatus gale_put_(const GaleCall *call, uint32_t stream, GaleValue value,
                                 GaleCell *cell, size_t *row_bytes) {
    uint64_t low = (uint64_t)value.integer;
    if (value.tag == GALE_TAG_FLOAT) memcpy(&low, &value.real, sizeof low);
    if (value.tag >= GALE_TAG_TEXT) {
        if (value.tag <= GALE_TAG_BYTES && value.len <= GALE_MAX_INLINE) {
            *cell = gale_pack_(call, value);
            return GALE_OK;
        }
        GaleOutput *out = &call->task->outputs[stream];
        uint32_t offset = __atomic_load_n(&out->arena_len, __ATOMIC_RELAXED);
        if (value.len > GALE_MAX_TUPLE_BYTES - *row_bytes ||
            (offset + value.len > out->arena_capacity &&
             gale_host->grow(call->task, stream, value.len)))
            return GALE_ERROR(call, GALE_REJECT, "a tuple may take at most 64 MiB");
        if (value.len > 0) memcpy(out->arena + offset, value.ptr, value.len);
        __atomic_store_n(&out->arena_len, offset + (uint32_t)value.len, __ATOMIC_RELEASE);
        *row_bytes += value.len;
        low = offset | (uint64_t)value.len << 32;
    }
    *cell = (GaleCell){low, (uint64_t)value.tag << 56};
    return GALE_OK;
}

// Emits `count` values on the stream with this index in the component's spec.
GALE_INLINE GaleStatus gale_emit(GaleCall *call, uint32_t stream, const GaleValue *values,
                                 size_t count) {
    if (GALE_UNLIKELY(stream >= call->task->output_count))
        return GALE_ERROR(call, GALE_FATAL, "stream number %u is not declared", stream);
    GaleOutput *out = &call->task->outputs[stream];
    if (GALE_UNLIKELY(count != out->width))
        return GALE_ERROR(call, GALE_FATAL,
                          "emitted %zu fields on stream number %u, which declares %u", count,
                          stream, out->width);
    uint32_t row = __atomic_load_n(&out->rows, __ATOMIC_RELAXED);
    size_t row_bytes = 0;
#pragma GCC unroll 8
    for (size_t at = 0; at < count; at++)
        GALE_TRY(gale_put_(call, stream, values[at], &out->cells[row * count + at], &row_bytes));
    out->origins[row] = call->origin;
    if (!call->row) out->ids[row] = call->id;
    __atomic_store_n(&out->rows, row + 1, __ATOMIC_RELEASE);
    call->emitted = true;
    if (GALE_UNLIKELY(row + 1 >= __atomic_load_n(&out->limit, __ATOMIC_RELAXED)))
        gale_host->spill(call->task);
    return GALE_OK;
}

// Emits on the first stream: `GALE_TRY(GALE_EMIT(call, gale_text(word, len), gale_int(count)))`.
#define GALE_EMIT(call, ...) GALE_EMIT_TO(call, 0, __VA_ARGS__)

#define GALE_EMIT_TO(call, stream, ...)                                                            \
    gale_emit(call, stream, (const GaleValue[]){__VA_ARGS__},                                      \
              sizeof((const GaleValue[]){__VA_ARGS__}) / sizeof(GaleValue))

// Whether the host wants the call back. A spout that emits in a loop asks after each tuple.
GALE_INLINE bool gale_should_return(const GaleCall *call) {
    return __atomic_load_n(&call->task->should_return, __ATOMIC_RELAXED);
}

// A spout returns this when it has nothing for so many microseconds.
static inline GaleStatus gale_idle(GaleCall *call, uint64_t micros) {
    call->next = (GaleNext){GALE_NEXT_IDLE, micros};
    return GALE_OK;
}

// A spout returns this when its input is over.
static inline GaleStatus gale_done(GaleCall *call) {
    call->next.kind = GALE_NEXT_DONE;
    return GALE_OK;
}

// One call from the host: its errors, its log and its config. Include gale.h, not this file.
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gale_abi.h"

#define GALE_INLINE static inline __attribute__((always_inline))
#define GALE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

// Returns from the calling function unless the status is GALE_OK.
#define GALE_TRY(...)                                                                              \
    do {                                                                                           \
        GaleStatus gale_status_ = (__VA_ARGS__);                                                   \
        if (GALE_UNLIKELY(gale_status_ != GALE_OK)) return gale_status_;                           \
    } while (0)

// The host's functions. GALE_PLUGIN defines it, and it is set before any component is called.
extern __attribute__((visibility("hidden"))) const GaleHost *gale_host;

// What each of a component's functions gets. It is valid until that function returns.
typedef struct GaleCall {
    void *state;    // The instance's `state_size` bytes, which start as zeros.
    GaleTask *task; // Null in `configure`.
    GaleReply reply;
    GaleBytes json;  // In `configure` and `open`: holds `config` and `inputs`.
    GaleBytes saved; // In `open`: the saved state, for a plugin that offers GaleStateExtension.
    GaleBatch batch; // In `execute`: the batch, and the row's cells.
    const GaleCell *row;
    uint32_t origin; // For the next emit, as in GaleOutput.
    uint64_t id;
    GaleNext next; // In `next`: when to call again. It starts as GALE_NEXT_READY.
    bool emitted;
} GaleCall;

static inline GaleBytes gale_string(const char *text) {
    return (GaleBytes){(const uint8_t *)text, strlen(text)};
}

static inline bool gale_equals(GaleBytes bytes, const char *text) {
    return bytes.len == strlen(text) && (bytes.len == 0 || !memcmp(bytes.ptr, text, bytes.len));
}

static inline void gale_write(GaleReply reply, const char *text) {
    reply.write(reply.context, gale_string(text));
}

// A message is cut off at this many bytes.
enum { GALE_MESSAGE_BYTES = 1024 };

__attribute__((cold, format(printf, 2, 3))) static inline void
gale_reason_(GaleReply reply, const char *format, ...) {
    char reason[GALE_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    gale_write(reply, reason);
}

// Gives the reason for a status, and is that status: `return GALE_ERROR(call, GALE_REJECT, ...)`.
#define GALE_ERROR(call, status, ...)                                                              \
    (gale_reason_((call)->reply, __VA_ARGS__), (GaleStatus)(status))

enum { GALE_LOG_ERROR = 1, GALE_LOG_WARN, GALE_LOG_INFO, GALE_LOG_DEBUG, GALE_LOG_TRACE };

// Logs through the host, from any thread.
__attribute__((format(printf, 2, 3))) static inline void gale_log(uint32_t level,
                                                                  const char *format, ...) {
    if (level > gale_host->log_level()) return;
    char message[GALE_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    gale_host->log(level, gale_string("plugin"), gale_string(message));
}

// A value from the call's JSON, as GaleJsonExtension gives it, with a zero byte after it.
typedef struct GaleFound {
    size_t len; // 0 if there is no such value. Past the size of `text` if it was cut off.
    char text[4096];
} GaleFound;

static inline void gale_found_(void *context, GaleBytes bytes) {
    GaleFound *found = context;
    if (found->len + bytes.len < sizeof found->text) {
        memcpy(found->text + found->len, bytes.ptr, bytes.len);
        found->text[found->len + bytes.len] = 0;
    }
    found->len += bytes.len;
}

// Looks up a JSON Pointer, such as "/config/limits/0" or, in `open`, "/task_index".
__attribute__((format(printf, 3, 4))) static inline GaleStatus
gale_find(const GaleCall *call, GaleFound *found, const char *format, ...) {
    char pointer[GALE_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(pointer, sizeof pointer, format, arguments);
    va_end(arguments);
    *found = (GaleFound){0};
    const GaleJsonExtension *json = gale_host->extension(gale_string("gale.json"), 1);
    if (!json || json->get(call->json, gale_string(pointer), (GaleReply){found, gale_found_}))
        return GALE_ERROR(call, GALE_FATAL, "cannot read %s in this call", pointer);
    return GALE_OK;
}

// The four gale_option_ functions leave their target alone if the topology does not set the option.
static inline GaleStatus gale_option_int(const GaleCall *call, const char *name, int64_t *value) {
    GaleFound found;
    GALE_TRY(gale_find(call, &found, "/config/%s", name));
    if (found.len == 0) return GALE_OK;
    char *end;
    errno = 0;
    *value = strtoll(found.text, &end, 10);
    if (errno || end != found.text + found.len)
        return GALE_ERROR(call, GALE_FATAL, "config.%s: expected an integer", name);
    return GALE_OK;
}

static inline GaleStatus gale_option_float(const GaleCall *call, const char *name, double *value) {
    GaleFound found;
    GALE_TRY(gale_find(call, &found, "/config/%s", name));
    if (found.len == 0) return GALE_OK;
    char *end;
    *value = strtod(found.text, &end);
    if (end != found.text + found.len)
        return GALE_ERROR(call, GALE_FATAL, "config.%s: expected a number", name);
    return GALE_OK;
}

static inline GaleStatus gale_option_bool(const GaleCall *call, const char *name, bool *value) {
    GaleFound found;
    GALE_TRY(gale_find(call, &found, "/config/%s", name));
    if (found.len == 0) return GALE_OK;
    *value = !strcmp(found.text, "true");
    if (!*value && strcmp(found.text, "false"))
        return GALE_ERROR(call, GALE_FATAL, "config.%s: expected true or false", name);
    return GALE_OK;
}

// Copies the text, with a zero byte after it, into a buffer of `size` bytes.
static inline GaleStatus gale_option_text(const GaleCall *call, const char *name, char *buffer,
                                          size_t size) {
    GaleFound found;
    GALE_TRY(gale_find(call, &found, "/config/%s", name));
    if (found.len == 0) return GALE_OK;
    size_t room = size < sizeof found.text ? size : sizeof found.text - 1;
    if (found.len > room || found.text[0] != '"')
        return GALE_ERROR(call, GALE_FATAL, "config.%s: expected text of under %zu bytes", name,
                          room);
    memcpy(buffer, found.text + 1, found.len);
    return GALE_OK;
}

// Finds a field by name, once. It must have the same position in every input.
static inline GaleStatus gale_field(const GaleCall *call, const char *name, uint32_t *position) {
    for (uint32_t input = 0;; input++) {
        GaleFound source, field;
        GALE_TRY(gale_find(call, &source, "/inputs/%u/component", input));
        if (source.len == 0) return GALE_OK;
        uint32_t at = 0;
        for (;; at++) {
            GALE_TRY(gale_find(call, &field, "/inputs/%u/fields/%u", input, at));
            if (field.len == 0)
                return GALE_ERROR(call, GALE_FATAL, "`%s` emits no field `%s`", source.text + 1,
                                  name);
            if (!strcmp(field.text + 1, name)) break;
        }
        if (input > 0 && at != *position)
            return GALE_ERROR(call, GALE_FATAL, "`%s` must have one position in all inputs", name);
        *position = at;
    }
}

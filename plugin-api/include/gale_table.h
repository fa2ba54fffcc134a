// The functions that GALE_PLUGIN puts in the table. Include gale.h, not this file.
#pragma once

#include "gale.h"

typedef struct GaleLibrary_ {
    const GaleComponent *components;
    size_t count;
} GaleLibrary_;

// What GaleTask's `instance` points to.
typedef struct GaleInstance {
    const GaleComponent *component;
    max_align_t state[];
} GaleInstance;

// Begins a call on an open instance, as the function of an extension would.
GALE_INLINE GaleCall gale_call(GaleTask *task, GaleReply reply) {
    GaleInstance *instance = task->instance;
    uint32_t origin = instance->component->next ? GALE_TRACKED : GALE_UNANCHORED;
    return (GaleCall){.state = instance->state, .task = task, .reply = reply, .origin = origin};
}

GALE_INLINE const GaleComponent *gale_component_(const GaleTask *task) {
    return ((const GaleInstance *)task->instance)->component;
}

static inline void gale_init_(const GaleHost *host) {
    // A library may be initialised again while its instances run.
    if (!gale_host) gale_host = host;
}

static inline void gale_write_quoted_(GaleReply reply, const char *text) {
    gale_write(reply, "\"");
    for (; text && *text; text++) {
        char piece[8] = {*text};
        if (*text == '"' || *text == '\\' || (uint8_t)*text < ' ')
            snprintf(piece, sizeof piece, "\\u%04x", (uint8_t)*text);
        gale_write(reply, piece);
    }
    gale_write(reply, "\"");
}

static inline GaleStatus gale_catalog_(GaleLibrary_ library, const char *version, GaleReply reply) {
    gale_write(reply, "{\"version\":");
    gale_write_quoted_(reply, version);
    gale_write(reply, ",\"components\":[");
    for (size_t at = 0; at < library.count; at++) {
        const GaleComponent *component = &library.components[at];
        gale_write(reply, at == 0 ? "{\"name\":" : ",{\"name\":");
        gale_write_quoted_(reply, component->name);
        gale_write(reply, component->next ? ",\"kind\":\"spout\"" : ",\"kind\":\"bolt\"");
        gale_write(reply, ",\"doc\":");
        gale_write_quoted_(reply, component->doc);
        gale_write(reply, ",\"config\":{\"type\":\"object\",\"additionalProperties\":false");
        gale_write(reply, ",\"properties\":");
        gale_write(reply, component->options ? component->options : "{}");
        gale_write(reply, "}}");
    }
    gale_write(reply, "]}");
    return GALE_OK;
}

// Makes a configured instance. The caller frees it, whatever the status.
static inline GaleStatus gale_make_(GaleLibrary_ library, GaleBytes name, GaleCall *call,
                                    GaleInstance **instance) {
    for (size_t at = 0; at < library.count; at++) {
        const GaleComponent *component = &library.components[at];
        if (!gale_equals(name, component->name)) continue;
        if (!component->next == !component->execute)
            return GALE_ERROR(call, GALE_FATAL, "a component needs one of `next` and `execute`");
        *instance = calloc(1, sizeof **instance + component->state_size);
        if (!*instance) return GALE_ERROR(call, GALE_FATAL, "out of memory");
        (*instance)->component = component;
        call->state = (*instance)->state;
        return component->configure ? component->configure(call) : GALE_OK;
    }
    return GALE_ERROR(call, GALE_FATAL, "this plugin has no component `%.*s`", (int)name.len,
                      name.ptr);
}

static inline GaleStatus gale_declare_(GaleLibrary_ library, GaleBytes name, GaleBytes request,
                                       GaleReply reply) {
    GaleCall call = {.reply = reply, .json = request};
    GaleInstance *instance = NULL;
    GaleStatus status = gale_make_(library, name, &call, &instance);
    if (status == GALE_OK)
        gale_write(reply, instance->component->spec ? instance->component->spec : "{}");
    free(instance);
    return status;
}

static inline GaleStatus gale_open_(GaleLibrary_ library, GaleTask *task, GaleBytes name,
                                    GaleBytes info, GaleBytes saved, GaleReply reply) {
    GaleCall call = {.reply = reply, .json = info};
    GaleInstance *instance = NULL;
    GaleStatus status = gale_make_(library, name, &call, &instance);
    if (status == GALE_OK) {
        task->instance = instance;
        call = gale_call(task, reply);
        call.json = info;
        call.saved = saved;
        if (instance->component->open) status = instance->component->open(&call);
    }
    if (status != GALE_OK) free(instance);
    return status;
}

static inline GaleStatus gale_next_(GaleTask *task, GaleNext *next, GaleReply reply) {
    GaleCall call = gale_call(task, reply);
    if (!gale_component_(task)->next) return GALE_ERROR(&call, GALE_FATAL, "not a spout");
    do {
        call.origin = GALE_TRACKED;
        call.emitted = false;
        GALE_TRY(gale_component_(task)->next(&call));
    } while (call.next.kind == GALE_NEXT_READY && call.emitted && !gale_should_return(&call));
    *next = call.next;
    return GALE_OK;
}

// Each id gets its call even if an earlier one goes wrong.
static inline GaleStatus gale_settled_(GaleTask *task, const uint64_t *ids, size_t count,
                                       GaleStatus verdict, GaleReply reply) {
    GaleCall call = gale_call(task, reply);
    GaleStatus first = GALE_OK;
    for (size_t at = 0; at < count && gale_component_(task)->settled; at++) {
        GaleStatus status = gale_component_(task)->settled(&call, ids[at], verdict == GALE_OK);
        if (first == GALE_OK) first = status;
    }
    return first;
}

GALE_INLINE GaleStatus gale_execute_rows_(GaleStatus (*execute)(GaleCall *), GaleCall call) {
    for (uint32_t row = __atomic_load_n(&call.task->cursor, __ATOMIC_RELAXED);
         row < call.batch.rows;) {
        call.row = call.batch.cells + (size_t)row * call.batch.width;
        call.origin = row;
        GALE_TRY(execute(&call));
        __atomic_store_n(&call.task->cursor, ++row, __ATOMIC_RELEASE);
        if (gale_should_return(&call)) break;
    }
    return GALE_OK;
}

// Unrolled over a constant array, this gives each bolt a loop of its own, with a direct call.
GALE_INLINE GaleStatus gale_execute_(GaleLibrary_ library, GaleTask *task, const GaleBatch *batch,
                                     GaleReply reply) {
    GaleCall call = gale_call(task, reply);
    call.batch = *batch;
#pragma GCC unroll 16
    for (size_t at = 0; at < library.count; at++)
        if (gale_component_(task) == &library.components[at] && library.components[at].execute)
            return gale_execute_rows_(library.components[at].execute, call);
    return GALE_ERROR(&call, GALE_FATAL, "not a bolt");
}

static inline GaleStatus gale_notify_(GaleTask *task, GaleEvent event, GaleReply reply) {
    GaleCall call = gale_call(task, reply);
    return gale_component_(task)->notify ? gale_component_(task)->notify(&call, event) : GALE_OK;
}

static inline GaleStatus gale_close_(GaleTask *task, GaleReply reply) {
    GaleCall call = gale_call(task, reply);
    GaleStatus status =
        gale_component_(task)->close ? gale_component_(task)->close(&call) : GALE_OK;
    free(task->instance);
    return status;
}

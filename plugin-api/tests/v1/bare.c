// A plugin as it could be written on the day of version 1, from the frozen header alone. It offers no
// extension and leaves out every optional function. Never edit it.
#include <string.h>

#include "gale_abi.h"

static const GaleHost *host;

static GaleBytes bytes(const char *text) { return (GaleBytes){(const uint8_t *)text, strlen(text)}; }

static GaleStatus say(GaleReply reply, const char *text) {
    reply.write(reply.context, bytes(text));
    return GALE_OK;
}

static void init(const GaleHost *given) { host = given; }

static GaleStatus catalog(GaleReply reply) {
    return say(reply, "{\"components\": [{\"name\": \"ask\", \"kind\": \"bolt\"}]}");
}

static GaleStatus declare(GaleBytes component, GaleBytes request, GaleReply reply) {
    (void)component, (void)request;
    return say(reply, "{\"streams\": [{\"name\": \"default\", \"fields\": [\"offered\"]}],"
                      " \"a_key_from_the_future\": 1}");
}

static GaleStatus start(GaleTask *task, GaleBytes name, GaleBytes info, GaleBytes state, GaleReply reply) {
    (void)task, (void)name, (void)info, (void)state, (void)reply;
    return GALE_OK;
}

// For a row of a short name and a revision, emits whether the host offers that extension.
static GaleStatus execute(GaleTask *task, const GaleBatch *batch, GaleReply reply) {
    (void)reply;
    uint32_t row = task->cursor;
    const GaleCell *cells = batch->cells + row * batch->width;
    GaleBytes name = {(const uint8_t *)cells, cells[0].high >> 56 & GALE_MAX_INLINE};
    GaleOutput *out = task->outputs;
    uint32_t at = out->rows;
    out->cells[at].low = host->extension(name, (uint32_t)cells[1].low) != NULL;
    out->cells[at].high = (uint64_t)GALE_TAG_BOOL << 56;
    out->origins[at] = row;
    __atomic_store_n(&out->rows, at + 1, __ATOMIC_RELEASE);
    if (at + 1 >= __atomic_load_n(&out->limit, __ATOMIC_RELAXED)) host->spill(task);
    __atomic_store_n(&task->cursor, row + 1, __ATOMIC_RELEASE);
    return GALE_OK;
}

const GalePlugin *gale_plugin(void) {
    static const GalePlugin table = {
        .abi_version = GALE_ABI_VERSION, .size = sizeof table, .init = init,
        .catalog = catalog, .declare = declare, .open = start, .execute = execute,
    };
    return &table;
}

// Write spouts and bolts for Gale in C11, with GCC or Clang. There is no library to link.
//
// List the components in an array of GaleComponent, and pass it to GALE_PLUGIN in one source file.
// Names that end in an underscore are the helpers' own.
#pragma once

#include "gale_tuple.h"

// JSON as a string, without escaped quotes.
#define GALE_JSON(...) #__VA_ARGS__

// A spout, if it has `next`, or a bolt, if it has `execute`. The other functions are optional.
// Each returns GALE_OK or a GALE_ERROR. Calls on one instance never overlap.
typedef struct GaleComponent {
    const char *name;
    const char *doc;     // What it does, as Markdown.
    const char *spec;    // What it emits and needs: a Spec, as JSON.
    const char *options; // A JSON object with the JSON Schema of each option. Others are refused.
    size_t state_size;

    // Reads options and finds fields. It also runs for `host check`, so it must acquire nothing.
    GaleStatus (*configure)(GaleCall *call);
    // Follows `configure`. If it fails, `close` is not called.
    GaleStatus (*open)(GaleCall *call);
    // Emits a tuple, or returns gale_idle or gale_done.
    GaleStatus (*next)(GaleCall *call);
    // Tells a spout what became of a tuple that it emitted with a message id.
    GaleStatus (*settled)(GaleCall *call, uint64_t id, bool acked);
    // Handles one tuple. Emits are anchored to it, and GALE_OK acks it.
    GaleStatus (*execute)(GaleCall *call);
    // Handles an event, such as a tick or the end. It must return GALE_OK for a kind it ignores.
    GaleStatus (*notify)(GaleCall *call, GaleEvent event);
    GaleStatus (*close)(GaleCall *call);
} GaleComponent;

// Defines the plugin's entry symbol, from its version and an array of components.
#define GALE_PLUGIN(version, components) GALE_PLUGIN_WITH(version, components, NULL)

// As GALE_PLUGIN, with a function for GalePlugin's `extension`.
#define GALE_PLUGIN_WITH(version, components, lookup)                                              \
    const GaleHost *gale_host;                                                                     \
    static const GaleLibrary_ gale_library_ = {components,                                         \
                                               sizeof components / sizeof *components};            \
    static GaleStatus gale_catalog_entry_(GaleReply reply) {                                       \
        return gale_catalog_(gale_library_, version, reply);                                       \
    }                                                                                              \
    static GaleStatus gale_declare_entry_(GaleBytes name, GaleBytes request, GaleReply reply) {    \
        return gale_declare_(gale_library_, name, request, reply);                                 \
    }                                                                                              \
    static GaleStatus gale_open_entry_(GaleTask *task, GaleBytes name, GaleBytes info,             \
                                       GaleBytes saved, GaleReply reply) {                         \
        return gale_open_(gale_library_, task, name, info, saved, reply);                          \
    }                                                                                              \
    static GaleStatus gale_execute_entry_(GaleTask *task, const GaleBatch *batch,                  \
                                          GaleReply reply) {                                       \
        return gale_execute_(gale_library_, task, batch, reply);                                   \
    }                                                                                              \
    __attribute__((visibility("default"))) const GalePlugin *gale_plugin(void) {                   \
        static const GalePlugin table = {                                                          \
            GALE_ABI_VERSION,    sizeof table,     gale_init_,  gale_catalog_entry_,               \
            gale_declare_entry_, gale_open_entry_, gale_next_,  gale_settled_,                     \
            gale_execute_entry_, gale_notify_,     gale_close_, lookup};                           \
        return &table;                                                                             \
    }

#include "gale_table.h"

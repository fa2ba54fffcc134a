// Version 1 of the ABI as it was released. Plugins in the field were built from this: never edit it.
#pragma once
#include <stddef.h>
#include <stdint.h>
typedef uint32_t GaleAtomicU32;
typedef int64_t GaleAtomicI64;
#define GALE_TAG_NULL 0
#define GALE_TAG_BOOL 1
#define GALE_TAG_INT 2
#define GALE_TAG_FLOAT 3
#define GALE_TAG_TIMESTAMP 4
#define GALE_TAG_TEXT 128
#define GALE_TAG_BYTES 129
#define GALE_TAG_LIST 130
#define GALE_TAG_MAP 131
#define GALE_TAG_INLINE_TEXT 16
#define GALE_TAG_INLINE_BYTES 32
#define GALE_MAX_INLINE 15
#define GALE_ABI_VERSION 1
#define GALE_PARTITION_BEHIND 0
#define GALE_PARTITION_CAUGHT_UP 1
#define GALE_PARTITION_FINISHED 2
#define GALE_UNANCHORED (1u << 31)
#define GALE_PARTITION_MASK ((1u << 28) - 1)
#define GALE_TRACKED 0
#define GALE_WITH_RECEIPT (1u << 30)
#define GALE_REPLAYED (2u << 30)
#define GALE_UNTRACKED (3u << 30)
#define GALE_NEXT_READY 0
#define GALE_NEXT_IDLE 1
#define GALE_NEXT_ASLEEP 2
#define GALE_NEXT_BATCH_END 3
#define GALE_NEXT_DONE 4
#define GALE_EVENT_ACTIVATE 1
#define GALE_EVENT_DEACTIVATE 2
#define GALE_EVENT_TICK 3
#define GALE_EVENT_BEFORE_ACK 4
#define GALE_EVENT_FLUSH 5
#define GALE_EVENT_MARKER 6
#define GALE_EVENT_FINISH_BATCH 7
#define GALE_EVENT_ADVANCE 8
#define GALE_EVENT_END 9
#define GALE_EVENT_WOKEN 10
#define GALE_EVENT_COMMITTED 11
typedef uint32_t GaleStatus;
typedef struct GaleBytes {
    const uint8_t *ptr;
    size_t len;
} GaleBytes;
typedef struct GaleCell {
    uint64_t low;
    uint64_t high;
} GaleCell;
typedef struct GaleOutput {
    struct GaleCell *cells;
    uint32_t *origins;
    uint64_t *ids;
    uint8_t *arena;
    GaleAtomicU32 arena_len;
    uint32_t arena_capacity;
    GaleAtomicU32 rows;
    GaleAtomicU32 limit;
    uint32_t width;
} GaleOutput;
typedef struct GaleTask {
    void *instance;
    const void *port;
    struct GaleOutput *outputs;
    uint32_t output_count;
    GaleAtomicU32 cursor;
    GaleAtomicU32 should_return;
    uint32_t wrote_state;
    int64_t now;
    uint64_t transaction;
    uint32_t attempt;
} GaleTask;
typedef struct GaleBatch {
    const struct GaleCell *cells;
    struct GaleBytes arena;
    uint32_t rows;
    uint32_t width;
    uint32_t input;
    uint32_t source_task;
} GaleBatch;
typedef struct GaleEmission {
    struct GaleBatch row;
    uint32_t direct_task;
    uint32_t origin;
    uint64_t id;
    const uint64_t *anchors;
    size_t anchor_count;
} GaleEmission;
typedef struct GaleReply {
    void *context;
    void (*write)(void *context, struct GaleBytes bytes);
} GaleReply;
typedef struct GaleHost {
    uint32_t abi_version;
    uint32_t size;
    uint32_t (*log_level)(void);
    void (*log)(uint32_t level, struct GaleBytes target, struct GaleBytes message);
    void (*spill)(struct GaleTask *task);
    GaleStatus (*grow)(struct GaleTask *task, uint32_t stream, size_t bytes);
    GaleStatus (*emit)(struct GaleTask *task,
                       const struct GaleEmission *emission,
                       struct GaleReply reply);
    uint64_t (*hold)(struct GaleTask *task);
    void (*settle)(struct GaleTask *task, uint64_t hold, GaleStatus verdict, struct GaleBytes reason);
    void (*reset_timeout)(struct GaleTask *task, uint64_t hold);
    GaleStatus (*reject)(struct GaleTask *task,
                         const struct GaleBatch *rows,
                         struct GaleBytes reason,
                         struct GaleReply reply);
    void (*wake)(struct GaleTask *task);
    const void *(*extension)(struct GaleBytes name, uint32_t revision);
} GaleHost;
typedef struct GaleNext {
    uint32_t kind;
    uint64_t wait;
} GaleNext;
typedef struct GaleEvent {
    uint32_t kind;
    uint32_t flag;
    int64_t number;
} GaleEvent;
typedef struct GalePlugin {
    uint32_t abi_version;
    uint32_t size;
    void (*init)(const struct GaleHost *host);
    GaleStatus (*catalog)(struct GaleReply reply);
    GaleStatus (*declare)(struct GaleBytes component,
                          struct GaleBytes request,
                          struct GaleReply reply);
    GaleStatus (*open)(struct GaleTask *task,
                       struct GaleBytes component,
                       struct GaleBytes info,
                       struct GaleBytes state,
                       struct GaleReply reply);
    GaleStatus (*next)(struct GaleTask *task, struct GaleNext *next, struct GaleReply reply);
    GaleStatus (*settled)(struct GaleTask *task,
                          const uint64_t *ids,
                          size_t count,
                          GaleStatus verdict,
                          struct GaleReply reply);
    GaleStatus (*execute)(struct GaleTask *task,
                          const struct GaleBatch *batch,
                          struct GaleReply reply);
    GaleStatus (*notify)(struct GaleTask *task, struct GaleEvent event, struct GaleReply reply);
    GaleStatus (*close)(struct GaleTask *task, struct GaleReply reply);
    const void *(*extension)(struct GaleBytes name, uint32_t revision);
} GalePlugin;
typedef struct GaleStateExtension {
    GaleStatus (*snapshot)(struct GaleTask *task, uint32_t full, struct GaleReply reply);
    GaleStatus (*stage)(struct GaleTask *task, struct GaleReply reply);
    GaleStatus (*commit)(struct GaleTask *task,
                         uint64_t transaction,
                         uint32_t staged_by,
                         struct GaleBytes staged,
                         struct GaleReply reply);
} GaleStateExtension;
typedef struct GaleGroupingExtension {
    GaleStatus (*choose)(struct GaleTask *task,
                         const struct GaleBatch *batch,
                         struct GaleReply reply);
} GaleGroupingExtension;
typedef struct GalePartitionsExtension {
    uint32_t (*add)(struct GaleTask *task);
    void (*report)(struct GaleTask *task, uint32_t partition, uint32_t progress);
} GalePartitionsExtension;
typedef struct GaleMetricsExtension {
    GaleAtomicI64 *(*declare)(struct GaleTask *task, struct GaleBytes name, uint32_t gauge);
} GaleMetricsExtension;
typedef struct GaleJournalExtension {
    GaleStatus (*record)(struct GaleTask *task,
                         struct GaleBytes key,
                         struct GaleBytes plan,
                         struct GaleReply reply);
    GaleStatus (*recall)(struct GaleTask *task, struct GaleBytes key, struct GaleReply reply);
} GaleJournalExtension;
typedef struct GaleJsonExtension {
    GaleStatus (*get)(struct GaleBytes json, struct GaleBytes pointer, struct GaleReply reply);
} GaleJsonExtension;
#define GALE_OK 0
#define GALE_FAIL 1
#define GALE_REJECT 2
#define GALE_WAIT 3
#define GALE_FATAL 4
#define GALE_PANIC 5
#define GALE_CLOSED 6

// Gale's binary interface. scripts/header makes this file from the Rust definitions: do not edit.
// The contract is in docs/abi.md, and gale.h has helpers that keep it.

#pragma once

#include <stddef.h>
#include <stdint.h>

// Other threads use these too, so read and write them with the `__atomic` built-ins.
typedef uint32_t GaleAtomicU32;
typedef int64_t GaleAtomicI64;

// No value.
#define GALE_TAG_NULL 0

// 0 or 1.
#define GALE_TAG_BOOL 1

// An `i64`.
#define GALE_TAG_INT 2

// An `f64`.
#define GALE_TAG_FLOAT 3

// An `i64` of microseconds since 1970.
#define GALE_TAG_TIMESTAMP 4

// UTF-8 of more than 15 bytes, in the arena.
#define GALE_TAG_TEXT 128

// More than 15 bytes, in the arena.
#define GALE_TAG_BYTES 129

// Encoded values, in the arena.
#define GALE_TAG_LIST 130

// Encoded names and values in turn, in the arena.
#define GALE_TAG_MAP 131

// UTF-8 in the cell. The tag's low four bits are its length.
#define GALE_TAG_INLINE_TEXT 16

// Bytes in the cell. The tag's low four bits are their length.
#define GALE_TAG_INLINE_BYTES 32

// The longest text or bytes that a cell holds.
#define GALE_MAX_INLINE 15

// The version of this boundary. It is independent of the product's version.
#define GALE_ABI_VERSION 1

// More may come from the partition at once.
#define GALE_PARTITION_BEHIND 0

// The spout has emitted all that the partition holds for now.
#define GALE_PARTITION_CAUGHT_UP 1

// Nothing more will come from the partition.
#define GALE_PARTITION_FINISHED 2

// In a bolt's origin: the row's fate does not affect the input row's.
#define GALE_UNANCHORED (1u << 31)

// In a spout's origin: the bits that hold the partition, 0 for the task's own.
#define GALE_PARTITION_MASK ((1u << 28) - 1)

// In a spout's origin: the host tracks the tuple and retries it where it fails.
#define GALE_TRACKED 0

// In a spout's origin: as `TRACKED`, and the message id is acked.
#define GALE_WITH_RECEIPT (1u << 30)

// In a spout's origin: the message id is acked or failed, and the spout replays it.
#define GALE_REPLAYED (2u << 30)

// In a spout's origin: nobody waits for the tuple.
#define GALE_UNTRACKED (3u << 30)

// The spout may have more.
#define GALE_NEXT_READY 0

// The spout has nothing for `wait` microseconds, or until it wakes the host.
#define GALE_NEXT_IDLE 1

// The spout has nothing until it wakes the host.
#define GALE_NEXT_ASLEEP 2

// The spout has emitted all that belongs to this transaction.
#define GALE_NEXT_BATCH_END 3

// The spout's input is over.
#define GALE_NEXT_DONE 4

// The topology starts or resumes.
#define GALE_EVENT_ACTIVATE 1

// The topology pauses or stops.
#define GALE_EVENT_DEACTIVATE 2

// A bolt's tick period has passed.
#define GALE_EVENT_TICK 3

// The rows executed so far are about to be acked.
#define GALE_EVENT_BEFORE_ACK 4

// A bolt should release what it holds.
#define GALE_EVENT_FLUSH 5

// A marker is about to pass the bolt.
#define GALE_EVENT_MARKER 6

// All of the transaction has reached the bolt, or left the spout.
#define GALE_EVENT_FINISH_BATCH 7

// Event time is now `number` microseconds since 1970. `flag` is set if the input is quiet.
#define GALE_EVENT_ADVANCE 8

// No more input will come. `flag` is set if the run can resume.
#define GALE_EVENT_END 9

// The bolt asked to be called.
#define GALE_EVENT_WOKEN 10

// All that the spout emitted up to transaction `number` is safely processed.
#define GALE_EVENT_COMMITTED 11

// How a call went.
typedef uint32_t GaleStatus;

// Borrowed bytes. `ptr` may be null when `len` is 0.
typedef struct GaleBytes {
    // The first byte.
    const uint8_t *ptr;
    // How many there are.
    size_t len;
} GaleBytes;

// One field of one row.
typedef struct GaleCell {
    // Bytes 0 to 7.
    uint64_t low;
    // Bytes 8 to 14, and the tag in the top byte.
    uint64_t high;
} GaleCell;

// The host's buffers for one output stream. Inside a call there is always room for one more row.
//
// To emit: write row number `rows`, store `rows + 1` with release order, and call `spill` if that
// reaches `limit`. The host may read published rows, and lower `limit`, from another thread.
typedef struct GaleOutput {
    // `width` cells for each row.
    struct GaleCell *cells;
    // For each row: the input row's number in a bolt, tracking and partition in a spout.
    uint32_t *origins;
    // For each row of a spout: its message id, if its origin calls for one.
    uint64_t *ids;
    // The contents of long values.
    uint8_t *arena;
    // The arena's bytes in use. Stored with release order, after the bytes.
    GaleAtomicU32 arena_len;
    // How far `arena_len` may go without `grow`.
    uint32_t arena_capacity;
    // The rows published.
    GaleAtomicU32 rows;
    // The row count at which to `spill`.
    GaleAtomicU32 limit;
    // The number of fields.
    uint32_t width;
} GaleOutput;

// The memory that the host shares with one instance.
typedef struct GaleTask {
    // The plugin's own.
    void *instance;
    // The host's own.
    const void *port;
    // One for each declared stream, in order.
    struct GaleOutput *outputs;
    // The number of outputs.
    uint32_t output_count;
    // The input row being executed.
    GaleAtomicU32 cursor;
    // Not 0 when the host wants the current call back.
    GaleAtomicU32 should_return;
    // Set by `execute` if the row that it reports had already changed managed state.
    uint32_t wrote_state;
    // The time when the call began, in microseconds since 1970.
    int64_t now;
    // The transaction that the call belongs to.
    uint64_t transaction;
    // How often that transaction was tried before.
    uint32_t attempt;
} GaleTask;

// Rows from one input, laid out flat.
typedef struct GaleBatch {
    // `rows` times `width` cells, row by row.
    const struct GaleCell *cells;
    // The contents of values that do not fit in a cell.
    struct GaleBytes arena;
    // The number of rows.
    uint32_t rows;
    // The number of fields.
    uint32_t width;
    // Which of the bolt's inputs they came by.
    uint32_t input;
    // The id of the task that emitted them.
    uint32_t source_task;
} GaleBatch;

// One tuple for `emit`.
typedef struct GaleEmission {
    // The row. Its `input` is the stream to emit on.
    struct GaleBatch row;
    // The task to send it to on a direct stream, else 0.
    uint32_t direct_task;
    // As in [`Output::origins`].
    uint32_t origin;
    // As in [`Output::ids`].
    uint64_t id;
    // Held rows that it descends from, in place of `origin`.
    const uint64_t *anchors;
    // The number of anchors.
    size_t anchor_count;
} GaleEmission;

// Where a callee writes its answer. The caller copies it, so no memory changes hands.
typedef struct GaleReply {
    // Passed to `write`.
    void *context;
    // Appends to the answer.
    void (*write)(void *context, struct GaleBytes bytes);
} GaleReply;

// What the host offers.
typedef struct GaleHost {
    // The host's [`ABI_VERSION`](super::ABI_VERSION).
    uint32_t abi_version;
    // The size of this table in bytes.
    uint32_t size;
    // The most detailed level worth logging: 0 for none, 1 for errors, up to 5 for trace. Any thread.
    uint32_t (*log_level)(void);
    // Logs a message. Any thread.
    void (*log)(uint32_t level, struct GaleBytes target, struct GaleBytes message);
    // Makes room once an output's `rows` has reached its `limit`. Only inside a call, on its
    // thread. It may block, and may move every output's buffers.
    void (*spill)(struct GaleTask *task);
    // Makes room for `bytes` more in a stream's arena, which may move. Only inside a call, on its
    // thread. `REJECT` if the tuple would pass the size limit.
    GaleStatus (*grow)(struct GaleTask *task, uint32_t stream, size_t bytes);
    // Routes one tuple at once, and replies with the `u32` ids of the tasks that got it.
    // Any thread. It may block.
    GaleStatus (*emit)(struct GaleTask *task,
                       const struct GaleEmission *emission,
                       struct GaleReply reply);
    // Keeps the row at the cursor unsettled, and returns a handle for it. Only inside `execute`.
    uint64_t (*hold)(struct GaleTask *task);
    // Settles a held row. A handle that is settled or timed out is ignored. Any thread.
    void (*settle)(struct GaleTask *task, uint64_t hold, GaleStatus verdict, struct GaleBytes reason);
    // Restarts a held row's timeout. Any thread.
    void (*reset_timeout)(struct GaleTask *task, uint64_t hold);
    // Sends rows that are not in hand to dead letters. `rows.input` is a bolt's input or a spout's
    // stream. Any thread.
    GaleStatus (*reject)(struct GaleTask *task,
                         const struct GaleBatch *rows,
                         struct GaleBytes reason,
                         struct GaleReply reply);
    // Asks for a call: `next` on a spout, `EVENT_WOKEN` on a bolt. Any thread.
    void (*wake)(struct GaleTask *task);
    // The table of an extension, which lives as long as the process, or null. Any thread.
    const void *(*extension)(struct GaleBytes name, uint32_t revision);
} GaleHost;

// When to call `next` again.
typedef struct GaleNext {
    // One of the `NEXT_` constants.
    uint32_t kind;
    // For `NEXT_IDLE`, in microseconds.
    uint64_t wait;
} GaleNext;

// Something for `notify`.
typedef struct GaleEvent {
    // One of the `EVENT_` constants.
    uint32_t kind;
    // As the kind says.
    uint32_t flag;
    // As the kind says.
    int64_t number;
} GaleEvent;

// What a plugin offers. A function that returns anything but [`OK`](super::OK) writes the reason
// to its `reply`.
typedef struct GalePlugin {
    // [`ABI_VERSION`](super::ABI_VERSION) as the plugin was built.
    uint32_t abi_version;
    // The size of this table in bytes.
    uint32_t size;
    // Called before any other function. `host` lives as long as the process.
    void (*init)(const struct GaleHost *host);
    // Replies with a `Catalog` as JSON. Any thread; starts nothing.
    GaleStatus (*catalog)(struct GaleReply reply);
    // Replies to a `Request` with a `Spec`, both as JSON. Any thread; starts nothing.
    GaleStatus (*declare)(struct GaleBytes component,
                          struct GaleBytes request,
                          struct GaleReply reply);
    // Starts an instance and stores it in `task.instance`. `info` is a `TaskInfo` as JSON and
    // `state` holds its saved state. `task` is valid until `close` returns, or this call fails.
    GaleStatus (*open)(struct GaleTask *task,
                       struct GaleBytes component,
                       struct GaleBytes info,
                       struct GaleBytes state,
                       struct GaleReply reply);
    // Asks a spout for tuples. It emits until it has no more or `task.should_return` is set.
    GaleStatus (*next)(struct GaleTask *task, struct GaleNext *next, struct GaleReply reply);
    // Tells a spout that these message ids were acked (`verdict` is `OK`) or failed.
    GaleStatus (*settled)(struct GaleTask *task,
                          const uint64_t *ids,
                          size_t count,
                          GaleStatus verdict,
                          struct GaleReply reply);
    // Runs a bolt on the rows of `batch` from `task.cursor` on, adding one to the cursor after
    // each. It may return after any row, and should when `task.should_return` is set. Any status
    // but `OK` is about the row at the cursor.
    GaleStatus (*execute)(struct GaleTask *task,
                          const struct GaleBatch *batch,
                          struct GaleReply reply);
    // Tells an instance of an event. One that it does not know is answered with `OK`.
    GaleStatus (*notify)(struct GaleTask *task, struct GaleEvent event, struct GaleReply reply);
    // The last call on an instance. No thread may use `task` once it returns.
    GaleStatus (*close)(struct GaleTask *task, struct GaleReply reply);
    // The table of an extension, which lives as long as the process, or null. Any thread.
    const void *(*extension)(struct GaleBytes name, uint32_t revision);
} GalePlugin;

// `gale.state`, revision 1, offered by a plugin: checkpoints.
typedef struct GaleStateExtension {
    // Replies with what changed since the last call, or with everything if `full` is not 0, in
    // the format that `open` gets.
    GaleStatus (*snapshot)(struct GaleTask *task, uint32_t full, struct GaleReply reply);
    // Replies with what a committer will publish for the transaction that just finished.
    GaleStatus (*stage)(struct GaleTask *task, struct GaleReply reply);
    // Publishes what the task with index `staged_by` staged in `transaction`.
    GaleStatus (*commit)(struct GaleTask *task,
                         uint64_t transaction,
                         uint32_t staged_by,
                         struct GaleBytes staged,
                         struct GaleReply reply);
} GaleStateExtension;

// `gale.grouping`, revision 1, offered by a plugin: custom groupings.
typedef struct GaleGroupingExtension {
    // Replies with a pair of `u32`, the row and the receiver's task index, for each delivery.
    GaleStatus (*choose)(struct GaleTask *task,
                         const struct GaleBatch *batch,
                         struct GaleReply reply);
} GaleGroupingExtension;

// `gale.partitions`, revision 1, offered by the host: the sources that event time follows.
typedef struct GalePartitionsExtension {
    // Announces a partition and returns its number. Any thread.
    uint32_t (*add)(struct GaleTask *task);
    // Sets a partition to one of the `PARTITION_` constants. Any thread.
    void (*report)(struct GaleTask *task, uint32_t partition, uint32_t progress);
} GalePartitionsExtension;

// `gale.metrics`, revision 1, offered by the host: counters and gauges.
typedef struct GaleMetricsExtension {
    // The number to update, which lives as long as the process. Any thread.
    GaleAtomicI64 *(*declare)(struct GaleTask *task, struct GaleBytes name, uint32_t gauge);
} GaleMetricsExtension;

// `gale.journal`, revision 1, offered by the host: lets a spout repeat a transaction exactly.
typedef struct GaleJournalExtension {
    // Keeps `plan` under `key` for the current transaction. It is on disk when this returns.
    GaleStatus (*record)(struct GaleTask *task,
                         struct GaleBytes key,
                         struct GaleBytes plan,
                         struct GaleReply reply);
    // Replies with what an earlier attempt at the current transaction recorded, or with nothing.
    GaleStatus (*recall)(struct GaleTask *task, struct GaleBytes key, struct GaleReply reply);
} GaleJournalExtension;

// `gale.json`, revision 1, offered by the host: reads JSON for a plugin that has no parser.
typedef struct GaleJsonExtension {
    // Replies with the value at a JSON Pointer (RFC 6901), or with nothing if there is none. A
    // string comes as a `"` and its bare contents, and any other value as JSON. Any thread.
    GaleStatus (*get)(struct GaleBytes json, struct GaleBytes pointer, struct GaleReply reply);
} GaleJsonExtension;

// `gale.query`, revision 1, offered by the host: reads the state of the bolt that a spec names.
typedef struct GaleQueryExtension {
    // Replies with one encoded value for each key. `keys` is encoded values of type bytes, each of
    // which holds one key's encoded fields. It waits for the tasks that have those keys.
    GaleStatus (*query)(struct GaleTask *task, struct GaleBytes keys, struct GaleReply reply);
} GaleQueryExtension;

// `gale.lookup`, revision 1, offered by a plugin: answers queries of a bolt's state.
typedef struct GaleLookupExtension {
    // As `query` in `gale.query`, for keys of this task. The value of an unknown key is null.
    GaleStatus (*look_up)(struct GaleTask *task, struct GaleBytes keys, struct GaleReply reply);
} GaleLookupExtension;

// Done.
#define GALE_OK 0

// A passing fault: try again, using up an attempt.
#define GALE_FAIL 1

// Bad data: to dead letters, with no retry.
#define GALE_REJECT 2

// An outside service is down: try again, using up no attempt.
#define GALE_WAIT 3

// The run cannot go on.
#define GALE_FATAL 4

// The component panicked. Treated as `FAIL`.
#define GALE_PANIC 5

// Nobody reads the output any more: end the run quietly.
#define GALE_CLOSED 6

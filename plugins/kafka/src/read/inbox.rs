//! Takes a consumer's records from the client a batch at a time.
//!
//! The rdkafka crate polls for each record by itself, and reads the clock several times to do so.
//! librdkafka's call for a batch would swallow the group's events, so records get a queue of their own.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_void};
use std::marker::PhantomData;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use gale_plugin_api::{Timestamp, Waker};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::types::{RDKafka, RDKafkaMessage, RDKafkaQueue};
use rdkafka::{TopicPartitionList, bindings as c};

const BATCH: usize = 1024;

/// Where the client puts the records of the partitions that are diverted to it.
pub struct Queue {
    client: *mut RDKafka,
    native: *mut RDKafkaQueue,
    waker: Waker,
}

// SAFETY: librdkafka's clients and queues may be used from any thread.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

impl Queue {
    /// Call it each time that partitions are about to be assigned: a revocation undoes it.
    pub fn divert(&self, partitions: &TopicPartitionList) {
        for place in partitions.elements() {
            let topic = CString::new(place.topic()).expect("it was a C string");
            // SAFETY: the client outlives this queue. The partition's queue is ours until destroyed.
            unsafe {
                let own =
                    c::rd_kafka_queue_get_partition(self.client, topic.as_ptr(), place.partition());
                if !own.is_null() {
                    c::rd_kafka_queue_forward(own, self.native);
                    c::rd_kafka_queue_destroy(own);
                }
            }
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the queue is ours. The callback runs under its lock, so none follows the first call.
        unsafe {
            c::rd_kafka_queue_cb_event_enable(self.native, None, null_mut());
            c::rd_kafka_queue_destroy(self.native);
        }
    }
}

pub struct Inbox {
    pub queue: Arc<Queue>,
    batch: RefCell<Vec<*mut RDKafkaMessage>>,
    /// How many of the batch have been handed out.
    taken: Cell<usize>,
}

// SAFETY: a message may be read and destroyed on any thread.
unsafe impl Send for Inbox {}

impl Inbox {
    /// `waker` is woken when something comes to an empty inbox.
    ///
    /// # Safety
    /// The consumer must outlive the inbox and its queue.
    pub unsafe fn new<C: ConsumerContext>(consumer: &BaseConsumer<C>, waker: Waker) -> Self {
        unsafe extern "C" fn wake(_: *mut RDKafka, waker: *mut c_void) {
            // SAFETY: it is the queue's waker, which outlives this callback.
            unsafe { &*waker.cast::<Waker>() }.wake();
        }
        let client = consumer.client().native_ptr();
        // SAFETY: the client is alive, and the waker stays in its place until the queue is dropped.
        let queue = unsafe {
            let queue = Arc::new(Queue { client, native: c::rd_kafka_queue_new(client), waker });
            let waker = (&raw const queue.waker).cast_mut().cast();
            c::rd_kafka_queue_cb_event_enable(queue.native, Some(wake), waker);
            queue
        };
        Self { queue, batch: Vec::with_capacity(BATCH).into(), taken: 0.into() }
    }

    /// The next that has been fetched, with no waiting.
    #[inline]
    pub fn take(&self) -> Option<Fetched<'_>> {
        let mut batch = self.batch.borrow_mut();
        if self.taken.get() == batch.len() {
            // SAFETY: the client writes as many messages as it says, and there is room for all.
            unsafe {
                let len = c::rd_kafka_consume_batch_queue(
                    self.queue.native,
                    0,
                    batch.as_mut_ptr(),
                    BATCH,
                );
                batch.set_len(len.max(0) as usize);
            }
            self.taken.set(0);
        }
        let message = NonNull::new(*batch.get(self.taken.get())?)?;
        self.taken.update(|taken| taken + 1);
        Some(Fetched(message, PhantomData))
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        while self.taken.get() < self.batch.get_mut().len() {
            self.take();
        }
    }
}

/// A record, or news of its partition.
pub struct Fetched<'a>(NonNull<RDKafkaMessage>, PhantomData<&'a Inbox>);

pub struct Record<'a> {
    pub partition: i32,
    pub offset: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub time: Option<Timestamp>,
}

impl Fetched<'_> {
    /// The record, or else what the crate's poll would give, and the reason.
    #[inline]
    pub fn record(&self) -> Result<Record<'_>, (KafkaError, String)> {
        // SAFETY: the message is ours, and its key and value have their lengths or are null.
        unsafe {
            let message = self.0.as_ref();
            let bytes = |start: *mut c_void, len| {
                (!start.is_null()).then(|| std::slice::from_raw_parts(start.cast(), len))
            };
            let error = match RDKafkaErrorCode::from(message.err) {
                RDKafkaErrorCode::NoError => {
                    let millis = c::rd_kafka_message_timestamp(message, null_mut());
                    return Ok(Record {
                        partition: message.partition,
                        offset: message.offset,
                        key: bytes(message.key, message.key_len),
                        value: bytes(message.payload, message.len),
                        time: (millis != -1).then(|| Timestamp::from_millis(millis)),
                    });
                }
                RDKafkaErrorCode::PartitionEOF => KafkaError::PartitionEOF(message.partition),
                code => KafkaError::MessageConsumption(code),
            };
            let reason = CStr::from_ptr(c::rd_kafka_message_errstr(message));
            Err((error, reason.to_string_lossy().into()))
        }
    }
}

impl Drop for Fetched<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the message is ours.
        unsafe { c::rd_kafka_message_destroy(self.0.as_ptr()) };
    }
}

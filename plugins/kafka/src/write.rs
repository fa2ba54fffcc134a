//! `kafka.write`: produces a load of records, and waits for their delivery.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use gale_connector::render::{self, Object};
use gale_connector::{Destination, Names, Rejected};
use gale_plugin_api::prelude::*;
use gale_plugin_api::{Row, Rows};
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::client::{self, Health, Options};

/// How long a delivery may take before it is reported as an outage.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// `HOST:PORT`, or a list of them.
    brokers: Names,
    /// The topic.
    topic: String,
    /// The field that is the record's key, or several, as a JSON array. Equal keys go to one
    /// partition, the same as with Kafka's Java client, and keep their order.
    #[serde(default)]
    key: Names,
    /// What the record's value is.
    #[serde(default)]
    format: Format,
    /// With `text`, the field to write. By default, the first.
    field: Option<String>,
    /// librdkafka's properties, such as `security.protocol`, `sasl.password` and `compression.type`.
    #[serde(default)]
    options: Options,
}

#[derive(Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    /// The tuple as an object.
    #[default]
    #[serde(alias = "jsonl")]
    Json,
    /// One field's text or bytes, as they are. Null makes a tombstone.
    #[serde(alias = "bytes")]
    Text,
}

impl Config {
    fn settings(&self) -> Result<ClientConfig> {
        let defaults = [
            ("enable.idempotence", "true"),
            ("partitioner", "murmur2_random"),
            ("message.timeout.ms", "0"),
            ("delivery.report.only.error", "true"),
            ("queue.buffering.max.messages", "300000"),
            // Tuples have already gathered while the last load was written.
            ("linger.ms", "2"),
        ];
        client::settings(&self.brokers, &defaults, &self.options, &["transactional.id"])
    }
}

/// How long the first records are hurried along.
const HURRY: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Reports {
    health: Health,
    /// The rows that were not delivered.
    failures: Mutex<Vec<(usize, KafkaError)>>,
}

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        client::log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.health.note(&error, reason);
    }
}

impl ProducerContext for Reports {
    type DeliveryOpaque = usize;

    fn delivery(&self, delivery: &DeliveryResult<'_>, row: usize) {
        if let Err((error, _)) = delivery {
            self.failures.lock().push((row, error.clone()));
        }
    }
}

enum Payload {
    Object(Object),
    Field(usize),
}

pub struct Write {
    settings: ClientConfig,
    producer: BaseProducer<Reports>,
    topic: String,
    key: Vec<usize>,
    payload: Payload,
    buffers: (Vec<u8>, Vec<u8>),
    /// Kept through an outage, during which the producer still has its records.
    load: Option<Load>,
}

/// How far a load has come. It is sent in rounds, usually one.
struct Load {
    unsent: VecDeque<usize>,
    /// The rows in the round that is under way.
    sent: usize,
    /// The most rows in the next round. A broker refuses a whole batch for one record, or for
    /// being too large together, so only a record that fails alone is rejected.
    limit: usize,
    rejected: Rejected,
}

impl Destination for Write {
    type Config = Config;

    // Nothing is sent while the end of a load is awaited, so there should be few ends.
    const FULL: (usize, usize) = (262_144, 16 << 20);

    fn declare<'c>(config: &'c Config, inputs: &Inputs) -> Result<&'c [String]> {
        client::check_topic(&config.topic)?;
        config.settings()?;
        inputs.require("key", &*config.key)?;
        inputs.require("field", &config.field)?;
        if config.field.is_some() && config.format != Format::Text {
            return Err(Error::config("field", "it goes with `format = \"text\"`"));
        }
        Ok(&config.key)
    }

    fn open(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let settings = config.settings()?;
        let payload = match (config.format, &config.field) {
            (Format::Json, _) => Payload::Object(Object::new(context.inputs.fields()?)),
            (Format::Text, Some(field)) => Payload::Field(context.inputs[0].position(field)?),
            (Format::Text, None) => Payload::Field(0),
        };
        Ok(Self {
            producer: connect(&settings)?,
            settings,
            topic: config.topic,
            key: render::positions(&context.inputs, &config.key)?,
            payload,
            buffers: Default::default(),
            load: None,
        })
    }

    fn write(&mut self, rows: Rows<'_>) -> Result<Rejected> {
        let mut load = self.load.take().unwrap_or_else(|| Load {
            unsent: (0..rows.len()).collect(),
            sent: 0,
            limit: rows.len(),
            rejected: Rejected::new(),
        });
        while load.sent > 0 || !load.unsent.is_empty() {
            if load.sent == 0 {
                self.start_round(rows, &mut load);
            }
            if let Err(error) = self.finish_round(&mut load) {
                self.load = Some(load);
                return Err(error);
            }
        }
        Ok(load.rejected)
    }
}

fn connect(settings: &ClientConfig) -> Result<BaseProducer<Reports>> {
    settings.create_with_context(Reports::default()).map_err(|why| Error::config("options", why))
}

impl Write {
    fn start_round(&mut self, rows: Rows<'_>, load: &mut Load) {
        while load.sent < load.limit
            && let Some(index) = load.unsent.pop_front()
        {
            match self.produce(index, rows.row(index)) {
                Ok(()) => load.sent += 1,
                // It failed alone, so it needs no second try.
                Err(error) if is_bad_record(&error) => {
                    load.rejected.push((index, error.to_string()))
                }
                Err(KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull))
                    if load.sent > 0 =>
                {
                    return load.unsent.push_front(index);
                }
                Err(error) => return self.producer.context().failures.lock().push((index, error)),
            }
        }
    }

    #[inline]
    fn produce(&mut self, index: usize, row: Row<'_>) -> Result<(), KafkaError> {
        let (key, payload) = &mut self.buffers;
        let mut record = BaseRecord::<[u8], [u8], _>::with_opaque_to(&self.topic, index);
        if render::picked(row, &self.key).any(|value| !value.is_null()) {
            key.clear();
            render::key(render::picked(row, &self.key), key);
            record.key = Some(key);
        }
        payload.clear();
        record.payload = match &self.payload {
            Payload::Object(object) => {
                object.write(row, payload);
                Some(payload)
            }
            Payload::Field(position) => {
                row.get(*position).filter(|it| !it.is_null()).map(|value| {
                    render::plain(value, payload);
                    &payload[..]
                })
            }
        };
        self.producer.send(record).map_err(|(error, _)| error)
    }

    fn finish_round(&mut self, load: &mut Load) -> Result {
        let (started, reports) = (Instant::now(), self.producer.context().clone());
        while let in_flight @ 1.. = self.producer.in_flight_count() {
            if started.elapsed() > PATIENCE {
                let symptom = format!("no broker has taken the records for `{}` yet", self.topic);
                return Err(reports.health.explain(symptom));
            }
            // A new producer asks for its id again after half a second, or when metadata arrives.
            if !reports.health.has_connected() && started.elapsed() < HURRY {
                _ = self.producer.client().fetch_metadata(Some(&self.topic), HURRY / 10);
            }
            // A poll that waits would spin through its last millisecond.
            self.producer.poll(Duration::ZERO);
            if self.producer.in_flight_count() == in_flight {
                std::thread::sleep(Duration::from_micros(100).max(started.elapsed() / 16));
            }
        }
        let mut failures = std::mem::take(&mut *reports.failures.lock());
        let sent = std::mem::take(&mut load.sent);
        failures.sort_by_key(|(row, _)| *row);
        let Some((row, error)) = failures.first().cloned() else {
            reports.health.recovered();
            load.limit = load.limit.saturating_mul(2);
            return Ok(());
        };
        if sent == 1 && failures.len() == 1 && is_bad_record(&error) {
            load.rejected.push((row, error.to_string()));
            return Ok(());
        }
        failures.iter().rev().for_each(|(row, _)| load.unsent.push_front(*row));
        if is_bad_record(&error) {
            load.limit = (sent / 2).max(1);
            return Ok(());
        }
        let reason = format!("Kafka, topic `{}`: {error}", self.topic);
        if error.rdkafka_error_code().is_some_and(client::is_forbidden) {
            return Err(Error::fatal(reason));
        }
        // A producer that has lost track of its sequence numbers takes no more records.
        if self.producer.client().fatal_error().is_some() {
            self.producer = connect(&self.settings)?;
        }
        Err(Error::wait(reason))
    }
}

fn is_bad_record(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::*;
    matches!(
        error.rdkafka_error_code(),
        Some(MessageSizeTooLarge | MessageBatchTooLarge | InvalidRecord | InvalidTimestamp)
    )
}

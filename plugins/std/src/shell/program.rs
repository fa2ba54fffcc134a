//! What a shell spout and a shell bolt do alike: start their child, hear its reports, read its
//! tuples, and say how it ended.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::process::Command;
use std::time::{Duration, Instant};

use gale_plugin_api::prelude::*;
use gale_plugin_api::{Counter, DEFAULT_STREAM, Gauge, Route, Stream, did_you_mean};
use log::Level;
use serde_json::{Map, Value as Json};
use tempfile::TempDir;

use super::child::Child;
use super::config::{Config, MetricKind};
use crate::multilang::{Emit, Handshake, Message, Pid, TaskContext};

/// How often in a row a child may fail to get going before the run ends.
const MAX_FALSE_STARTS: u32 = 5;

pub struct Program {
    config: Config,
    /// The task, as the log shows it.
    label: String,
    /// What to start log records with. The host tags only those of the task's own thread.
    pub tag: String,
    pub timeout: Duration,
    handshake: Handshake,
    _pid_dir: TempDir,
    streams: HashMap<String, OutputStream>,
    /// `None` for one that is not declared, and has been warned of.
    metrics: HashMap<String, Option<Metric>>,
    /// What the child reported, until it is forgotten or used as a reason.
    pub last_error: Option<String>,
    false_starts: u32,
}

struct OutputStream {
    stream: Stream,
    /// The positions of its timestamps.
    timestamps: Vec<usize>,
}

enum Metric {
    Counter(Counter),
    Gauge(Gauge),
}

impl Program {
    pub fn new(config: Config, context: &Context<'_>) -> Result<Self> {
        let mut streams = HashMap::new();
        for spec in &context.spec.streams {
            let is_time = |&position: &usize| config.timestamps.contains(&spec.fields[position]);
            let timestamps = (0..spec.fields.len()).filter(is_time).collect();
            let stream = context.stream(&spec.name)?;
            streams.insert(spec.name.clone(), OutputStream { stream, timestamps });
        }
        let metric = |(name, kind): (&String, &MetricKind)| match kind {
            MetricKind::Counter => (name.clone(), Some(Metric::Counter(context.counter(name)))),
            MetricKind::Gauge => (name.clone(), Some(Metric::Gauge(context.gauge(name)))),
        };
        let pid_dir = TempDir::with_prefix("gale-pids-")?;
        Ok(Self {
            label: format!("{}[{}]", context.component, context.task_index),
            tag: String::new(),
            timeout: config.timeout.unwrap_or(context.message_timeout).0,
            handshake: Handshake {
                conf: conf(&config, context),
                pid_dir: pid_dir.path().into(),
                context: TaskContext::from(&**context),
            },
            _pid_dir: pid_dir,
            streams,
            metrics: config.metrics.iter().map(metric).collect(),
            last_error: None,
            false_starts: 0,
            config,
        })
    }

    /// Starts a child and shakes hands with it.
    pub fn start(&mut self) -> Result<Child> {
        let Config { command: argv, directory, env, .. } = &self.config;
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).envs(env);
        let mut place = String::new();
        if let Some(directory) = directory {
            command.current_dir(directory);
            place = format!(" in {}", directory.display());
        }
        let mut child = Child::spawn(command, self.label.clone()).map_err(|error| {
            Error::fatal(format_args!("cannot start `{}`{place}: {error}", argv[0]))
        })?;
        child.send(&self.handshake);
        let answer = child.receive::<Pid>(Instant::now() + self.timeout, None);
        match answer.and_then(|pid| pid.ok_or(ErrorKind::TimedOut.into())) {
            Ok(_) => Ok(child),
            Err(fault) => Err(Error::fatal(self.autopsy(&mut child, &fault)).context("handshake")),
        }
    }

    /// Starts a child in place of one that ended for this reason, unless they never get going.
    pub fn restart(&mut self, mut reason: String) -> Result<Child> {
        while self.false_starts < MAX_FALSE_STARTS {
            log::warn!("{}restarting, because {reason}", self.tag);
            std::thread::sleep(Duration::from_millis(50) * ((1 << self.false_starts) - 1));
            self.false_starts += 1;
            match self.start() {
                Ok(child) => return Ok(child),
                Err(error) => reason = error.to_string(),
            }
        }
        Err(Error::fatal(format_args!("gave up after {MAX_FALSE_STARTS} restarts: {reason}")))
    }

    /// From now on it is used on a thread that is not the task's.
    pub fn leave_task_thread(&mut self) {
        self.tag = format!("{}: ", self.label);
    }

    /// The child has shown that it works.
    pub fn got_going(&mut self) {
        self.false_starts = 0;
    }

    /// Ends a child that went wrong, and says what happened to it.
    pub fn autopsy(&mut self, child: &mut Child, fault: &io::Error) -> String {
        let what = match fault.kind() {
            ErrorKind::UnexpectedEof => match child.finish() {
                Some(status) => format!("ended ({status})"),
                None => "ended".into(),
            },
            ErrorKind::TimedOut => format!("did not answer within {}", Period(self.timeout)),
            _ => format!("broke the protocol: {fault}"),
        };
        child.kill();
        // Its arguments may hold secrets.
        let mut story = format!("`{}` {what}", self.config.command[0]);
        if let Some(error) = self.last_error.take() {
            story += &format!("; it reported: {error}");
        }
        match child.stderr() {
            stderr if stderr.is_empty() => story,
            stderr => format!("{story}; its standard error ends:\n{stderr}"),
        }
    }

    /// Deals with a log record, an error or a metric. Like Storm, it ignores what else a bolt says.
    pub fn report(&mut self, message: Message) {
        let text =
            |msg: Json| msg.as_str().map_or_else(|| msg.to_string(), |s| s.trim_end().into());
        match message {
            Message::Log { msg, level } => {
                let level = Level::iter().nth(4_usize.saturating_sub(level.unwrap_or(2).into()));
                log::log!(level.unwrap_or(Level::Info), "{}{}", self.tag, text(msg));
            }
            Message::Error { msg } => {
                log::error!("{}{}", self.tag, self.last_error.insert(text(msg)));
            }
            Message::Metrics { name, params } => match self.metrics.get(&name) {
                Some(Some(Metric::Counter(counter))) => counter.add(number(&params) as u64),
                Some(Some(Metric::Gauge(gauge))) => gauge.set(number(&params) as i64),
                Some(None) => {}
                None => {
                    log::warn!("{}the metric `{name}` is not declared in `metrics`", self.tag);
                    self.metrics.insert(name, None);
                }
            },
            other => log::debug!("{}ignored {other:?}", self.tag),
        }
    }

    /// Takes the values out of an emit, and says where they go.
    pub fn unpack(&self, emit: &mut Emit) -> Result<(Route, Vec<Value>)> {
        let name = emit.stream.as_deref().unwrap_or(DEFAULT_STREAM);
        let Some(OutputStream { stream, timestamps }) = self.streams.get(name) else {
            let hint = did_you_mean(name, self.streams.keys());
            return Err(Error::fatal(format_args!(
                "it emitted on the stream `{name}`, which `fields` and `streams` do not declare{hint}"
            )));
        };
        let mut values: Vec<Value> = emit.tuple.drain(..).map(Value::from).collect();
        for &position in timestamps {
            if let Some(Value::Text(text)) = values.get(position) {
                let time = text.parse().map_err(|error: Error| error.context("`timestamps`"))?;
                values[position] = Value::Timestamp(time);
            }
        }
        Ok((Route::default().stream(*stream).direct(emit.direct_task().unwrap_or(0)), values))
    }
}

/// With no number, Storm's counters go up by one.
fn number(params: &Json) -> f64 {
    params.as_f64().unwrap_or(1.0)
}

/// A period as Storm's config has it: in seconds, and whole if it can be.
pub fn seconds(Period(period): Period) -> Json {
    if period.subsec_nanos() == 0 { period.as_secs().into() } else { period.as_secs_f64().into() }
}

fn conf(config: &Config, context: &Context<'_>) -> Map<String, Json> {
    let mut conf = Map::from_iter([
        ("topology.name".into(), context.topology.clone().into()),
        ("storm.id".into(), format!("{}-{}", context.topology, context.run_id).into()),
        ("topology.debug".into(), false.into()),
        ("topology.message.timeout.secs".into(), seconds(context.message_timeout)),
        ("topology.tick.tuple.freq.secs".into(), context.tick.map_or(Json::Null, seconds)),
    ]);
    for (key, value) in context.topology_config.iter().chain(&config.conf) {
        add_dotted(&mut conf, key.clone(), value);
    }
    conf
}

/// TOML reads `a.b = 1` as a table, and Storm as one key, so the child gets both.
fn add_dotted(conf: &mut Map<String, Json>, key: String, value: &Json) {
    for (inner, value) in value.as_object().into_iter().flatten() {
        add_dotted(conf, format!("{key}.{inner}"), value);
    }
    conf.insert(key, value.clone());
}

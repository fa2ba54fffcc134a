//! `redis.write`: pipelined `XADD` or `HSET`.

use gale_connector::render::{self, Object};
use gale_connector::{Destination, Names, Rejected};
use gale_plugin_api::prelude::*;
use gale_plugin_api::{Row, Rows};
use redis::{Cmd, Connection, RedisResult, RedisWrite};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::server::Server;

/// Commands are sent in pieces of this size, so that the server works while more are encoded.
const PIECE_BYTES: usize = 32 << 10;

#[derive(Deserialize, JsonSchema)]
pub struct Config {
    /// As `redis://USER:PASSWORD@HOST:PORT/DATABASE`, or `rediss://` for TLS.
    url: String,
    /// The stream to add to. An entry has the tuple's fields as text, less those that are null.
    stream: Option<String>,
    /// Trims the stream to about this many entries, read or not. By default it is never trimmed.
    max_length: Option<u64>,
    /// Instead of a stream, the hash to set each tuple in.
    hash: Option<String>,
    /// With `hash`, the fields that name the tuple's place in it. Several make a JSON array.
    #[serde(default)]
    by: Names,
}

enum Target {
    Stream { fields: Vec<String> },
    Hash { by: Vec<usize>, object: Object },
}

pub struct Write {
    server: Server,
    encoder: Encoder,
    /// How many rows of the present load the server has confirmed.
    confirmed: usize,
}

struct Encoder {
    /// The arguments that every command starts with.
    opening: Vec<String>,
    target: Target,
    command: Cmd,
    scratch: Vec<u8>,
}

impl Destination for Write {
    type Config = Config;

    fn declare<'c>(config: &'c Config, inputs: &Inputs) -> Result<&'c [String]> {
        Server::parse(&config.url)?;
        inputs.require("by", &*config.by)?;
        match (&config.stream, &config.hash) {
            (Some(_), None) if config.by.is_empty() => Ok(&[]),
            (Some(_), None) => Err(Error::config("by", "it goes with `hash`, not `stream`")),
            (None, Some(_)) if config.by.is_empty() => Err(Error::config("hash", "it needs `by`")),
            (None, Some(_)) if config.max_length.is_some() => {
                Err(Error::config("max_length", "it goes with `stream`, not `hash`"))
            }
            (None, Some(_)) => Ok(&config.by),
            _ => Err(Error::fatal("give either `stream` or `hash`")),
        }
    }

    fn open(config: Config, context: &mut Context<'_>) -> Result<Self> {
        let fields = context.inputs.fields()?;
        let (kind, opening, target) = if let Some(hash) = config.hash {
            let by = render::positions(&context.inputs, &config.by)?;
            ("hash", vec!["HSET".into(), hash], Target::Hash { by, object: Object::new(fields) })
        } else {
            let mut opening = vec!["XADD".into(), config.stream.unwrap_or_default()];
            if let Some(length) = config.max_length {
                opening.extend(["MAXLEN".into(), "~".into(), length.to_string()]);
            }
            opening.push("*".into());
            ("stream", opening, Target::Stream { fields: fields.to_vec() })
        };
        Ok(Self {
            server: Server::open(&config.url, &opening[1], kind)?,
            encoder: Encoder { opening, target, command: Cmd::new(), scratch: Vec::new() },
            confirmed: 0,
        })
    }

    fn write(&mut self, rows: Rows<'_>) -> Result<Rejected> {
        let Self { server, encoder, confirmed } = self;
        server.call(|connection| {
            let rest = rows.slice(*confirmed..rows.len());
            encoder.send(rest, connection)?;
            for row in rest.iter() {
                if encoder.can_encode(row) {
                    connection.recv_response()?.extract_error()?;
                }
                *confirmed += 1;
            }
            Ok(())
        })?;
        *confirmed = 0;
        let empty = rows.iter().enumerate().filter(|(_, row)| !encoder.can_encode(*row));
        Ok(empty.map(|(at, _)| (at, "an entry needs a field that is not null".into())).collect())
    }
}

impl Encoder {
    fn can_encode(&self, row: Row<'_>) -> bool {
        matches!(self.target, Target::Hash { .. }) || row.values().any(|value| !value.is_null())
    }

    fn send(&mut self, rows: Rows<'_>, connection: &mut Connection) -> RedisResult<()> {
        let mut piece = Vec::with_capacity(2 * PIECE_BYTES);
        for row in rows.iter() {
            if self.can_encode(row) {
                self.encode(row).write_packed_command(&mut piece);
            }
            if piece.len() >= PIECE_BYTES {
                connection.send_packed_command(&piece)?;
                piece.clear();
            }
        }
        connection.send_packed_command(&piece)
    }

    fn encode(&mut self, row: Row<'_>) -> &Cmd {
        let Self { opening, target, command, scratch } = self;
        command.clear();
        opening.iter().for_each(|argument| command.write_arg(argument.as_bytes()));
        let mut argument = |fill: &dyn Fn(&mut Vec<u8>)| {
            scratch.clear();
            fill(scratch);
            command.write_arg(scratch);
        };
        match target {
            Target::Stream { fields } => {
                for (name, value) in fields.iter().zip(row.values()) {
                    if !value.is_null() {
                        argument(&|out| out.extend_from_slice(name.as_bytes()));
                        argument(&|out| render::plain(value, out));
                    }
                }
            }
            Target::Hash { by, object } => {
                argument(&|out| render::key(render::picked(row, by), out));
                argument(&|out| object.write(row, out));
            }
        }
        command
    }
}

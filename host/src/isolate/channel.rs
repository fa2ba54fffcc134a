//! Messages on a socket.

use std::io::{self, BufReader, BufWriter, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use gale_plugin_api::Rows;
use gale_plugin_api::hosting::{Received, write_rows};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What goes with a message.
#[derive(Default, Clone, Copy)]
pub struct Cargo<'a> {
    pub bytes: &'a [u8],
    pub rows: Option<(Rows<'a>, &'a [u32], &'a [u64])>,
}

impl<'a> Cargo<'a> {
    pub fn bytes(bytes: &'a [u8]) -> Self {
        Self { bytes, rows: None }
    }

    pub fn rows(rows: Rows<'a>) -> Self {
        Self { bytes: &[], rows: Some((rows, &[], &[])) }
    }
}

pub struct Sender(BufWriter<UnixStream>);

pub struct Receiver {
    socket: BufReader<UnixStream>,
    /// The last rows that came.
    pub received: Received,
}

pub fn channel(socket: UnixStream) -> io::Result<(Sender, Receiver)> {
    // A batch that fits is sent without waiting for the other side.
    rustix::net::sockopt::set_socket_send_buffer_size(&socket, 1 << 20)?;
    let receiver =
        Receiver { socket: BufReader::new(socket.try_clone()?), received: Received::default() };
    Ok((Sender(BufWriter::new(socket)), receiver))
}

impl Sender {
    pub fn send(&mut self, message: &impl Serialize, cargo: Cargo<'_>) -> io::Result<()> {
        let header = (message, cargo.bytes.len(), cargo.rows.is_some());
        rmp_serde::encode::write(&mut self.0, &header).map_err(io::Error::other)?;
        self.0.write_all(cargo.bytes)?;
        if let Some((rows, origins, ids)) = cargo.rows {
            write_rows(&mut self.0, rows, origins, ids)?;
        }
        self.0.flush()
    }
}

impl Receiver {
    /// The next message and its bytes.
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<(T, Vec<u8>)> {
        let (message, len, has_rows): (T, u64, bool) =
            rmp_serde::from_read(&mut self.socket).map_err(io::Error::other)?;
        let mut bytes = Vec::new();
        if (&mut self.socket).take(len).read_to_end(&mut bytes)? as u64 != len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if has_rows {
            self.received.read(&mut self.socket)?;
        }
        Ok((message, bytes))
    }
}

pub fn send_files(socket: &UnixStream, files: [BorrowedFd<'_>; 2]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

pub fn receive_files(socket: &UnixStream) -> io::Result<[OwnedFd; 2]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(
        socket,
        &mut [IoSliceMut::new(&mut [0])],
        &mut control,
        RecvFlags::CMSG_CLOEXEC,
    )?;
    let files: Vec<OwnedFd> = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(files)) => files.collect(),
        _ => Vec::new(),
    };
    files.try_into().map_err(|_| io::Error::other("only a host can start a worker"))
}

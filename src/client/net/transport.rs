//! One connection, plain or TLS. Nothing blocks but a read that is asked to, and that only briefly.
//!
//! Dropping it only closes the descriptor. A `shutdown` or a TLS goodbye from a forked child would end the
//! connection for its parent too.

#[cfg(test)]
mod tests;

use super::tls::{Handshake, Tls};
use crate::client::sys::sleep;
use crate::proto::READ_SIZE;
use bytes::BytesMut;
use rustls::ClientConnection;
use socket2::{Domain, Socket, Type};
use std::io::{self, BufRead, ErrorKind, IoSlice, Write};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

/// How long [`Receiving::wait`] waits. The kernel rounds it up to its clock's ticks, of at most as long.
pub const BRIEF_WAIT: Duration = Duration::from_millis(10);

/// A connection to one server.
pub struct Transport {
    socket: Descriptor,
    tunnel: Option<Box<Tunnel>>,
}

impl Transport {
    /// Starts to connect; with TLS, to a server that must prove to be the given host.
    pub fn connect(address: SocketAddr, tls: Option<(&Tls, &str)>) -> io::Result<Transport> {
        let tunnel = tls.map(|(tls, host)| Tunnel::new(tls, host).map(Box::new)).transpose()?;
        let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking().cloexec(), None)?;
        socket.set_tcp_nodelay(true)?;
        if let Err(error) = socket.connect(&address.into())
            && error.raw_os_error() != Some(libc::EINPROGRESS)
        {
            return Err(error);
        }
        // From here on, each operation says for itself whether it may wait.
        socket.set_read_timeout(Some(BRIEF_WAIT))?;
        socket.set_nonblocking(false)?;
        Ok(Transport { socket: Descriptor(Arc::new(socket)), tunnel })
    }

    /// Takes as much of `bytes` as it can, and says how much: 0 while it is connecting or full.
    /// What TLS takes during its handshake is held back until that ends.
    /// With no bytes, it only sends what TLS has waiting.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.tunnel {
            Some(tunnel) => tunnel.write(&mut self.socket, bytes).map_err(|error| tunnel.explain(error)),
            None if bytes.is_empty() => Ok(0),
            None => zero_if_busy(self.socket.write(bytes)),
        }
    }

    /// Whether TLS has output waiting, which [`write`](Self::write) sends once the socket has room.
    pub fn wants_write(&self) -> bool {
        self.tunnel.as_ref().is_some_and(|tunnel| tunnel.connection.wants_write())
    }

    /// Appends all that one `recv` yields, and says how much; 0 means nothing for now.
    /// The end of the stream is an error of the kind [`ErrorKind::UnexpectedEof`].
    pub fn read(&mut self, into: &mut BytesMut) -> io::Result<usize> {
        let mut receiving = self.begin_read(into);
        receiving.receive(|socket, buffer| socket.recv_with_flags(buffer, libc::MSG_DONTWAIT));
        self.finish_read(receiving, into)
    }

    /// The first half of a [`read`](Self::read) that can [wait](Receiving::wait) while others write.
    /// `into` must be left alone until the second.
    pub fn begin_read(&mut self, into: &mut BytesMut) -> Receiving {
        let buffer = std::mem::take(self.tunnel.as_mut().map_or(into, |tunnel| &mut tunnel.ciphertext));
        Receiving { socket: self.socket.clone(), buffer, count: Ok(0) }
    }

    /// The second half.
    pub fn finish_read(
        &mut self,
        Receiving { buffer, count, .. }: Receiving,
        into: &mut BytesMut,
    ) -> io::Result<usize> {
        let Some(tunnel) = &mut self.tunnel else {
            *into = buffer;
            return count;
        };
        let decrypted = count.and_then(|_| tunnel.decrypt(&buffer, &mut self.socket, into));
        tunnel.ciphertext = buffer;
        tunnel.ciphertext.clear();
        decrypted.map_err(|error| tunnel.explain(error))
    }

    pub fn descriptor(&self) -> &Descriptor {
        &self.socket
    }
}

/// A read that is under way.
pub struct Receiving {
    socket: Descriptor,
    buffer: BytesMut,
    count: io::Result<usize>,
}

impl Receiving {
    pub fn descriptor(&self) -> &Descriptor {
        &self.socket
    }

    /// Waits for input for [`BRIEF_WAIT`], or until a signal comes.
    pub fn wait(&mut self) {
        self.receive(sleep::receive);
    }

    fn receive(&mut self, recv: impl FnOnce(&Socket, &mut [MaybeUninit<u8>]) -> io::Result<usize>) {
        self.buffer.reserve(READ_SIZE);
        self.count = match recv(&self.socket.0, self.buffer.spare_capacity_mut()) {
            Ok(0) => Err(end_of_stream()),
            result => zero_if_busy(result),
        };
        // SAFETY: `recv` has initialised so many bytes of the spare capacity.
        unsafe { self.buffer.set_len(self.buffer.len() + self.count.as_ref().unwrap_or(&0)) };
    }
}

/// A socket that stays open while a thread sleeps on it. Its writes never raise `SIGPIPE`, which the
/// host process may not have ignored.
#[derive(Clone)]
pub struct Descriptor(Arc<Socket>);

impl Descriptor {
    const SEND_FLAGS: i32 = libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT;
}

impl PartialEq for Descriptor {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl AsFd for Descriptor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Write for Descriptor {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send_with_flags(bytes, Self::SEND_FLAGS)
    }

    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        self.0.send_vectored_with_flags(parts, Self::SEND_FLAGS)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn zero_if_busy(result: io::Result<usize>) -> io::Result<usize> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(0),
        result => result,
    }
}

/// Whether the server has closed the connection, in order or not.
pub fn is_hang_up(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe)
}

fn end_of_stream() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the server closed the connection")
}

/// The TLS layer of a connection.
struct Tunnel {
    connection: ClientConnection,
    /// Kept until the server's first data: in TLS 1.3, it judges our certificate after our side is finished.
    handshake: Option<Arc<Handshake>>,
    /// Room for one `recv`. rustls alone would read the socket 4 KiB at a time.
    ciphertext: BytesMut,
}

impl Tunnel {
    fn new(tls: &Tls, host: &str) -> io::Result<Self> {
        let (connection, handshake) = tls.start(host)?;
        Ok(Self { connection, handshake: Some(handshake), ciphertext: BytesMut::new() })
    }

    fn write(&mut self, socket: &mut Descriptor, bytes: &[u8]) -> io::Result<usize> {
        let taken = if bytes.is_empty() { 0 } else { self.connection.writer().write(bytes)? };
        while self.connection.wants_write() && zero_if_busy(self.connection.write_tls(socket))? > 0 {}
        Ok(taken)
    }

    fn decrypt(&mut self, mut rest: &[u8], socket: &mut Descriptor, into: &mut BytesMut) -> io::Result<usize> {
        let start = into.len();
        let mut closed = false;
        while !rest.is_empty() && !closed {
            closed = self.connection.read_tls(&mut rest)? == 0;
            let state = self.connection.process_new_packets().map_err(|error| {
                // The alert tells the server's log why we leave. It is no loss if it cannot be sent.
                let _ = self.connection.write_tls(socket);
                match &self.handshake {
                    Some(handshake) => handshake.broken_off(&error),
                    None => io::Error::new(ErrorKind::InvalidData, format!("TLS failed: {error}")),
                }
            })?;
            closed |= state.peer_has_closed();
            let mut reader = self.connection.reader();
            while let Ok(plaintext @ [_, ..]) = reader.fill_buf() {
                let count = plaintext.len();
                into.extend_from_slice(plaintext);
                reader.consume(count);
                self.handshake = None;
            }
        }
        match into.len() - start {
            0 if closed => Err(end_of_stream()),
            count => Ok(count),
        }
    }

    /// Says what it means that the server hung up, if it did so during the handshake.
    fn explain(&self, error: io::Error) -> io::Error {
        match &self.handshake {
            Some(handshake) if self.connection.is_handshaking() && is_hang_up(&error) => handshake.hung_up(),
            _ => error,
        }
    }
}

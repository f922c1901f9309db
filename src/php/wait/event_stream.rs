//! `ZooKeeper::eventStream()`: a stream for event loops, readable while events wait.

use crate::client::mailbox;
use crate::php::engine::services::SocketStream;
use crate::php::engine::{PhpResult, Zval};
use crate::proto::{Code, Error};
use std::cell::RefCell;
use std::os::fd::OwnedFd;

thread_local! {
    static STREAM: RefCell<Option<SocketStream>> = const { RefCell::new(None) };
}

fn socket() -> Result<OwnedFd, Error> {
    mailbox::descriptor()
        .map_err(|error| Error::new(Code::SYSTEMERROR).because(format!("cannot make the event stream: {error}")))
}

/// The request's stream; a new one if the last has been closed.
pub fn get() -> PhpResult<Zval> {
    let stream = match STREAM.take().filter(SocketStream::is_open) {
        Some(stream) => stream,
        None => SocketStream::new(socket()?)?,
    };
    let resource = stream.resource().shallow_clone();
    STREAM.set(Some(stream));
    Ok(resource)
}

/// An inherited stream would tell of the parent's events, so it gets a socket of the child's.
pub fn follow_fork() {
    STREAM.with_borrow(|stream| {
        if let Some(stream) = stream {
            socket().map(|socket| stream.replace(&socket)).unwrap_or_else(|error| log::error!("{error}"));
        }
    });
}

/// Whether the program has the stream, and so runs callbacks itself.
pub fn is_in_use() -> bool {
    STREAM.with_borrow(|stream| stream.as_ref().is_some_and(SocketStream::is_in_use))
}

/// A stream that was made while the request wound down has been freed with it.
pub fn end_request() {
    if STREAM.take().map(std::mem::forget).is_some() {
        mailbox::reset();
    }
}

/// Lets go of the stream while the engine can still free it.
pub fn close() {
    if STREAM.take().is_some() {
        mailbox::reset();
    }
}

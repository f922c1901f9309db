//! `ZooKeeper::eventStream()`: a stream for event loops, readable while events wait.

use crate::client::mailbox;
use crate::php::engine::services::SocketStream;
use crate::php::engine::{PhpResult, Zval};
use crate::php::state::request;
use crate::proto::{Code, Error};
use std::os::fd::OwnedFd;

fn socket() -> Result<OwnedFd, Error> {
    mailbox::descriptor()
        .map_err(|error| Error::new(Code::SYSTEMERROR).because(format!("cannot make the event stream: {error}")))
}

/// The request's stream; a new one if the last has been closed.
pub fn get() -> PhpResult<Zval> {
    let stream = match request().event_stream.take().filter(SocketStream::is_open) {
        Some(stream) => stream,
        None => SocketStream::new(socket()?)?,
    };
    let resource = stream.resource().shallow_clone();
    request().event_stream.replace(Some(stream));
    Ok(resource)
}

/// An inherited stream would tell of the parent's events, so it gets a socket of the child's.
pub fn follow_fork() {
    if let Some(stream) = &*request().event_stream.borrow() {
        socket().map(|socket| stream.replace(&socket)).unwrap_or_else(|error| log::error!("{error}"));
    }
}

/// Whether the program has the stream, and so runs callbacks itself.
pub fn is_in_use() -> bool {
    request().event_stream.borrow().as_ref().is_some_and(SocketStream::is_in_use)
}

/// Lets go of the stream while the engine can still free it.
pub fn close() {
    if request().event_stream.take().is_some() {
        mailbox::reset();
    }
}

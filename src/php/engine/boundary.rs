//! Calls between the engine and us.
//!
//! A fatal error leaves PHP code by `longjmp`, which would skip destructors and leave locks held. So
//! every call that can run PHP code or hit `memory_limit` goes through [`protect`], which turns the
//! jump into [`Abort::Bailout`]. That unwinds like any error, and the jump is resumed at the boundary.
//! A drop can run PHP code too, so a value of the program's is held as an [`Owned`](super::Owned).

use super::ffi::has_exception;
use crate::proto::Error;
use ext_php_rs::zend::{CatchError, try_catch};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, resume_unwind};

/// Why a method ends without a value.
#[derive(Debug)]
pub enum Abort {
    /// To be thrown as an exception.
    Failed(Error),
    /// The engine has an exception already.
    Thrown,
    /// A fatal error has happened.
    Bailout,
}

impl From<Error> for Abort {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The result of anything that deals with the engine.
pub type PhpResult<T> = Result<T, Abort>;

/// Runs `work`, which calls the engine, and catches a fatal error in it.
pub fn protect<T>(work: impl FnOnce() -> T) -> PhpResult<T> {
    check_drops()?;
    match try_catch(AssertUnwindSafe(work)) {
        Ok(value) => check_drops().map(|()| value),
        Err(CatchError::Bailout) => Err(Abort::Bailout),
        Err(panic) => resume_unwind(Box::new(panic.to_string())),
    }
}

/// The same, and fails if `work` left an exception.
pub fn attempt<T>(work: impl FnOnce() -> T) -> PhpResult<T> {
    let value = protect(work)?;
    if has_exception() { Err(Abort::Thrown) } else { Ok(value) }
}

/// The body of every function that the engine calls. Neither a panic nor an error gets past it: they
/// go to `report`. A fatal error is passed on once nothing of ours is left on the stack.
pub fn boundary<T>(work: impl FnOnce() -> PhpResult<T>, report: impl FnOnce(Error) -> PhpResult<()>) -> Option<T> {
    let abort = match try_catch(AssertUnwindSafe(|| work().and_then(|value| check_drops().map(|()| value)))) {
        Ok(Ok(value)) => return Some(value),
        Ok(Err(abort)) => abort,
        Err(CatchError::Bailout) => Abort::Bailout,
        Err(panic) => {
            Error::new(crate::proto::Code::SYSTEMERROR).because(format!("an internal error in zk_rs: {panic}")).into()
        }
    };
    let fatal = match abort {
        _ if take_fatal() => true,
        Abort::Failed(error) => {
            matches!(try_catch(AssertUnwindSafe(|| report(error))), Ok(Err(Abort::Bailout)) | Err(CatchError::Bailout))
                | take_fatal()
        }
        Abort::Thrown => false,
        Abort::Bailout => true,
    };
    if fatal {
        // SAFETY: the engine was bailing out already, so it has somewhere to jump to, and the frames
        // above own nothing.
        unsafe { ext_php_rs::zend::bailout() }
    }
    None
}

/// For errors where nothing can be thrown.
pub fn log_error(error: Error) -> PhpResult<()> {
    log::error!("{error}");
    Ok(())
}

// Not in the module's globals, since a boundary is also crossed before they exist and after they are gone. It is
// false outside of one.
thread_local! {
    static FATAL: Cell<bool> = const { Cell::new(false) };
}

/// Fails if a drop has hit a fatal error. Code that may go on to wait must ask.
pub fn check_drops() -> PhpResult<()> {
    if FATAL.get() { Err(Abort::Bailout) } else { Ok(()) }
}

/// Whether a drop has hit a fatal error, which the caller must pass on.
fn take_fatal() -> bool {
    FATAL.take()
}

/// Runs a drop that can run PHP code, and holds back a fatal error in it.
pub(super) fn protect_drop(work: impl FnOnce()) {
    // An earlier error is not for the boundaries inside this drop to pass on.
    let earlier = take_fatal();
    let failed = try_catch(AssertUnwindSafe(work)).is_err();
    FATAL.set(earlier || failed);
}

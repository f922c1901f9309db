//! A safe face on the Zend engine.
//!
//! A fatal error leaves PHP code by `longjmp`, which would skip destructors and leave locks held. So
//! every call that can run PHP code or hit `memory_limit` goes through [`protect`], which turns the
//! jump into [`Abort::Bailout`]. That unwinds like any error, and the jump is resumed at the boundary.
//! A drop can run PHP code too, so a value of the program's is held as an [`Owned`].

mod call;
mod callable;
mod class;
mod comparison;
pub mod execution_timer;
mod ffi;
pub mod hooks;
pub mod ini;
mod object;
mod owned;
mod position;
mod reach;
pub mod save_handler;
pub mod services;
pub mod signature;
pub mod switches;
mod value;
pub mod vm;

pub use call::{Call, Deferred, Handler, Reference, invoke};
pub use callable::Callable;
pub use class::{Class, Method, function_table};
pub use comparison::CodeId;
pub use ext_php_rs::types::Zval;
pub use object::{Instance, Native};
pub use owned::{Owned, check_drops};
pub use reach::Private;
pub use signature::ClassId;
pub use value::{Array, Binary, ToPhp, items, list, values};

use crate::proto::Error;
use ext_php_rs::zend::{CatchError, try_catch};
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
    if vm::has_exception() { Err(Abort::Thrown) } else { Ok(value) }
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
        _ if owned::take_fatal() => true,
        Abort::Failed(error) => {
            matches!(try_catch(AssertUnwindSafe(|| report(error))), Ok(Err(Abort::Bailout)) | Err(CatchError::Bailout))
                | owned::take_fatal()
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

//! A safe face on the Zend engine.

mod boundary;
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
mod saved;
pub mod services;
pub mod signature;
pub mod switches;
mod value;
pub mod vm;

pub use boundary::{Abort, PhpResult, attempt, boundary, check_drops, log_error, protect};
pub use call::{Call, Deferred, Handler, Reference, invoke};
pub use callable::Callable;
pub use class::{Class, Method, function_table};
pub use comparison::CodeId;
pub use ext_php_rs::types::Zval;
pub use object::{Instance, Native};
pub use owned::Owned;
pub use reach::Private;
pub use signature::ClassId;
pub use value::{Array, Binary, ToPhp, items, list, values};

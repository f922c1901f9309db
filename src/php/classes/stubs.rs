//! What the files in `stubs/` declare, as `build/declarations.rs` writes it.
//!
//! A class's module has its `CLASS`, its `DECLARATION` and its constants. A method's has its `SIGNATURE`, and the
//! functions `parsed` and `deferred`, which give a handler its arguments.

// The names are PHP's, and each method uses only one of its two functions.
#![allow(non_snake_case, dead_code, clippy::needless_question_mark)]

use crate::php::engine::signature::{Declaration, Parameter, Parent, Signature, Type};
use crate::php::engine::{Abort, Call, Callable, ClassId, Deferred, PhpResult, Reference, Zval};
use ext_php_rs::flags::DataType;

include!(concat!(env!("OUT_DIR"), "/stubs.rs"));

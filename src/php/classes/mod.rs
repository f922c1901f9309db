//! The classes that programs see.

pub mod convert;
pub mod exceptions;
pub mod handlers;
pub mod recipes;
pub mod stubs;
pub mod zookeeper;

use crate::php::engine::{Class, services};
use handlers::class;
use stubs::ZookeeperException::CLASS as EXCEPTION;

pub fn register() {
    class!(ZookeeperException {
        getPath: |call| services::property(call.this_value(), &EXCEPTION, "path"),
        isOutcomeUnknown: |call| Ok(services::property(call.this_value(), &EXCEPTION, "outcomeUnknown")?.is_true()),
    })
    .property("path")
    .property("outcomeUnknown");
    for (declaration, ..) in exceptions::CLASSES {
        Class::register(declaration, &[]);
    }
    zookeeper::register();
    recipes::register();
}

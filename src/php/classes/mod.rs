//! The classes that programs see.

pub mod convert;
pub mod exceptions;
pub mod recipes;
pub mod zookeeper;

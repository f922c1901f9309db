//! A ZooKeeper client for PHP. Each module uses only those named before it:
//! [`proto`], [`session`], [`client`], [`recipes`], `php`.

pub mod client;
#[cfg(feature = "php")]
mod php;
pub mod proto;
pub mod recipes;
pub mod session;

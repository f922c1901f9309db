//! A ZooKeeper client for PHP. Each module uses only those listed before it:
//! [`proto`], [`session`], [`client`], [`recipes`], `php`.

pub mod client;
pub mod proto;
pub mod recipes;
pub mod session;

//! Service discovery in Curator's format: a [`Group`] per service, whose members' data is JSON.

use super::Group;
use crate::proto::{Path, Result};
use crate::session::Handle;
use log::warn;
use serde_json::{Map, Value, json};
use std::time::SystemTime;

/// What a process says about one of its services.
#[allow(missing_docs)]
pub struct Instance<'a> {
    pub name: &'a str,
    pub id: &'a str,
    pub address: &'a str,
    pub port: u16,
    pub ssl_port: Option<u16>,
    pub payload: Value,
}

/// The registry at a base path.
pub struct ServiceRegistry(pub Path);

impl ServiceRegistry {
    fn service(&self, name: &[u8]) -> Result<Group> {
        self.0.checked_child(name).map(Group)
    }

    /// Announces an instance, or updates one that this owner has announced.
    pub async fn register(&self, handle: &Handle, earlier: &[Handle], instance: Instance<'_>) -> Result<()> {
        let record = json!({
            "name": instance.name,
            "id": instance.id,
            "address": instance.address,
            "port": instance.port,
            "sslPort": instance.ssl_port,
            "payload": instance.payload,
            "registrationTimeUTC": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
            "serviceType": "DYNAMIC",
            "uriSpec": null,
        });
        self.service(instance.name.as_bytes())?
            .join(handle, earlier, instance.id.as_bytes(), record.to_string().as_bytes())
            .await
    }

    /// Withdraws one of this owner's instances of a service, or all of them.
    pub async fn unregister(&self, handle: &Handle, earlier: &[Handle], name: &[u8], id: Option<&[u8]>) -> Result<()> {
        self.service(name)?.leave(handle, earlier, id).await
    }

    /// A service's instances. One broken record does not hide the others.
    pub async fn instances(&self, handle: &Handle, name: &[u8]) -> Result<Vec<Map<String, Value>>> {
        let service = self.service(name)?;
        let parse = |(id, data): (String, Vec<u8>)| {
            let skipped = |error: &_| warn!("skipped the service instance {}: {error}", service.0.child(&id));
            serde_json::from_slice(&data).inspect_err(skipped).ok()
        };
        Ok(service.members(handle).await?.into_iter().filter_map(parse).collect())
    }
}

//! `ZooKeeper\Group` and `ServiceRegistry`.

use super::object::RecipeObject;
use crate::php::classes::convert;
use crate::php::classes::handlers::class;
use crate::php::engine::{Call, Callable, Deferred, PhpResult, Zval, protect};
use crate::proto::Error;
use crate::recipes::{Group, Instance, ServiceRegistry};
use serde_json::Value;

fn on_change(call: &Call, callback: Callable) -> PhpResult<()> {
    let this = RecipeObject::<Group>::bind(call)?;
    let token = this.zk.add_callback(callback);
    this.run(async |group, handle| group.listen(handle, token).await).inspect_err(|_| this.zk.forget_callback(token))
}

fn text<'a>(bytes: &'a [u8], name: &str) -> Result<&'a str, Error> {
    str::from_utf8(bytes).map_err(|_| Error::bad_argument(format!("${name} is not UTF-8")))
}

fn port(number: i64, name: &str) -> Result<u16, Error> {
    u16::try_from(number).map_err(|_| Error::bad_argument(format!("${name} is {number}, and must be from 0 to 65535")))
}

/// By PHP's own rules for turning a value into JSON.
fn json(value: Option<&Zval>) -> PhpResult<Value> {
    const PRESERVE_ZERO_FRACTION: i32 = 1024;
    let Some(value) = value.filter(|value| !value.is_null()) else { return Ok(Value::Null) };
    let encoded = Callable::required("json_encode")?.call(&[value, &PRESERVE_ZERO_FRACTION])?;
    let parsed = encoded.zend_str().and_then(|json| serde_json::from_slice(json.as_bytes()).ok());
    Ok(parsed.ok_or(Error::bad_argument(
        "$payload cannot be written as JSON: it must be UTF-8 and finite, and not nested 100 deep",
    ))?)
}

fn register_instance(
    call: &Call,
    name: Deferred<&[u8]>,
    address: Deferred<&[u8]>,
    plain_port: Deferred<i64>,
    ssl_port: Deferred<Option<i64>>,
    payload: Deferred<Option<&Zval>>,
    id: Deferred<Option<&[u8]>>,
) -> PhpResult<String> {
    let id = id()?.map(|id| text(id, "id")).transpose()?;
    let id = id.map_or_else(|| uuid::Uuid::new_v4().to_string(), str::to_owned);
    let instance = Instance {
        name: text(name()?, "name")?,
        id: &id,
        address: text(address()?, "address")?,
        port: port(plain_port()?, "port")?,
        ssl_port: ssl_port()?.map(|number| port(number, "sslPort")).transpose()?,
        payload: json(payload()?)?,
    };
    let this = RecipeObject::<ServiceRegistry>::bind(call)?;
    this.run(async |registry, handle| registry.register(handle, &this.zk.earlier_handles(), instance).await)?;
    Ok(id)
}

pub fn register() {
    type Members = RecipeObject<Group>;
    class!(Group {
        __construct: |call, zk, path| Members::construct(call, zk, path, |_, path| Group(path)),
        join: |call, id, data| {
            let this = Members::bind(call)?;
            this.run(async |group, handle| group.join(handle, &this.zk.earlier_handles(), id, data).await)
        },
        leave: |call, id| {
            let this = Members::bind(call)?;
            this.run(async |group, handle| group.leave(handle, &this.zk.earlier_handles(), Some(id)).await)
        },
        members: |call| {
            let members = Members::bind(call)?.run(async |group, handle| group.members(handle).await)?;
            protect(|| convert::members(&members))
        },
        onChange: on_change,
    })
    .holding::<Members>();

    type Services = RecipeObject<ServiceRegistry>;
    class!(ServiceRegistry {
        __construct: |call, zk, path| Services::construct(call, zk, path, |_, path| ServiceRegistry(path)),
        #[deferred]
        register: register_instance,
        unregister: |call, name, id| {
            let this = Services::bind(call)?;
            this.run(async |registry, handle| registry.unregister(handle, &this.zk.earlier_handles(), name, id).await)
        },
        instances: |call, name| {
            let instances =
                Services::bind(call)?.run(async |registry, handle| registry.instances(handle, name).await)?;
            Ok(Vec::from_iter(instances.into_iter().map(Value::Object)))
        },
    })
    .holding::<Services>();
}

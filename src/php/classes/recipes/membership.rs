//! `ZooKeeper\Group` and `ServiceRegistry`.

use super::object::RecipeObject;
use crate::php::classes::convert;
use crate::php::engine::{Call, Callable, PhpResult, Zval, method, protect};
use crate::proto::Error;
use crate::recipes::{Group, Instance, ServiceRegistry};
use serde_json::Value;

fn on_change(call: &Call) -> PhpResult<()> {
    let (callback, this) = (call.callable(0)?, RecipeObject::<Group>::bind(call)?);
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

fn register_instance(call: &Call) -> PhpResult<String> {
    let id = call.nullable_string(5)?.map(|id| text(id, "id")).transpose()?;
    let id = id.map_or_else(|| uuid::Uuid::new_v4().to_string(), str::to_owned);
    let instance = Instance {
        name: text(call.string(0)?, "name")?,
        id: &id,
        address: text(call.string(1)?, "address")?,
        port: port(call.int(2)?.unwrap_or_default(), "port")?,
        ssl_port: call.nullable_int(3)?.map(|number| port(number, "sslPort")).transpose()?,
        payload: json(call.any(4))?,
    };
    let this = RecipeObject::<ServiceRegistry>::bind(call)?;
    this.run(async |registry, handle| registry.register(handle, &this.zk.earlier_handles(), instance).await)?;
    Ok(id)
}

pub fn register() {
    type Members = RecipeObject<Group>;
    let methods = [
        method!("__construct(ZooKeeper $zk, string $path)", |call| Members::construct(call, |_, path| Group(path))),
        method!("join(string $id, string $data = ''): void", |call| {
            let (id, data, this) = (call.string(0)?, call.string(1)?, Members::bind(call)?);
            this.run(async |group, handle| group.join(handle, &this.zk.earlier_handles(), id, data).await)
        }),
        method!("leave(string $id): void", |call| {
            let (id, this) = (call.string(0)?, Members::bind(call)?);
            this.run(async |group, handle| group.leave(handle, &this.zk.earlier_handles(), Some(id)).await)
        }),
        method!("members(): array", |call| {
            let members = Members::bind(call)?.run(async |group, handle| group.members(handle).await)?;
            protect(|| convert::members(&members))
        }),
        method!("onChange(callable $cb): void", on_change),
    ];
    Members::register("Group", &methods);

    type Services = RecipeObject<ServiceRegistry>;
    let methods = [
        method!("__construct(ZooKeeper $zk, string $path)", |call| Services::construct(call, |_, path| {
            ServiceRegistry(path)
        })),
        method!(
            "register(string $name, string $address, int $port, ?int $sslPort = null, mixed $payload = null, ?string $id = null): string",
            register_instance
        ),
        method!("unregister(string $name, ?string $id = null): void", |call| {
            let (name, id, this) = (call.string(0)?, call.nullable_string(1)?, Services::bind(call)?);
            this.run(async |registry, handle| registry.unregister(handle, &this.zk.earlier_handles(), name, id).await)
        }),
        method!("instances(string $name): array", |call| {
            let name = call.string(0)?;
            let instances =
                Services::bind(call)?.run(async |registry, handle| registry.instances(handle, name).await)?;
            Ok(Vec::from_iter(instances.into_iter().map(Value::Object)))
        }),
    ];
    Services::register("ServiceRegistry", &methods);
}

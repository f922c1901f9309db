//! The exception classes, and which error becomes which.

use crate::php::engine::{Abort, Class, ClassId, PhpResult, method, services, vm};
use crate::php::wait::delivery;
use crate::proto::{Code, Error, Situation};

static BASE: ClassId = ClassId::new();

/// Each class is `Zookeeper<name>Exception`. The first that fits is taken.
static CLASSES: [(&str, Situation, &[Code], ClassId); 13] = {
    const fn class(name: &'static str, codes: &'static [Code]) -> (&'static str, Situation, &'static [Code], ClassId) {
        (name, Situation::Plain, codes, ClassId::new())
    }
    [
        ("LockTimeout", Situation::LockTimeout, &[], ClassId::new()),
        ("LockLost", Situation::LockLost, &[], ClassId::new()),
        class("Connection", &[Code::CONNECTIONLOSS, Code::NOT_OPEN]),
        class("Marshalling", &[Code::MARSHALLINGERROR]),
        class("OperationTimeout", &[Code::OPERATIONTIMEOUT]),
        class("NoNode", &[Code::NONODE]),
        class("Authentication", &[Code::NOAUTH, Code::AUTHFAILED]),
        class("Session", &[Code::SESSIONEXPIRED, Code::SESSIONMOVED]),
        class("NodeExists", &[Code::NODEEXISTS]),
        class("BadVersion", &[Code::BADVERSION]),
        class("NotEmpty", &[Code::NOTEMPTY]),
        class("NoChildrenForEphemerals", &[Code::NOCHILDRENFOREPHEMERALS]),
        class("Interrupted", &[Code::INTERRUPTED]),
    ]
};

pub fn register() {
    let methods = [
        method!("getPath(): ?string", |call| services::property(call.this_value(), &BASE, "path")),
        method!("isOutcomeUnknown(): bool", |call| Ok(
            services::property(call.this_value(), &BASE, "outcomeUnknown")?.is_true()
        )),
    ];
    Class::register(&BASE, "ZookeeperException", Some(&ClassId::exception()), &methods, true)
        .property("path")
        .property("outcomeUnknown");
    for (name, .., id) in &CLASSES {
        Class::register(id, &format!("Zookeeper{name}Exception"), Some(&BASE), &[], true);
    }
}

pub fn throw(error: Error) -> PhpResult<()> {
    // With an exception on its way, the engine would skip a signal's handler and forget the signal.
    match delivery::run_signal_handlers() {
        Ok(()) => {}
        // The handler's own exception tells of the signal. Any other failure must still be told.
        Err(Abort::Thrown) if error.code != Code::INTERRUPTED => {}
        Err(abort) => return Err(abort),
    }
    let special = |situation| situation != Situation::Plain && situation == error.situation;
    let class = CLASSES.iter().find(|(_, situation, codes, _)| special(*situation) || codes.contains(&error.code));
    let unknown = error.situation == Situation::OutcomeUnknown;
    let class = class.map_or(&BASE, |(.., id)| id);
    vm::despite_exception(|| {
        services::throw(
            class,
            &error.to_string(),
            error.code.0,
            &BASE,
            &[("path", &error.path), ("outcomeUnknown", &unknown)],
        )
    })
}

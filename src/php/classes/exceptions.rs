//! Which error becomes which exception.

use super::stubs::{self, ZookeeperException::CLASS as BASE};
use crate::php::engine::signature::Declaration;
use crate::php::engine::{Abort, PhpResult, services, vm};
use crate::php::wait::delivery;
use crate::proto::{Code, Error, Situation};

/// The subclasses of `ZookeeperException`. The first that fits is taken.
pub static CLASSES: &[(&Declaration, Situation, &[Code])] = &[
    (&stubs::ZookeeperLockTimeoutException::DECLARATION, Situation::LockTimeout, &[]),
    (&stubs::ZookeeperLockLostException::DECLARATION, Situation::LockLost, &[]),
    (&stubs::ZookeeperConnectionException::DECLARATION, Situation::Plain, &[Code::CONNECTIONLOSS, Code::NOT_OPEN]),
    (&stubs::ZookeeperMarshallingException::DECLARATION, Situation::Plain, &[Code::MARSHALLINGERROR]),
    (&stubs::ZookeeperOperationTimeoutException::DECLARATION, Situation::Plain, &[Code::OPERATIONTIMEOUT]),
    (&stubs::ZookeeperNoNodeException::DECLARATION, Situation::Plain, &[Code::NONODE]),
    (&stubs::ZookeeperAuthenticationException::DECLARATION, Situation::Plain, &[Code::NOAUTH, Code::AUTHFAILED]),
    (&stubs::ZookeeperSessionException::DECLARATION, Situation::Plain, &[Code::SESSIONEXPIRED, Code::SESSIONMOVED]),
    (&stubs::ZookeeperNodeExistsException::DECLARATION, Situation::Plain, &[Code::NODEEXISTS]),
    (&stubs::ZookeeperBadVersionException::DECLARATION, Situation::Plain, &[Code::BADVERSION]),
    (&stubs::ZookeeperNotEmptyException::DECLARATION, Situation::Plain, &[Code::NOTEMPTY]),
    (
        &stubs::ZookeeperNoChildrenForEphemeralsException::DECLARATION,
        Situation::Plain,
        &[Code::NOCHILDRENFOREPHEMERALS],
    ),
    (&stubs::ZookeeperInterruptedException::DECLARATION, Situation::Plain, &[Code::INTERRUPTED]),
];

pub fn throw(error: Error) -> PhpResult<()> {
    // With an exception on its way, the engine would skip a signal's handler and forget the signal.
    match delivery::run_signal_handlers() {
        Ok(()) => {}
        // The handler's own exception tells of the signal. Any other failure must still be told.
        Err(Abort::Thrown) if error.code != Code::INTERRUPTED => {}
        Err(abort) => return Err(abort),
    }
    let special = |situation| situation != Situation::Plain && situation == error.situation;
    let class = CLASSES.iter().find(|(_, situation, codes)| special(*situation) || codes.contains(&error.code));
    let unknown = error.situation == Situation::OutcomeUnknown;
    let class = class.map_or(&BASE, |(class, ..)| class.id);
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

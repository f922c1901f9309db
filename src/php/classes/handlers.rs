//! Joins each method of a stub to its handler.

/// The [`Method`](crate::php::engine::Method)s of a class or of a file of functions, in the order for Reflection.
/// It compiles only with one handler for each that the stub has.
///
/// A handler takes the call, and then each argument, coerced from left to right. One that is marked `#[deferred]`
/// reports its errors in another order, and takes each as a [`Deferred`](crate::php::engine::Deferred).
macro_rules! methods {
    ($stub:ident { $($(#[$mode:ident])? $name:ident: $handler:expr),* $(,)? }) => {{
        use $crate::php::classes::stubs::$stub as stub;
        let _ = stub::Handlers { $($name: ()),* };
        [$({
            extern "C" fn handler(frame: *mut ext_php_rs::zend::ExecuteData, result: *mut $crate::php::engine::Zval) {
                let body = |call: &_| $crate::php::classes::handlers::methods!(@first $name $($mode)? parsed)(call, $handler);
                let throw = $crate::php::classes::exceptions::throw;
                // SAFETY: only the engine calls this, with the frame of the call and the slot for its result.
                unsafe { $crate::php::engine::invoke(frame, result, &stub::$name::SIGNATURE, body, throw) }
            }
            $crate::php::engine::Method(&stub::$name::SIGNATURE, handler)
        }),*]
    }};
    (@first $name:ident $mode:ident $($unused:ident)?) => {
        stub::$name::$mode
    };
}
pub(crate) use methods;

/// Registers a class of the stubs, with handlers as for [`methods`].
macro_rules! class {
    ($stub:ident $handlers:tt) => {
        $crate::php::engine::Class::register(
            &$crate::php::classes::stubs::$stub::DECLARATION,
            &$crate::php::classes::handlers::methods!($stub $handlers),
        )
    };
}
pub(super) use class;

//! A call from PHP: its arguments, by the engine's own rules of coercion, and its result.

use super::ffi::*;
use super::signature::Signature;
use super::{Abort, Callable, ClassId, Instance, Native, PhpResult, ToPhp, Zval, attempt, boundary, protect};
use crate::proto::{Code, Error};
use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

/// What the engine calls.
pub type Handler = extern "C" fn(*mut zend_execute_data, *mut Zval);

/// The frame of a running method. An argument that was left out, or is null and may be, reads as `None`.
pub struct Call(*mut zend_execute_data);

/// An argument that is checked and coerced only when the handler asks for it.
pub type Deferred<'a, T> = &'a dyn Fn() -> PhpResult<T>;

/// Runs the body of a method.
///
/// # Safety
/// The pointers must be those that the engine passed to a [`Handler`].
pub unsafe fn invoke<T: ToPhp>(
    frame: *mut zend_execute_data,
    result: *mut Zval,
    signature: &Signature,
    body: impl FnOnce(&Call) -> PhpResult<T>,
    throw: fn(Error) -> PhpResult<()>,
) {
    let run = || {
        let call = Call(frame);
        // SAFETY: the frame is that of an internal function.
        let (least, most) = unsafe { ((*(*frame).func).common.required_num_args, (*(*frame).func).common.num_args) };
        if !(least..=most).contains(&call.count()) && !signature.ignores_surplus {
            // SAFETY: it only throws.
            return attempt(|| unsafe { zend_wrong_parameters_count_error(least, most) });
        }
        let value = body(&call)?;
        // SAFETY: the slot holds null, which needs no release.
        protect(|| unsafe { result.write(value.to_php()) })
    };
    boundary(run, |error| {
        #[cfg(not(php82))]
        Call(frame).conceal_secrets(signature);
        throw(error)
    });
}

impl Call {
    /// # Safety
    /// `frame` must be that of a running internal function.
    pub(super) unsafe fn from_raw(frame: *mut zend_execute_data) -> Self {
        Self(frame)
    }

    fn count(&self) -> u32 {
        // SAFETY: this is ZEND_CALL_NUM_ARGS.
        unsafe { (*self.0).This.u2.num_args }
    }

    fn slot(&self, index: u32) -> Option<*mut Zval> {
        let first = size_of::<zend_execute_data>().div_ceil(size_of::<Zval>());
        (index < self.count()).then(|| self.0.cast::<Zval>().wrapping_add(first + index as usize))
    }

    /// An argument of any type.
    pub fn any(&self, index: u32) -> Option<&Zval> {
        // SAFETY: arguments live as long as the frame.
        self.slot(index).map(|slot| unsafe { &*slot })
    }

    /// `$this` as a PHP value.
    pub fn this_value(&self) -> &Zval {
        // SAFETY: it lives as long as the frame.
        unsafe { &(*self.0).This }
    }

    /// `$this`.
    pub fn this<T: Native>(&self) -> PhpResult<Instance<T>> {
        // SAFETY: a method that is not static has an object, which the frame keeps alive.
        let this = unsafe { Instance::from_raw((*self.0).This.value.obj) };
        Ok(this.ok_or(Error::new(Code::INVALIDSTATE).because("the object has been destroyed"))?)
    }

    /// Has the engine check and coerce an argument, and write it to the places that `spec` calls for.
    fn parse(&self, index: u32, spec: &CStr, first: *mut c_void, second: *mut c_void) -> PhpResult<bool> {
        let Some(slot) = self.slot(index) else { return Ok(false) };
        // SAFETY: each caller passes the places for its spec, and a surplus one is not read.
        match attempt(|| unsafe { zend_parse_parameter(0, index + 1, slot, spec.as_ptr(), first, second) })? {
            SUCCESS => Ok(true),
            _ => Err(Abort::Thrown),
        }
    }

    pub fn string(&self, index: u32, is_nullable: bool) -> PhpResult<Option<&[u8]>> {
        // Coercion puts the string in the argument's place, so that is where it is read from.
        if self.any(index).is_some_and(|value| !value.is_string()) {
            let mut place = null_mut::<zend_string>();
            self.parse(index, if is_nullable { c"S!" } else { c"S" }, (&raw mut place).cast(), null_mut())?;
        }
        Ok(self.any(index).and_then(Zval::zend_str).map(zend_string::as_bytes))
    }

    pub fn resource_or_string(&self, index: u32) -> PhpResult<Option<&Zval>> {
        if !self.any(index).is_some_and(Zval::is_resource) {
            self.string(index, false)?;
        }
        Ok(self.any(index))
    }

    fn scalar<T: Default>(&self, index: u32, spec: &CStr) -> PhpResult<Option<T>> {
        let (mut value, mut is_null) = (T::default(), false);
        let given = self.parse(index, spec, (&raw mut value).cast(), (&raw mut is_null).cast())?;
        Ok((given && !is_null).then_some(value))
    }

    pub fn int(&self, index: u32, is_nullable: bool) -> PhpResult<Option<i64>> {
        self.scalar(index, if is_nullable { c"l!" } else { c"l" })
    }

    pub fn float(&self, index: u32, is_nullable: bool) -> PhpResult<Option<f64>> {
        self.scalar(index, if is_nullable { c"d!" } else { c"d" })
    }

    pub fn bool(&self, index: u32, is_nullable: bool) -> PhpResult<Option<bool>> {
        self.scalar(index, if is_nullable { c"b!" } else { c"b" })
    }

    fn checked(&self, index: u32, spec: &CStr, class: *mut zend_class_entry) -> PhpResult<Option<&Zval>> {
        let mut place = null_mut::<Zval>();
        self.parse(index, spec, (&raw mut place).cast(), class.cast())?;
        Ok(self.any(index).filter(|value| !value.is_null()))
    }

    pub fn array(&self, index: u32, is_nullable: bool) -> PhpResult<Option<&Zval>> {
        self.checked(index, if is_nullable { c"a!" } else { c"a" }, null_mut())
    }

    pub fn object(&self, index: u32, class: &ClassId) -> PhpResult<Option<&Zval>> {
        self.checked(index, c"O", class.entry())
    }

    pub fn callable(&self, index: u32, is_nullable: bool) -> PhpResult<Option<Callable>> {
        let spec = if is_nullable { c"f!" } else { c"f" };
        // SAFETY: both are plain C structures, for which zero means "none".
        let (mut info, mut cache) = unsafe {
            (ManuallyDrop::new(std::mem::zeroed::<zend_fcall_info>()), std::mem::zeroed::<zend_fcall_info_cache>())
        };
        self.parse(index, spec, (&raw mut *info).cast(), (&raw mut cache).cast())?;
        // SAFETY: the engine has just resolved this callable into the cache.
        Ok((info.size != 0).then(|| unsafe { Callable::new(&info.function_name, cache) }))
    }

    pub fn reference(&self, index: u32) -> Reference<'_> {
        Reference(self.any(index))
    }

    /// Takes the arguments of a failed call out of its frame, so that no stack trace shows a secret
    /// among them. Later versions of PHP have an attribute for that.
    #[cfg(not(php82))]
    fn conceal_secrets(&mut self, signature: &Signature) {
        if signature.parameters.iter().any(|parameter| parameter.is_sensitive) {
            for slot in (0..self.count()).filter_map(|index| self.slot(index)) {
                // SAFETY: the arguments are this call's own, and `&mut` shows that none is borrowed.
                unsafe { *slot = Zval::null() };
            }
        }
    }
}

/// An argument that is passed by reference, or was left out.
pub struct Reference<'a>(Option<&'a Zval>);

impl Reference<'_> {
    pub fn is_given(&self) -> bool {
        self.0.is_some()
    }

    /// Assigns to the variable, if there is one. A typed property keeps its type.
    pub fn assign(&self, value: impl ToPhp) -> PhpResult<()> {
        let Some(target) = self.0.filter(|target| target.is_reference()) else { return Ok(()) };
        // SAFETY: it is a reference, and the engine takes over the value whether or not it fits.
        attempt(|| unsafe {
            zend_try_assign_typed_ref(target.value.ref_, &mut *ManuallyDrop::new(value.to_php()), false)
        })
        .map(drop)
    }
}

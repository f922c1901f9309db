//! Where the interrupt function has stopped the program.
//!
//! When an exception leaves that function, the engine unwinds as if the next opcode had thrown it.
//! For a few opcodes that corrupts memory or state, since they have not done their part.

use super::Zval;
use super::ffi::*;
use ext_php_rs::types::ZendStr;
use std::ffi::CStr;

/// A frame of PHP code, and the opcode that it will run next. It is valid during one interrupt.
pub(super) struct Position {
    frame: *mut zend_execute_data,
    next: *const zend_op,
}

fn name_of(op: &zend_op) -> &'static [u8] {
    // SAFETY: the engine has a static name for each opcode that it compiles to.
    unsafe { zend_get_opcode_name(op.opcode).as_ref().map_or(b"", |name| CStr::from_ptr(name).to_bytes()) }
}

impl Position {
    /// None inside an internal function, and while an exception is unwinding already.
    pub fn current() -> Option<Self> {
        // SAFETY: on the PHP thread, whose current frame is live.
        unsafe {
            let frame = (*globals()).current_execute_data;
            let function = frame.as_ref()?.func.as_ref()?;
            let is_php_code = u32::from(function.type_) != ZEND_INTERNAL_FUNCTION;
            (is_php_code && !has_exception()).then(|| Self { frame, next: (*frame).opline })
        }
    }

    /// A `finally` block has just run. If a `return` follows, its loops are freed already, and
    /// unwinding would free them again.
    pub fn follows_finally(&self) -> bool {
        // SAFETY: the previous opcode is read only if the function's own array has one.
        unsafe {
            let code = &(*(*self.frame).func).op_array;
            let opcodes = code.opcodes.cast_const()..code.opcodes.add(code.last as usize).cast_const();
            let previous = self.next.wrapping_sub(1);
            opcodes.contains(&previous) && name_of(&*previous) == b"ZEND_FAST_CALL"
        }
    }

    /// Does what the next opcode would have done even if it had thrown.
    pub fn prepare_unwinding(&self) {
        const CONSTANT: u8 = 1;
        let is_silence = |level: i64| level & !i64::from(E_FATAL_ERRORS) == 0;
        // SAFETY: each place is one that the opcode itself would have used.
        unsafe {
            let (frame, next) = (self.frame, &*self.next);
            match name_of(next) {
                name @ (b"ZEND_ROPE_INIT" | b"ZEND_ROPE_ADD") => {
                    let part = if name == b"ZEND_ROPE_INIT" { 0 } else { next.extended_value as usize };
                    let rope = frame.byte_add(next.result.var as usize).cast::<*mut zend_string>();
                    rope.add(part).write(ZendStr::new("", false).into_raw());
                }
                // Unpacked and named arguments are counted only once they are there.
                b"ZEND_SEND_ARRAY" | b"ZEND_SEND_UNPACK" => {}
                name if name.starts_with(b"ZEND_SEND_") && next.op2_type != CONSTANT => {
                    (*frame).call.byte_add(next.result.var as usize).cast::<Zval>().write(Zval::null());
                }
                b"ZEND_END_SILENCE" => {
                    let saved = (*frame.byte_add(next.op1.var as usize).cast::<Zval>()).value.lval;
                    if is_silence((*globals()).error_reporting.into()) && !is_silence(saved) {
                        (*globals()).error_reporting = saved as i32;
                    }
                }
                _ => {}
            }
        }
    }
}

// Generated from select/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_select_batch {
    pub keys: *const ::std::os::raw::c_void,
    pub rows: lw_u64,
    pub length: lw_u64,
    pub stride: lw_u64,
    pub lengths: *const lw_u64,
    pub padding: lw_u64,
    pub k: lw_u64,
    pub order: lw_key_order,
    pub rotation: lw_u64,
    pub scratch_budget: lw_u64,
    pub payload: *const ::std::os::raw::c_void,
    pub chosen_keys: *mut ::std::os::raw::c_void,
    pub chosen_values: *mut ::std::os::raw::c_void,
    pub key_bytes: lw_u32,
    pub value_bytes: lw_u32,
    pub takes_largest: lw_u32,
    pub is_sorted: lw_u32,
}
impl Default for lw_select_batch {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct lw_select_functions {
    pub select: ::std::option::Option<
        unsafe extern "C" fn(arg1: *const lw_queue, arg2: *const lw_select_batch) -> lw_failure,
    >,
}
unsafe extern "C" {
    pub fn lw_select_cpu() -> *const lw_select_functions;
}
unsafe extern "C" {
    pub fn lw_select_cuda() -> *const lw_select_functions;
}

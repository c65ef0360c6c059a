// Generated from rows/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_rows_room {
    pub rows: lw_u64,
    pub vacant: lw_u64,
    pub capacity: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_rows_state {
    pub room: lw_rows_room,
    pub vacant_count: lw_u64,
    pub used: lw_u64,
    pub hand: lw_u64,
    pub clock: lw_u64,
    pub refused_writes: lw_u64,
    pub refused_keys: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_rows_table {
    pub state: lw_u64,
    pub row_bytes: lw_u64,
    pub key_bytes: lw_u32,
    pub evicts: lw_u32,
}
pub const LW_ROWS_INSERT: _bindgen_ty_4 = 0;
pub const LW_ROWS_GET_OR_INSERT: _bindgen_ty_4 = 1;
pub const LW_ROWS_ADD: _bindgen_ty_4 = 2;
pub type _bindgen_ty_4 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_rows_write {
    pub keys: *const ::std::os::raw::c_void,
    pub rows: *const ::std::os::raw::c_void,
    pub count: lw_u64,
    pub kind: lw_u32,
    pub has_one_row: lw_u32,
    pub rule: lw_rule,
    pub value_bytes: lw_u64,
    pub held: *mut ::std::os::raw::c_void,
    pub found: *mut lw_u8,
    pub evicted_keys: *mut ::std::os::raw::c_void,
    pub evicted_rows: *mut ::std::os::raw::c_void,
    pub evicted_count: *mut lw_u64,
}
impl Default for lw_rows_write {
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
pub struct lw_rows_functions {
    pub get: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: lw_rows_table,
            index: *const ::std::os::raw::c_void,
            keys: *const ::std::os::raw::c_void,
            arg3: lw_validity,
            count: lw_u64,
            rows: *mut ::std::os::raw::c_void,
            found: *mut lw_u8,
        ) -> lw_failure,
    >,
    pub write: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: lw_rows_table,
            index: *const ::std::os::raw::c_void,
            arg3: *const lw_rows_write,
        ) -> lw_failure,
    >,
    pub erase: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: lw_rows_table,
            index: *const ::std::os::raw::c_void,
            keys: *const ::std::os::raw::c_void,
            count: lw_u64,
        ) -> lw_failure,
    >,
    pub export_pairs: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: lw_rows_table,
            index: *const ::std::os::raw::c_void,
            len: lw_u64,
            keys: *mut ::std::os::raw::c_void,
            rows: *mut ::std::os::raw::c_void,
        ) -> lw_failure,
    >,
    pub set_room: ::std::option::Option<
        unsafe extern "C" fn(arg1: *const lw_queue, arg2: lw_rows_table, arg3: lw_rows_room) -> lw_failure,
    >,
    pub pack: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: lw_rows_table,
            index: *const ::std::os::raw::c_void,
            len: lw_u64,
        ) -> lw_failure,
    >,
    pub count_faults: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: lw_rows_table,
            index: *const ::std::os::raw::c_void,
            capacity: lw_u64,
            faults: *mut lw_u64,
        ) -> lw_failure,
    >,
}
unsafe extern "C" {
    pub fn lw_rows_cpu() -> *const lw_rows_functions;
}
unsafe extern "C" {
    pub fn lw_rows_cuda() -> *const lw_rows_functions;
}

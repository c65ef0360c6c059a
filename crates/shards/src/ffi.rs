// Generated from shards/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

pub const LW_MOST_SHARDS: _bindgen_ty_4 = 1024;
pub const LW_MOST_MOVED_COLUMNS: _bindgen_ty_4 = 2;
pub type _bindgen_ty_4 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_partition {
    pub count: lw_u64,
    pub keys: lw_u64,
    pub key_bytes: lw_u32,
    pub shards: lw_u32,
    pub last: lw_u64,
    pub counts: lw_u64,
    pub places: lw_u64,
    pub grouped: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_moved_column {
    pub first: lw_u64,
    pub first_rows: lw_u64,
    pub second: lw_u64,
    pub second_rows: lw_u64,
    pub to: lw_u64,
    pub row_bytes: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_move {
    pub count: lw_u64,
    pub indices: lw_u64,
    pub scatters: lw_u32,
    pub column_count: lw_u32,
    pub columns: [lw_moved_column; 2usize],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_merge {
    pub queries: lw_u64,
    pub runs_of_query: lw_u64,
    pub runs: lw_u64,
    pub starts: lw_u64,
    pub lengths: lw_u64,
    pub rows: lw_u64,
    pub distances: lw_u64,
    pub limit: lw_u64,
    pub offsets: lw_u64,
    pub merged: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct lw_shards_functions {
    pub partition: ::std::option::Option<
        unsafe extern "C" fn(arg1: *const lw_queue, arg2: *const lw_partition) -> lw_failure,
    >,
    pub count_repeats: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            keys: *const ::std::os::raw::c_void,
            key_bytes: lw_u32,
            count: lw_u64,
            samples: lw_u64,
            repeats: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub move_rows: ::std::option::Option<
        unsafe extern "C" fn(arg1: *const lw_queue, arg2: *const lw_move) -> lw_failure,
    >,
    pub merge: ::std::option::Option<
        unsafe extern "C" fn(arg1: *const lw_queue, arg2: *const lw_merge) -> lw_failure,
    >,
}
unsafe extern "C" {
    pub fn lw_shards_cpu() -> *const lw_shards_functions;
}
unsafe extern "C" {
    pub fn lw_shards_cuda() -> *const lw_shards_functions;
}

// Generated from bench/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

pub const LW_CALL_INSERT: _bindgen_ty_4 = 0;
pub const LW_CALL_INSERT_IF_ABSENT: _bindgen_ty_4 = 1;
pub const LW_CALL_ADD: _bindgen_ty_4 = 2;
pub const LW_CALL_ERASE: _bindgen_ty_4 = 3;
pub const LW_CALL_CEIL: _bindgen_ty_4 = 4;
pub const LW_CALL_FLOOR: _bindgen_ty_4 = 5;
pub const LW_CALL_GET: _bindgen_ty_4 = 6;
pub const LW_CALL_RANGE: _bindgen_ty_4 = 7;
pub const LW_CALL_SNAPSHOT: _bindgen_ty_4 = 8;
pub type _bindgen_ty_4 = ::std::os::raw::c_uint;
pub const LW_CALL_REFUSED: _bindgen_ty_5 = 1073741824;
pub type _bindgen_ty_5 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_call {
    pub kind: lw_u32,
    pub key: lw_u32,
    pub argument: lw_u32,
    pub rows: lw_u32,
    pub began: lw_u32,
    pub ended: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_row {
    pub key: lw_u32,
    pub value: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_script {
    pub calls_each: lw_u32,
    pub by_tiles: lw_u32,
    pub are_apart: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct lw_bench_functions {
    pub allocate_by_tile: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            slab: *const ::std::os::raw::c_void,
            handles: *mut lw_u32,
            count: lw_u64,
        ) -> lw_failure,
    >,
    pub sort: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            word_bytes: lw_u32,
            keys: *const ::std::os::raw::c_void,
            values: *const ::std::os::raw::c_void,
            count: lw_u64,
            sorted_keys: *mut ::std::os::raw::c_void,
            sorted_values: *mut ::std::os::raw::c_void,
        ) -> lw_failure,
    >,
    pub search: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            word_bytes: lw_u32,
            keys: *const ::std::os::raw::c_void,
            values: *const ::std::os::raw::c_void,
            count: lw_u64,
            queries: *const ::std::os::raw::c_void,
            query_count: lw_u64,
            found: *mut ::std::os::raw::c_void,
        ) -> lw_failure,
    >,
    pub insert_and_snapshot: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            word_bytes: lw_u32,
            tree: *const ::std::os::raw::c_void,
            keys: *const ::std::os::raw::c_void,
            values: *const ::std::os::raw::c_void,
            ends: *const ::std::os::raw::c_void,
            count: lw_u64,
            counts: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub insert_each: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            word_bytes: lw_u32,
            map: *const ::std::os::raw::c_void,
            keys: *const ::std::os::raw::c_void,
            values: *const ::std::os::raw::c_void,
            count: lw_u64,
            by_tile: lw_u32,
        ) -> lw_failure,
    >,
    pub insert_by_threads: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            word_bytes: lw_u32,
            tree: *const ::std::os::raw::c_void,
            keys: *const ::std::os::raw::c_void,
            values: *const ::std::os::raw::c_void,
            count: lw_u64,
        ) -> lw_failure,
    >,
}
unsafe extern "C" {
    pub fn lw_bench_cpu() -> *const lw_bench_functions;
}
unsafe extern "C" {
    pub fn lw_bench_cuda() -> *const lw_bench_functions;
}

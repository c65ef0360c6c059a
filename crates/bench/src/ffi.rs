// Generated from bench/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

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
            keys: *mut *const ::std::os::raw::c_void,
            values: *mut *const ::std::os::raw::c_void,
            count: lw_u64,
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

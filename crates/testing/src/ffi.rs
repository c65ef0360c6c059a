// Generated from testing/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_verdict {
    pub wrong: lw_u64,
    pub done: lw_u64,
}
pub type lw_test_kernel = ::std::option::Option<
    unsafe extern "C" fn(
        arg1: *const lw_queue,
        first: *const ::std::os::raw::c_void,
        second: *const ::std::os::raw::c_void,
        tiles: lw_u64,
        arg2: *mut lw_verdict,
    ) -> lw_failure,
>;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct lw_test_functions {
    pub churn: lw_test_kernel,
    pub replace_shared: lw_test_kernel,
    pub raise_pairs: lw_test_kernel,
    pub erase_what_was: lw_test_kernel,
    pub read_what_was: lw_test_kernel,
    pub insert_and_keep: lw_test_kernel,
    pub insert_floats: lw_test_kernel,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct lw_hash_test_functions {
    pub share_keys: lw_test_kernel,
    pub churn: lw_test_kernel,
    pub fill: lw_test_kernel,
    pub count_present: lw_test_kernel,
    pub use_set: lw_test_kernel,
    pub use_index: lw_test_kernel,
    pub count_up: lw_test_kernel,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct lw_list_test_functions {
    pub write_beside_cursors: lw_test_kernel,
    pub walk_with_cursors: lw_test_kernel,
    pub insert_numbers: lw_test_kernel,
}
unsafe extern "C" {
    pub fn lw_testing_cpu() -> *const lw_test_functions;
}
unsafe extern "C" {
    pub fn lw_testing_cuda() -> *const lw_test_functions;
}
unsafe extern "C" {
    pub fn lw_hash_testing_cpu() -> *const lw_hash_test_functions;
}
unsafe extern "C" {
    pub fn lw_hash_testing_cuda() -> *const lw_hash_test_functions;
}
unsafe extern "C" {
    pub fn lw_list_testing_cpu() -> *const lw_list_test_functions;
}
unsafe extern "C" {
    pub fn lw_list_testing_cuda() -> *const lw_list_test_functions;
}
unsafe extern "C" {
    pub fn lw_shortest_first_list_cpu(
        key_bytes: lw_u32,
        value_bytes: lw_u32,
    ) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_shortest_first_list_cuda(
        key_bytes: lw_u32,
        value_bytes: lw_u32,
    ) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_sampled_position_cpu(length: lw_u64, k: lw_u64, draw: lw_u64) -> lw_u64;
}
unsafe extern "C" {
    pub fn lw_sampled_position_cuda(length: lw_u64, k: lw_u64, draw: lw_u64) -> lw_u64;
}
unsafe extern "C" {
    pub fn lw_clumping_map_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_clumping_map_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_uuid_index_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_uuid_index_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_bump_tree_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_bump_tree_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}

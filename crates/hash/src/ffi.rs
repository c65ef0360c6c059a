// Generated from hash/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

pub const LW_HASH_MIXER: _bindgen_ty_4 = 0;
pub const LW_HASH_XXHASH32: _bindgen_ty_4 = 1;
pub const LW_HASH_XXHASH64: _bindgen_ty_4 = 2;
pub const LW_HASH_MURMUR3: _bindgen_ty_4 = 3;
pub type _bindgen_ty_4 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct lw_hash_functions {
    pub of_key:
        ::std::option::Option<unsafe extern "C" fn(seed: lw_u64, key: lw_u64, key_bytes: lw_u32) -> lw_u64>,
    pub of_bytes: ::std::option::Option<
        unsafe extern "C" fn(seed: lw_u64, bytes: *const lw_u8, size: lw_u64) -> lw_u64,
    >,
    pub of_keys: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            seed: lw_u64,
            keys: *const ::std::os::raw::c_void,
            key_bytes: lw_u32,
            count: lw_u64,
            hashes: *mut ::std::os::raw::c_void,
        ) -> lw_failure,
    >,
    pub of_strings: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            seed: lw_u64,
            strings: *const ::std::os::raw::c_void,
            hashes: *mut ::std::os::raw::c_void,
        ) -> lw_failure,
    >,
}
unsafe extern "C" {
    pub fn lw_hash_cpu(function: lw_u32) -> *const lw_hash_functions;
}
unsafe extern "C" {
    pub fn lw_hash_cuda(function: lw_u32) -> *const lw_hash_functions;
}

// Generated from slab/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

pub const LW_POOL_SHARDS: _bindgen_ty_4 = 128;
pub const LW_POOL_GROUP_BLOCKS: _bindgen_ty_4 = 64;
pub type _bindgen_ty_4 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_pool_shard {
    pub tally: lw_u64,
    pub padding: [lw_u64; 15usize],
}
#[repr(C)]
#[derive(Debug, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_pool_header {
    pub capacity: lw_u32,
    pub padding: [lw_u32; 31usize],
    pub shards: [lw_pool_shard; 128usize],
}
impl Default for lw_pool_header {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_pool_group {
    pub free_bits: lw_u64,
    pub links: [lw_u32; 64usize],
}
impl Default for lw_pool_group {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_pool {
    pub blocks: lw_u64,
    pub header: lw_u64,
    pub block_bytes: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct lw_pool_functions {
    pub extend: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_pool,
            from: lw_u32,
            to: lw_u32,
        ) -> lw_failure,
    >,
    pub allocate: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_pool,
            handles: *mut lw_u32,
            count: lw_u64,
            complete: *mut lw_u32,
        ) -> lw_failure,
    >,
    pub free: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_pool,
            handles: *const lw_u32,
            count: lw_u64,
        ) -> lw_failure,
    >,
}
unsafe extern "C" {
    pub fn lw_slab_cpu() -> *const lw_pool_functions;
}
unsafe extern "C" {
    pub fn lw_slab_cuda() -> *const lw_pool_functions;
}
unsafe extern "C" {
    pub fn lw_bump_cpu() -> *const lw_pool_functions;
}
unsafe extern "C" {
    pub fn lw_bump_cuda() -> *const lw_pool_functions;
}

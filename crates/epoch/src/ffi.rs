// Generated from epoch/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;
use lanework_slab::ffi::lw_pool;

pub const LW_EPOCH_PIN_STRIPES: _bindgen_ty_5 = 16;
pub const LW_EPOCH_BUCKETS: _bindgen_ty_5 = 4;
pub type _bindgen_ty_5 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_epoch_pins {
    pub counts: [lw_u32; 2usize],
    pub padding: [lw_u32; 30usize],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_epoch_header {
    pub epoch: lw_u64,
    pub padding: [lw_u64; 15usize],
    pub pins: [lw_epoch_pins; 16usize],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_epoch_limbo {
    pub heads: [lw_u32; 4usize],
    pub retired: lw_u64,
    pub freed: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_epoch {
    pub header: lw_u64,
    pub limbos: lw_u32,
    pub advance_period: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct lw_epoch_functions {
    pub retire: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_epoch,
            slab: *const lw_pool,
            handles: *const lw_u32,
            count: lw_u64,
        ) -> lw_failure,
    >,
    pub collect: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_epoch,
            slab: *const lw_pool,
        ) -> lw_failure,
    >,
}
unsafe extern "C" {
    pub fn lw_epoch_cpu() -> *const lw_epoch_functions;
}
unsafe extern "C" {
    pub fn lw_epoch_cuda() -> *const lw_epoch_functions;
}

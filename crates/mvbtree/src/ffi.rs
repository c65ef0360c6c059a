// Generated from mvbtree/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_host_clock {
    pub ticks: lw_u64,
    pub held_below: lw_u64,
    pub oldest: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_history_state {
    pub ticks: lw_u64,
    pub host: lw_host_clock,
    pub ticks_padding: [lw_u64; 12usize],
    pub open: lw_u64,
    pub kept_below: lw_u64,
    pub open_padding: [lw_u64; 14usize],
    pub recorded: lw_u32,
    pub recorded_at_merge: lw_u32,
    pub merges: lw_u64,
    pub merged_at: lw_u64,
    pub has_jumps: lw_u64,
    pub recorded_padding: [lw_u64; 12usize],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_old_version {
    pub born: lw_u64,
    pub until: lw_u64,
    pub handle: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_history {
    pub state: lw_u64,
    pub host: lw_host_clock,
    pub log: lw_u64,
    pub kept: lw_u64,
    pub log_capacity: lw_u32,
    pub kept_capacity: lw_u32,
    pub has_readers: lw_u64,
}
pub const LW_MOMENT_HELD: _bindgen_ty_11 = 0;
pub const LW_MOMENT_PINNED: _bindgen_ty_11 = 1;
pub const LW_MOMENT_BESIDE_WRITERS: _bindgen_ty_11 = 2;
pub type _bindgen_ty_11 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_moment {
    pub version: lw_u64,
    pub orphan_lows: lw_u64,
    pub orphan_handles: lw_u64,
    pub most_orphans: lw_u32,
    pub kind: lw_u32,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_changed_rows {
    pub keys: *mut ::std::os::raw::c_void,
    pub old_values: *mut ::std::os::raw::c_void,
    pub new_values: *mut ::std::os::raw::c_void,
    pub count: lw_u64,
}
impl Default for lw_changed_rows {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_difference {
    pub added: lw_changed_rows,
    pub changed: lw_changed_rows,
    pub removed: lw_changed_rows,
}
impl Default for lw_difference {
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
pub struct lw_history_functions {
    pub prune: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            arg2: *const lw_status,
            held: *const lw_u64,
            held_count: lw_u64,
            most_versions: lw_u64,
        ) -> lw_failure,
    >,
    pub undo: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            arg2: *const lw_status,
            version: lw_u64,
            most_versions: lw_u64,
        ) -> lw_failure,
    >,
    pub list_orphans: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            arg2: *const lw_moment,
        ) -> lw_failure,
    >,
    pub diff: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            most_versions: lw_u64,
            older: lw_u64,
            newer: *const lw_moment,
            arg2: *const lw_key_order,
            arg3: *mut lw_difference,
        ) -> lw_failure,
    >,
}
unsafe extern "C" {
    pub fn lw_mvbtree_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_mvbtree_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_mvbtree_wide_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_mvbtree_wide_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_mvbtree_strings_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_mvbtree_strings_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}

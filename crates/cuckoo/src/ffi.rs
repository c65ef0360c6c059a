// Generated from cuckoo/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

pub const LW_CUCKOO_BUCKET_BYTES: _bindgen_ty_4 = 64;
pub const LW_CUCKOO_REGION_BUCKETS: _bindgen_ty_4 = 512;
pub const LW_CUCKOO_HINTS: _bindgen_ty_4 = 7;
pub const LW_CUCKOO_COUNT_STRIPES: _bindgen_ty_4 = 64;
pub const LW_CUCKOO_HOME_STRIPES: _bindgen_ty_4 = 4096;
pub const LW_CUCKOO_REACH_STRIPES: _bindgen_ty_4 = 64;
pub const LW_CUCKOO_PLACING_ROUNDS: _bindgen_ty_4 = 3;
pub const LW_CUCKOO_TIDY_SHARE: _bindgen_ty_4 = 4;
pub type _bindgen_ty_4 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_cuckoo_homes {
    pub pins: lw_u64,
    pub moves: lw_u32,
    pub padding: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_cuckoo_stripe {
    pub added: lw_u64,
    pub removed: lw_u64,
    pub padding: [lw_u64; 2usize],
}
#[repr(C)]
#[derive(Debug, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_cuckoo_state {
    pub stripes: [lw_cuckoo_stripe; 64usize],
    pub reach: [lw_u32; 64usize],
    pub spills: lw_u64,
    pub removed_at_tidy: lw_u64,
    pub unplaced: lw_u64,
    pub refusals: [lw_u64; 3usize],
    pub listed: [lw_u64; 11usize],
    pub new_keys: lw_u64,
    pub is_refused: lw_u32,
    pub goes_on: lw_u32,
}
impl Default for lw_cuckoo_state {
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
pub struct lw_cuckoo {
    pub buckets: lw_u64,
    pub flags: lw_u64,
    pub state: lw_u64,
    pub homes: lw_u64,
    pub refusals: lw_u64,
    pub bucket_count: lw_u32,
    pub eviction_bound: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_cuckoo_root {
    pub refused_replays: lw_u64,
    pub capacity: lw_u64,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_cuckoo_batch {
    pub keys: *const ::std::os::raw::c_void,
    pub values: *const ::std::os::raw::c_void,
    pub count: lw_u64,
    pub stored_keys: *const ::std::os::raw::c_void,
    pub asked_keys: *const ::std::os::raw::c_void,
    pub first_asked: lw_u64,
    pub fingerprint_seed: lw_u64,
}
impl Default for lw_cuckoo_batch {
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
pub struct lw_cuckoo_target {
    pub table: *const ::std::os::raw::c_void,
    pub root: *mut lw_cuckoo_root,
    pub status: lw_status,
}
impl Default for lw_cuckoo_target {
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
pub struct lw_cuckoo_write {
    pub rule: lw_rule,
    pub applied: *mut lw_u32,
    pub is_partial: *mut lw_u32,
    pub is_new: *mut lw_u8,
    pub held: *mut ::std::os::raw::c_void,
    pub resumes: lw_u32,
    pub is_empty: lw_u32,
}
impl Default for lw_cuckoo_write {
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
pub struct lw_cuckoo_survey {
    pub pairs: lw_u64,
    pub displaced: lw_u64,
    pub spilled: lw_u64,
    pub hints: lw_u64,
    pub unreachable: lw_u64,
    pub repeated: lw_u64,
    pub unclean: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct lw_cuckoo_functions {
    pub table_bytes: lw_u32,
    pub bucket_slots: lw_u32,
    pub column_bytes: lw_u64,
    pub get: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_cuckoo_target,
            arg3: *const lw_cuckoo_batch,
            values: *mut ::std::os::raw::c_void,
            found: *mut lw_u8,
        ) -> lw_failure,
    >,
    pub write: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_cuckoo_target,
            arg3: *const lw_cuckoo_batch,
            arg4: *const lw_cuckoo_write,
        ) -> lw_failure,
    >,
    pub erase: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_cuckoo_target,
            arg3: *const lw_cuckoo_batch,
        ) -> lw_failure,
    >,
    pub estimate_absent: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            table: *const ::std::os::raw::c_void,
            arg2: *const lw_cuckoo_batch,
            keys: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub rehash: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            from: *const ::std::os::raw::c_void,
            to: *const ::std::os::raw::c_void,
            may_spill: lw_u32,
        ) -> lw_failure,
    >,
    pub publish: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            table: *const ::std::os::raw::c_void,
            capacity: lw_u64,
            arg2: *mut lw_cuckoo_root,
            arg3: lw_status,
        ) -> lw_failure,
    >,
    pub export_pairs: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            table: *const ::std::os::raw::c_void,
            len: lw_u64,
            keys: *mut ::std::os::raw::c_void,
            values: *mut ::std::os::raw::c_void,
        ) -> lw_failure,
    >,
    pub survey: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            table: *const ::std::os::raw::c_void,
            arg2: *mut lw_cuckoo_survey,
        ) -> lw_failure,
    >,
}
unsafe extern "C" {
    pub fn lw_cuckoo_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_cuckoo_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_cuckoo_index_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_cuckoo_index_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}

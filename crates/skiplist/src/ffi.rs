// Generated from skiplist/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

pub const LW_SKIPLIST_LEVELS: _bindgen_ty_4 = 16;
pub const LW_SKIPLIST_NODE_BYTES: _bindgen_ty_4 = 16;
pub const LW_SKIPLIST_MOST_KEY_BYTES: _bindgen_ty_4 = 65536;
pub const LW_SKIPLIST_MOST_PAYLOAD_BYTES: _bindgen_ty_4 = 1073741824;
pub type _bindgen_ty_4 = ::std::os::raw::c_uint;
pub const LW_SEEK_EQUAL: _bindgen_ty_5 = 0;
pub const LW_SEEK_CEIL: _bindgen_ty_5 = 1;
pub const LW_SEEK_FLOOR: _bindgen_ty_5 = 2;
pub type _bindgen_ty_5 = ::std::os::raw::c_uint;
pub const LW_VERSIONS_ALL: _bindgen_ty_6 = 0;
pub const LW_VERSIONS_NEWEST: _bindgen_ty_6 = 1;
pub const LW_VERSIONS_NEWEST_PUT: _bindgen_ty_6 = 2;
pub type _bindgen_ty_6 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_skiplist_refusal {
    pub invalid_entry: lw_u64,
    pub words: lw_u64,
    pub nodes: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_skiplist_header {
    pub len: lw_u64,
    pub nodes: lw_u64,
    pub discarded: lw_u64,
    pub used: lw_u64,
    pub capacity: lw_u64,
    pub refusal: lw_skiplist_refusal,
    pub full_replays: lw_u64,
    pub invalid_replays: lw_u64,
    pub top: lw_u32,
    pub heads: [lw_u32; 16usize],
    pub padding: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_skiplist {
    pub header: lw_u64,
    pub arena: lw_u64,
    pub seed: lw_u64,
    pub refusals: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_skiplist_keys {
    pub strings: lw_byte_strings,
    pub bytes: lw_u64,
    pub order: lw_key_order,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_skiplist_batch {
    pub keys: lw_skiplist_keys,
    pub values: *const ::std::os::raw::c_void,
    pub value_bytes: lw_u64,
    pub payloads: lw_byte_strings,
    pub is_delete: *const lw_u8,
    pub first_sequence: lw_u64,
    pub most_nodes: lw_u64,
    pub is_awaited: lw_u64,
    pub piece_keys: lw_u64,
    pub status: lw_status,
}
impl Default for lw_skiplist_batch {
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
pub struct lw_skiplist_rows {
    pub keys: *mut ::std::os::raw::c_void,
    pub values: *mut ::std::os::raw::c_void,
    pub order: lw_key_order,
    pub key_bytes: lw_u32,
    pub value_bytes: lw_u32,
}
impl Default for lw_skiplist_rows {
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
pub struct lw_skiplist_seek_batch {
    pub keys: lw_skiplist_keys,
    pub sequence: lw_u64,
    pub how: lw_u64,
    pub rows: lw_skiplist_rows,
    pub found: *mut lw_u8,
}
impl Default for lw_skiplist_seek_batch {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const LW_SCAN_ALL: _bindgen_ty_7 = 0;
pub const LW_SCAN_RANGES: _bindgen_ty_7 = 1;
pub const LW_SCAN_PREFIXES: _bindgen_ty_7 = 2;
pub type _bindgen_ty_7 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_skiplist_scan_batch {
    pub from: lw_skiplist_keys,
    pub to: lw_skiplist_keys,
    pub sequence: lw_u64,
    pub likely_nodes: lw_u64,
    pub limit: lw_u64,
    pub is_descending: lw_u64,
    pub kind: lw_u32,
    pub versions: lw_u32,
    pub offsets: *mut lw_u64,
    pub counts: *mut lw_u64,
    pub spans: *const ::std::os::raw::c_void,
    pub span_starts: *const lw_u64,
    pub range_starts: *const lw_u64,
}
impl Default for lw_skiplist_scan_batch {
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
pub struct lw_skiplist_functions {
    pub list_bytes: lw_u64,
    pub create: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            list: *const ::std::os::raw::c_void,
            heads: *const lw_u32,
        ) -> lw_failure,
    >,
    pub insert: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            list: *const ::std::os::raw::c_void,
            arg2: *const lw_skiplist_batch,
        ) -> lw_failure,
    >,
    pub extend: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *mut lw_skiplist_header,
            capacity: lw_u64,
        ) -> lw_failure,
    >,
    pub release: ::std::option::Option<
        unsafe extern "C" fn(arg1: *const lw_queue, list: *const ::std::os::raw::c_void) -> lw_failure,
    >,
    pub seek: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            list: *const ::std::os::raw::c_void,
            arg2: *const lw_skiplist_seek_batch,
        ) -> lw_failure,
    >,
    pub count_rows: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            list: *const ::std::os::raw::c_void,
            arg2: *mut lw_skiplist_scan_batch,
        ) -> lw_failure,
    >,
    pub write_rows: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            list: *const ::std::os::raw::c_void,
            arg2: *const lw_skiplist_scan_batch,
            arg3: *const lw_skiplist_rows,
            room: lw_u64,
        ) -> lw_failure,
    >,
    pub validate: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            list: *const ::std::os::raw::c_void,
            fault: *mut *const ::std::os::raw::c_char,
        ) -> lw_failure,
    >,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_skiplist_gather_batch {
    pub arena: lw_u64,
    pub records: *const lw_u32,
    pub count: lw_u64,
    pub takes_payloads: lw_u64,
    pub offsets: *mut lw_u64,
    pub bytes: *mut ::std::os::raw::c_void,
    pub total: lw_u64,
}
impl Default for lw_skiplist_gather_batch {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
unsafe extern "C" {
    pub fn lw_skiplist_gather_strings_cpu(
        arg1: *const lw_queue,
        arg2: *mut lw_skiplist_gather_batch,
    ) -> lw_failure;
}
unsafe extern "C" {
    pub fn lw_skiplist_gather_strings_cuda(
        arg1: *const lw_queue,
        arg2: *mut lw_skiplist_gather_batch,
    ) -> lw_failure;
}
unsafe extern "C" {
    pub fn lw_ascending_list_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_ascending_list_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_descending_list_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_descending_list_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_memtable_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_memtable_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}

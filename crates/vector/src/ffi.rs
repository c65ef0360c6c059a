// Generated from vector/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

pub const LW_ELEMENT_BIT: _bindgen_ty_4 = 0;
pub const LW_ELEMENT_F32: _bindgen_ty_4 = 1;
pub const LW_ELEMENT_F16: _bindgen_ty_4 = 2;
pub const LW_ELEMENT_BF16: _bindgen_ty_4 = 3;
pub const LW_ELEMENT_I8: _bindgen_ty_4 = 4;
pub const LW_ELEMENT_U8: _bindgen_ty_4 = 5;
pub type _bindgen_ty_4 = ::std::os::raw::c_uint;
pub const LW_METRIC_HAMMING: _bindgen_ty_5 = 0;
pub const LW_METRIC_TANIMOTO: _bindgen_ty_5 = 1;
pub const LW_METRIC_COSINE: _bindgen_ty_5 = 2;
pub const LW_METRIC_L2: _bindgen_ty_5 = 3;
pub const LW_METRIC_DOT: _bindgen_ty_5 = 4;
pub const LW_METRIC_DICE: _bindgen_ty_5 = 5;
pub type _bindgen_ty_5 = ::std::os::raw::c_uint;
pub const LW_ID_NUMBER: _bindgen_ty_6 = 0;
pub const LW_ID_UUID: _bindgen_ty_6 = 1;
pub const LW_ID_UPPER_UUID: _bindgen_ty_6 = 2;
pub const LW_ID_TEXT: _bindgen_ty_6 = 3;
pub const LW_ID_PENDING: _bindgen_ty_6 = 4;
pub type _bindgen_ty_6 = ::std::os::raw::c_uint;
pub const LW_VECTOR_GROUP_ROWS: _bindgen_ty_7 = 16;
pub const LW_ID_TEXT_OFFSET_BITS: _bindgen_ty_7 = 48;
pub type _bindgen_ty_7 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_vector_matrix {
    pub address: lw_u64,
    pub stride: lw_u64,
    pub row_bytes: lw_u32,
    pub element: lw_u32,
    pub width: lw_u32,
    pub is_interleaved: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_vector_measure {
    pub query_weight: f64,
    pub row_weight: f64,
    pub metric: lw_u64,
}
pub const LW_FAULT_NONE: _bindgen_ty_8 = 0;
pub const LW_FAULT_VALUE: _bindgen_ty_8 = 1;
pub const LW_FAULT_ROUNDS_TO_ZERO: _bindgen_ty_8 = 2;
pub const LW_FAULT_SPARE_BIT: _bindgen_ty_8 = 3;
pub type _bindgen_ty_8 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_vector_fault {
    pub row: lw_u64,
    pub kind: lw_u32,
    pub dimension: lw_u32,
    pub value: f64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_vector_ids {
    pub kinds: lw_u64,
    pub low: lw_u64,
    pub high: lw_u64,
    pub text: lw_u64,
    pub count: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_vector_id {
    pub kind: lw_u64,
    pub low: lw_u64,
    pub high: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_vector_row_set {
    pub words: lw_u64,
    pub count: lw_u32,
    pub flip: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_vector_run {
    pub first_row: lw_u64,
    pub count: lw_u64,
    pub first_number: lw_u64,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_vector_search_batch {
    pub stored: lw_vector_matrix,
    pub first_row: lw_u64,
    pub end_row: lw_u64,
    pub allowed: lw_vector_row_set,
    pub allowed_count: lw_u64,
    pub queries: lw_vector_matrix,
    pub picks: *const lw_u32,
    pub query_count: lw_u64,
    pub k: lw_u64,
    pub radius: f64,
    pub measure: lw_vector_measure,
    pub scratch_budget: lw_u64,
    pub most_matches: lw_u64,
    pub is_for_pairs: lw_u64,
}
impl Default for lw_vector_search_batch {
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
pub struct lw_vector_listed_rows {
    pub rows: *const lw_u32,
    pub starts: *const lw_u64,
    pub offsets: *const lw_u64,
    pub total: lw_u64,
    pub longest: lw_u64,
}
impl Default for lw_vector_listed_rows {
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
pub struct lw_vector_list {
    pub offsets: lw_u64,
    pub rows: lw_u64,
    pub distances: lw_u64,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_vector_answers {
    pub offsets: *mut lw_u64,
    pub rows: *mut lw_u32,
    pub distances: *mut f64,
    pub count: lw_u64,
}
impl Default for lw_vector_answers {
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
pub struct lw_vector_functions {
    pub search: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_vector_search_batch,
            arg3: *mut lw_vector_answers,
        ) -> lw_failure,
    >,
    pub search_listed: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_vector_search_batch,
            arg3: *const lw_vector_listed_rows,
            arg4: *mut lw_vector_answers,
        ) -> lw_failure,
    >,
    pub merge_lists: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_vector_list,
            count: lw_u64,
            arg3: *mut lw_vector_answers,
        ) -> lw_failure,
    >,
    pub nearest_into: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_vector_search_batch,
            distances: *mut f64,
            rows: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub encode: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_vector_matrix,
            count: lw_u64,
            element: lw_u32,
            encoded: *mut lw_u8,
            arg3: *mut lw_vector_fault,
        ) -> lw_failure,
    >,
    pub copy_rows: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            from: *const lw_vector_matrix,
            picks: *const lw_u32,
            count: lw_u64,
            to: *const lw_vector_matrix,
            first: lw_u64,
        ) -> lw_failure,
    >,
    pub gather_numbers: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_vector_ids,
            rows: *const lw_u32,
            count: lw_u64,
            most: lw_u64,
            numbers: *mut lw_u64,
            are_numbers: *mut lw_u32,
        ) -> lw_failure,
    >,
    pub repeat_picks: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            picks: *const lw_u32,
            offsets: *const lw_u64,
            query_count: lw_u64,
            count: lw_u64,
            repeated: *mut lw_u32,
        ) -> lw_failure,
    >,
    pub gather_ids: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_vector_ids,
            rows: *const lw_u32,
            count: lw_u64,
            gathered: *mut lw_vector_id,
        ) -> lw_failure,
    >,
    pub gather_text: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_vector_ids,
            pieces: *const lw_u64,
            count: lw_u64,
            text: *mut lw_u8,
        ) -> lw_failure,
    >,
    pub number_rows: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_vector_ids,
            runs: *const lw_vector_run,
            run_count: lw_u64,
            first: lw_u64,
            count: lw_u64,
        ) -> lw_failure,
    >,
    pub set_bits: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            rows: *const lw_u32,
            count: lw_u64,
            bitmap: *mut lw_u32,
        ) -> lw_failure,
    >,
    pub keep_live: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            rows: *const lw_u32,
            validity: *const lw_u8,
            count: lw_u64,
            live: *const lw_vector_row_set,
            first_own: lw_u64,
            kept: *mut *mut ::std::os::raw::c_void,
            found: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub numbers_in_use: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_vector_ids,
            live: *const lw_vector_row_set,
            least: lw_u64,
            end: lw_u64,
            numbers: *mut *mut ::std::os::raw::c_void,
            found: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub rows_in_bitset: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_vector_ids,
            live: *const lw_vector_row_set,
            bitset: *const lw_u8,
            bytes: lw_u64,
            bitmap: *mut *mut ::std::os::raw::c_void,
            found: *mut lw_u64,
        ) -> lw_failure,
    >,
}
unsafe extern "C" {
    pub fn lw_vector_cpu() -> *const lw_vector_functions;
}
unsafe extern "C" {
    pub fn lw_vector_cuda() -> *const lw_vector_functions;
}
unsafe extern "C" {
    pub fn lw_vector_id_index_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_vector_id_index_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}

// Generated from relational/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

pub const LW_MOST_KEY_COLUMNS: _bindgen_ty_4 = 16;
pub const LW_KEY_ROW_BITS: _bindgen_ty_4 = 40;
pub type _bindgen_ty_4 = ::std::os::raw::c_uint;
pub type lw_i64 = ::std::os::raw::c_longlong;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_key_column {
    pub cells: lw_byte_strings,
    pub validity: lw_validity,
    pub number_bytes: lw_u32,
    pub is_float: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_key_columns {
    pub count: lw_u64,
    pub column_count: lw_u64,
    pub chosen: lw_validity,
    pub columns: [lw_key_column; 16usize],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_key_table {
    pub address: lw_u64,
    pub slots: lw_u64,
    pub seed: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_dictionary {
    pub table: lw_key_table,
    pub keys: lw_key_columns,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_factorize_batch {
    pub seed: lw_u64,
    pub chosen_count: lw_u64,
    pub expected_keys: lw_u64,
    pub first_code: lw_u64,
    pub codes: *mut lw_i64,
    pub keeps_table: lw_u64,
    pub distinct: lw_u64,
    pub first_rows: *mut lw_i64,
    pub table: lw_key_table,
}
impl Default for lw_factorize_batch {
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
pub struct lw_groups {
    pub starts: lw_u64,
    pub rows: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_matches {
    pub count: lw_u64,
    pub starts: lw_u64,
    pub offsets: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct lw_relational_functions {
    pub slot_bytes: ::std::option::Option<unsafe extern "C" fn(arg1: *const lw_key_columns) -> lw_u64>,
    pub factorize: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_key_columns,
            arg3: *mut lw_factorize_batch,
        ) -> lw_failure,
    >,
    pub isin: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            keys: *const lw_key_columns,
            among: *const lw_key_columns,
            seed: lw_u64,
            expected_keys: lw_u64,
            found: *mut lw_u8,
        ) -> lw_failure,
    >,
    pub add: ::std::option::Option<
        unsafe extern "C" fn(arg1: *const lw_queue, arg2: *const lw_dictionary, first: lw_u64) -> lw_failure,
    >,
    pub find: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_dictionary,
            arg3: *const lw_key_columns,
            codes: *mut lw_i64,
            absent: *mut lw_u8,
            absent_count: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub group: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            codes: *const lw_i64,
            count: lw_u64,
            distinct: lw_u64,
            first_rows: *const lw_i64,
            arg2: lw_groups,
        ) -> lw_failure,
    >,
    pub match_: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_dictionary,
            arg3: lw_groups,
            arg4: *const lw_key_columns,
            keeps_unmatched: lw_u32,
            arg5: lw_matches,
            pairs: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub write_pairs: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: lw_groups,
            arg3: lw_matches,
            first: lw_u64,
            count: lw_u64,
            probing_rows: *mut lw_i64,
            built_rows: *mut lw_i64,
        ) -> lw_failure,
    >,
    pub check_rows: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_key_column,
            rows: *const lw_i64,
            count: lw_u64,
            validity: *mut lw_u8,
            bad_position: *mut lw_u64,
            has_nulls: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub measure_strings: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_key_column,
            rows: *const lw_i64,
            count: lw_u64,
            offsets: *mut lw_u64,
            end: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub take: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_key_column,
            rows: *const lw_i64,
            to: lw_byte_strings,
        ) -> lw_failure,
    >,
    pub reduce: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            codes: *const lw_i64,
            values: *const ::std::os::raw::c_void,
            count: lw_u64,
            value_bytes: lw_u32,
            arg2: lw_rule,
            results: *mut ::std::os::raw::c_void,
            distinct: lw_u64,
        ) -> lw_failure,
    >,
}
unsafe extern "C" {
    pub fn lw_relational_cpu() -> *const lw_relational_functions;
}
unsafe extern "C" {
    pub fn lw_relational_cuda() -> *const lw_relational_functions;
}

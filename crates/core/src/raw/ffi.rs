// Generated from core/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]

pub type lw_u8 = ::std::os::raw::c_uchar;
pub type lw_u32 = ::std::os::raw::c_uint;
pub type lw_u64 = ::std::os::raw::c_ulonglong;
pub type lw_failure = *const ::std::os::raw::c_char;
pub const LW_FOR_SCRATCH: _bindgen_ty_1 = 0;
pub const LW_FOR_OPTIONAL_SCRATCH: _bindgen_ty_1 = 1;
pub const LW_FOR_RESULT: _bindgen_ty_1 = 2;
pub type _bindgen_ty_1 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_queue {
    pub stream: *mut ::std::os::raw::c_void,
    pub allocate: ::std::option::Option<
        unsafe extern "C" fn(
            owner: *mut ::std::os::raw::c_void,
            bytes: lw_u64,
            purpose: lw_u32,
        ) -> *mut ::std::os::raw::c_void,
    >,
    pub read: ::std::option::Option<
        unsafe extern "C" fn(
            owner: *mut ::std::os::raw::c_void,
            to: *mut ::std::os::raw::c_void,
            from: *const ::std::os::raw::c_void,
            bytes: lw_u64,
        ) -> lw_u32,
    >,
    pub owner: *mut ::std::os::raw::c_void,
}
impl Default for lw_queue {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const LW_STATUS_WORDS: _bindgen_ty_2 = 16;
pub const LW_STATUS_VALUE_BITS: _bindgen_ty_2 = 40;
pub type _bindgen_ty_2 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_status {
    pub words: lw_u64,
    pub tag: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_key_order {
    pub flip_always: lw_u64,
    pub flip_if_negative: lw_u64,
}
pub const LW_RULE_REPLACE: _bindgen_ty_3 = 0;
pub const LW_RULE_KEEP: _bindgen_ty_3 = 1;
pub const LW_RULE_ADD: _bindgen_ty_3 = 2;
pub const LW_RULE_ADD_FLOATS: _bindgen_ty_3 = 3;
pub const LW_RULE_MIN: _bindgen_ty_3 = 4;
pub const LW_RULE_MAX: _bindgen_ty_3 = 5;
pub type _bindgen_ty_3 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_rule {
    pub kind: lw_u64,
    pub order: lw_key_order,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_validity {
    pub bits: lw_u64,
    pub first: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_byte_strings {
    pub bytes: lw_u64,
    pub offsets: lw_u64,
    pub width: lw_u64,
    pub count: lw_u64,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_function {
    pub call: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arguments: *const *const ::std::os::raw::c_void,
        ) -> lw_failure,
    >,
    pub argument_bytes: *const lw_u64,
    pub argument_count: lw_u64,
}
impl Default for lw_function {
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
pub struct lw_offset_findings {
    pub bad_from_end: lw_u64,
    pub longest: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct lw_core_functions {
    pub check_offsets: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: lw_byte_strings,
            bytes: lw_u64,
            arg3: *mut lw_offset_findings,
        ) -> lw_failure,
    >,
    pub find_null: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: lw_validity,
            count: lw_u64,
            row: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub blank_nulls: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: lw_validity,
            count: lw_u64,
            column: *mut lw_u8,
            element_bytes: lw_u64,
        ) -> lw_failure,
    >,
    pub expand_bits: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            bits: *const lw_u8,
            count: lw_u64,
            bools: *mut lw_u8,
        ) -> lw_failure,
    >,
    pub pack_bools: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            bools: *const lw_u8,
            count: lw_u64,
            bits: *mut lw_u8,
        ) -> lw_failure,
    >,
}
unsafe extern "C" {
    pub fn lw_core_cpu() -> *const lw_core_functions;
}
unsafe extern "C" {
    pub fn lw_core_cuda() -> *const lw_core_functions;
}
unsafe extern "C" {
    pub fn lw_toolkit_version() -> lw_u32;
}
unsafe extern "C" {
    pub fn lw_lacks_code_for_this_gpu() -> lw_u32;
}
unsafe extern "C" {
    pub fn lw_capture_id(stream: *mut ::std::os::raw::c_void) -> lw_u64;
}
unsafe extern "C" {
    pub fn lw_hold_for_graph(
        stream: *mut ::std::os::raw::c_void,
        held: *mut ::std::os::raw::c_void,
        release: ::std::option::Option<unsafe extern "C" fn(arg1: *mut ::std::os::raw::c_void)>,
    ) -> lw_u32;
}

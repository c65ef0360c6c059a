// Generated from btree/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

pub const LW_TREE_LEVELS: _bindgen_ty_3 = 12;
pub const LW_TREE_LEN_STRIPES: _bindgen_ty_3 = 16;
pub type _bindgen_ty_3 = ::std::os::raw::c_uint;
pub const LW_OP_GET: _bindgen_ty_4 = 0;
pub const LW_OP_INSERT: _bindgen_ty_4 = 1;
pub const LW_OP_ERASE: _bindgen_ty_4 = 2;
pub const LW_OP_CEIL: _bindgen_ty_4 = 3;
pub const LW_OP_FLOOR: _bindgen_ty_4 = 4;
pub const LW_OP_COUNT: _bindgen_ty_4 = 5;
pub const LW_OP_RANGE: _bindgen_ty_4 = 6;
pub const LW_OP_SNAPSHOT: _bindgen_ty_4 = 7;
pub const LW_OP_KINDS: _bindgen_ty_4 = 8;
pub type _bindgen_ty_4 = ::std::os::raw::c_uint;
pub const LW_PROGRESS_PENDING: _bindgen_ty_5 = 0;
pub const LW_PROGRESS_ABSENT: _bindgen_ty_5 = 1;
pub const LW_PROGRESS_PRESENT: _bindgen_ty_5 = 2;
pub type _bindgen_ty_5 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree_shape {
    pub leaves: lw_u32,
    pub inner_nodes: lw_u32,
    pub packed_leaves: lw_u32,
    pub emptied: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree_stripe {
    pub count: lw_u64,
    pub padding: [lw_u64; 15usize],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree_state {
    pub height: lw_u32,
    pub height_padding: [lw_u32; 31usize],
    pub shape: lw_tree_shape,
    pub refusals: lw_u64,
    pub shape_padding: [lw_u64; 13usize],
    pub len: [lw_tree_stripe; 16usize],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree {
    pub state: lw_u64,
    pub inner_nodes: lw_u64,
    pub refusals: lw_u64,
    pub leaf_budget: lw_u64,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_tree_batch {
    pub kinds: *const lw_u8,
    pub keys: *const ::std::os::raw::c_void,
    pub values: *const ::std::os::raw::c_void,
    pub ends: *const ::std::os::raw::c_void,
    pub count: lw_u64,
    pub order: lw_key_order,
}
impl Default for lw_tree_batch {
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
pub struct lw_tree_answers {
    pub validity: *mut lw_u8,
    pub keys: *mut ::std::os::raw::c_void,
    pub values: *mut ::std::os::raw::c_void,
    pub counts: *mut lw_u64,
    pub offsets: *mut lw_u64,
    pub row_keys: *mut ::std::os::raw::c_void,
    pub row_values: *mut ::std::os::raw::c_void,
    pub rows: lw_u64,
}
impl Default for lw_tree_answers {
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
pub struct lw_tree_mix {
    pub kind_counts: [lw_u64; 9usize],
    pub rounds: lw_u64,
    pub refused: lw_u64,
    pub overflowed: lw_u64,
    pub progress: *mut lw_u8,
    pub staged_at: *mut lw_u64,
    pub answers: lw_tree_answers,
}
impl Default for lw_tree_mix {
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
pub struct lw_tree_editor {
    pub tree: *const ::std::os::raw::c_void,
    pub provide: ::std::option::Option<
        unsafe extern "C" fn(
            owner: *mut ::std::os::raw::c_void,
            leaves: lw_u64,
            versions: lw_u64,
            blocks: lw_u64,
        ) -> *const lw_u32,
    >,
    pub owner: *mut ::std::os::raw::c_void,
}
impl Default for lw_tree_editor {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const LW_REPACK_THIN: _bindgen_ty_6 = 0;
pub const LW_REPACK_ALL: _bindgen_ty_6 = 1;
pub const LW_REPACK_WITHOUT_RANGE: _bindgen_ty_6 = 2;
pub type _bindgen_ty_6 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree_repack {
    pub mode: lw_u64,
    pub from: lw_u64,
    pub to: lw_u64,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_tree_functions {
    pub tree_bytes: lw_u32,
    pub leaf_bytes: lw_u32,
    pub leaf_capacity: lw_u32,
    pub plant: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            first_leaf: *const lw_u32,
        ) -> lw_failure,
    >,
    pub uproot: ::std::option::Option<
        unsafe extern "C" fn(arg1: *const lw_queue, tree: *const ::std::os::raw::c_void) -> lw_failure,
    >,
    pub write_few: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_batch,
        ) -> lw_failure,
    >,
    pub write_bulk: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_tree_editor,
            arg3: *const lw_tree_batch,
        ) -> lw_failure,
    >,
    pub repack: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_tree_editor,
            arg3: *const lw_tree_repack,
        ) -> lw_failure,
    >,
    pub collect: ::std::option::Option<
        unsafe extern "C" fn(arg1: *const lw_queue, tree: *const ::std::os::raw::c_void) -> lw_failure,
    >,
    pub get: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            moment: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_batch,
            arg3: *mut lw_tree_answers,
        ) -> lw_failure,
    >,
    pub nearest: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            moment: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_batch,
            kind: lw_u32,
            arg3: *mut lw_tree_answers,
        ) -> lw_failure,
    >,
    pub count: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            moment: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_batch,
            arg3: *mut lw_tree_answers,
        ) -> lw_failure,
    >,
    pub range: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            moment: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_batch,
            limit: lw_u64,
            arg3: *mut lw_tree_answers,
        ) -> lw_failure,
    >,
    pub copy_leaves: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            handles: *const lw_u32,
            count: lw_u64,
            out: *mut ::std::os::raw::c_void,
        ) -> lw_failure,
    >,
    pub start_mix: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_tree_batch,
            arg3: *mut lw_tree_mix,
        ) -> lw_failure,
    >,
    pub mix_round: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_batch,
            arg3: *mut lw_tree_mix,
        ) -> lw_failure,
    >,
    pub finish_mix: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_tree_batch,
            arg3: *mut lw_tree_mix,
        ) -> lw_failure,
    >,
    pub history: *const ::std::os::raw::c_void,
}
impl Default for lw_tree_functions {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
unsafe extern "C" {
    pub fn lw_btree_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_btree_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}

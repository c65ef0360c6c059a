// Generated from btree/abi.h by `cargo xtask bindings`. Don't edit.
#![allow(clippy::undocumented_unsafe_blocks)]
use lanework_core::raw::ffi::*;

pub const LW_TREE_LEVELS: _bindgen_ty_4 = 12;
pub const LW_TREE_LEN_STRIPES: _bindgen_ty_4 = 16;
pub const LW_LEAST_FANOUT: _bindgen_ty_4 = 6;
pub type _bindgen_ty_4 = ::std::os::raw::c_uint;
pub const LW_LONGEST_STRING_KEY: _bindgen_ty_5 = 32768;
pub const LW_MOST_KEY_FIELDS: _bindgen_ty_5 = 4;
pub type _bindgen_ty_5 = ::std::os::raw::c_uint;
pub const LW_OP_GET: _bindgen_ty_6 = 0;
pub const LW_OP_INSERT: _bindgen_ty_6 = 1;
pub const LW_OP_ERASE: _bindgen_ty_6 = 2;
pub const LW_OP_CEIL: _bindgen_ty_6 = 3;
pub const LW_OP_FLOOR: _bindgen_ty_6 = 4;
pub const LW_OP_COUNT: _bindgen_ty_6 = 5;
pub const LW_OP_RANGE: _bindgen_ty_6 = 6;
pub const LW_OP_SNAPSHOT: _bindgen_ty_6 = 7;
pub const LW_OP_KINDS: _bindgen_ty_6 = 8;
pub type _bindgen_ty_6 = ::std::os::raw::c_uint;
pub const LW_PROGRESS_PENDING: _bindgen_ty_7 = 0;
pub const LW_PROGRESS_ABSENT: _bindgen_ty_7 = 1;
pub const LW_PROGRESS_PRESENT: _bindgen_ty_7 = 2;
pub type _bindgen_ty_7 = ::std::os::raw::c_uint;
pub const LW_COUNT_LEAVES: _bindgen_ty_8 = 0;
pub const LW_COUNT_INDEX_SLACK: _bindgen_ty_8 = 1;
pub const LW_COUNT_INSERTS: _bindgen_ty_8 = 2;
pub const LW_COUNT_VERSIONS: _bindgen_ty_8 = 3;
pub const LW_COUNT_MERGES: _bindgen_ty_8 = 4;
pub const LW_COUNT_MERGED_AT: _bindgen_ty_8 = 5;
pub const LW_COUNT_NEEDED_LEAVES: _bindgen_ty_8 = 6;
pub const LW_COUNT_NEEDED_COPIES: _bindgen_ty_8 = 7;
pub const LW_COUNT_ASCENDED: _bindgen_ty_8 = 8;
pub const LW_TREE_COUNTS: _bindgen_ty_8 = 9;
pub type _bindgen_ty_8 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree_shape {
    pub leaves: lw_u32,
    pub inner_nodes: lw_u32,
    pub emptied: lw_u32,
    pub ascended: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree_budget {
    pub leaves: lw_u32,
    pub blocks: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree_stripe {
    pub count: lw_u64,
    pub padding: [lw_u64; 15usize],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree_steps {
    pub splits: [lw_u64; 13usize],
    pub large_splits: [lw_u64; 13usize],
    pub kinds: [lw_u64; 9usize],
    pub needed_leaves: lw_u32,
    pub needed_copies: lw_u32,
    pub is_unsorted: lw_u32,
    pub has_crowded_leaf: lw_u32,
    pub crowded_keys: lw_u32,
    pub stock_taken: lw_u32,
    pub spare_copies_taken: lw_u32,
    pub has_merged: lw_u32,
    pub has_long_undo: lw_u32,
    pub cramped_leaves: lw_u32,
    pub to_merge: [lw_u32; 13usize],
    pub freed: [lw_u32; 13usize],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_stored_key {
    pub words: [lw_u64; 2usize],
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree_cut {
    pub left: [lw_u32; 13usize],
    pub right: [lw_u32; 13usize],
    pub right_low: lw_stored_key,
    pub lowest_united: lw_u32,
    pub joins: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree_state {
    pub height: lw_u32,
    pub index_slack: lw_u32,
    pub budget: lw_tree_budget,
    pub height_padding: [lw_u32; 28usize],
    pub shape: lw_tree_shape,
    pub refusals: lw_u64,
    pub refused_replays: lw_u64,
    pub invalid_batches: lw_u64,
    pub shape_padding: [lw_u64; 11usize],
    pub len: [lw_tree_stripe; 16usize],
    pub steps: lw_tree_steps,
    pub cut: lw_tree_cut,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_inner_note {
    pub level: lw_u32,
    pub claim: lw_u32,
    pub free_offset: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree {
    pub state: lw_u64,
    pub inner_nodes: lw_u64,
    pub inner_notes: lw_u64,
    pub refusals: lw_u64,
    pub most_leaves: lw_u64,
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
pub struct lw_sorted_batch {
    pub keys: *mut ::std::os::raw::c_void,
    pub tags: *mut lw_u32,
    pub values: *mut lw_u64,
    pub count: *mut lw_u32,
}
impl Default for lw_sorted_batch {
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
    pub bools: *mut lw_u8,
    pub keys: *mut ::std::os::raw::c_void,
    pub values: *mut ::std::os::raw::c_void,
    pub counts: *mut lw_u64,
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
pub struct lw_tree_rows {
    pub offsets: *mut lw_u64,
    pub keys: *mut ::std::os::raw::c_void,
    pub values: *mut ::std::os::raw::c_void,
    pub room: lw_u64,
    pub is_sized_by_call: lw_u32,
}
impl Default for lw_tree_rows {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub const LW_EDIT_ASSURED: _bindgen_ty_9 = 0;
pub const LW_EDIT_CHECKED: _bindgen_ty_9 = 1;
pub const LW_EDIT_COUNT_ONLY: _bindgen_ty_9 = 2;
pub type _bindgen_ty_9 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree_edit {
    pub status: lw_status,
    pub stock: lw_u64,
    pub mode: lw_u32,
    pub spare_copies: lw_u32,
    pub keeps_leaves: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree_page {
    pub limit: lw_u64,
    pub is_descending: lw_u64,
}
pub const LW_FOLD_SUM: _bindgen_ty_10 = 0;
pub const LW_FOLD_MIN: _bindgen_ty_10 = 1;
pub const LW_FOLD_MAX: _bindgen_ty_10 = 2;
pub type _bindgen_ty_10 = ::std::os::raw::c_uint;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_tree_fold {
    pub kind: lw_u64,
    pub order: lw_key_order,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct lw_absent_write {
    pub held: *mut ::std::os::raw::c_void,
    pub is_new: *mut lw_u8,
    pub leaves: *mut lw_u32,
    pub new_bits: *mut lw_u8,
}
impl Default for lw_absent_write {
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
    pub answers: lw_tree_answers,
    pub kinds: *mut lw_u8,
    pub progress: *mut lw_u8,
    pub staged_at: *mut lw_u64,
    pub writes: lw_u64,
    pub ranges: lw_u64,
    pub allowed_kinds: lw_u64,
    pub rounds: lw_u64,
    pub refused: lw_u64,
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
pub struct lw_tree_functions {
    pub tree_bytes: lw_u32,
    pub leaf_bytes: lw_u32,
    pub leaf_capacity: lw_u32,
    pub sort: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_tree_batch,
            arg3: *const lw_sorted_batch,
        ) -> lw_failure,
    >,
    pub write: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_edit,
            arg3: *const lw_tree_batch,
            arg4: *const lw_sorted_batch,
        ) -> lw_failure,
    >,
    pub erase_range: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_edit,
            from: *const lw_stored_key,
            to: *const lw_stored_key,
        ) -> lw_failure,
    >,
    pub keep_present: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_batch,
            arg3: *const lw_absent_write,
        ) -> lw_failure,
    >,
    pub settle_absent: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_batch,
            arg3: *const lw_absent_write,
        ) -> lw_failure,
    >,
    pub move_strings: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            round: lw_u64,
            arena: *mut lw_u64,
            words: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub merge_all: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_edit,
            only_if_thin: lw_u32,
        ) -> lw_failure,
    >,
    pub rebuild: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_edit,
            arg3: *const lw_tree_batch,
            leaves: lw_u32,
            fresh: lw_u32,
        ) -> lw_failure,
    >,
    pub uproot: ::std::option::Option<
        unsafe extern "C" fn(arg1: *const lw_queue, tree: *const ::std::os::raw::c_void) -> lw_failure,
    >,
    pub collect: ::std::option::Option<
        unsafe extern "C" fn(arg1: *const lw_queue, tree: *const ::std::os::raw::c_void) -> lw_failure,
    >,
    pub report: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            arg2: *const lw_status,
        ) -> lw_failure,
    >,
    pub get: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            moment: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_batch,
            arg3: *const lw_tree_answers,
        ) -> lw_failure,
    >,
    pub nearest: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            moment: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_batch,
            kind: lw_u32,
            arg3: *const lw_tree_answers,
        ) -> lw_failure,
    >,
    pub count: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            moment: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_batch,
            counts: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub range: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            moment: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_batch,
            arg3: *const lw_tree_page,
            arg4: *mut lw_tree_rows,
        ) -> lw_failure,
    >,
    pub reduce: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            moment: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_batch,
            arg3: *const lw_tree_fold,
            arg4: *const lw_tree_answers,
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
    pub count_kinds: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_tree_batch,
            counts: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub mix_round: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            tree: *const ::std::os::raw::c_void,
            arg2: *const lw_tree_edit,
            arg3: *const lw_tree_batch,
            arg4: *mut lw_tree_mix,
        ) -> lw_failure,
    >,
    pub gather_rows: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_tree_batch,
            arg3: *const lw_tree_mix,
            arg4: *mut lw_tree_rows,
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
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_key_field {
    pub address: lw_u64,
    pub stride: lw_u32,
    pub bytes: lw_u32,
    pub order: lw_key_order,
    pub is_big_endian: lw_u64,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone, bytemuck :: Pod, bytemuck :: Zeroable)]
pub struct lw_key_fields {
    pub at: [lw_key_field; 4usize],
    pub count: lw_u32,
    pub stored_bytes: lw_u32,
}
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct lw_key_functions {
    pub pack: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_key_fields,
            count: lw_u64,
            stored: *mut ::std::os::raw::c_void,
        ) -> lw_failure,
    >,
    pub unpack: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            stored: *const ::std::os::raw::c_void,
            validity: *const lw_u8,
            count: lw_u64,
            arg2: *const lw_key_fields,
        ) -> lw_failure,
    >,
    pub pack_strings: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            arg2: *const lw_byte_strings,
            as_prefixes: lw_u32,
            records: *mut lw_u64,
            stored: *mut ::std::os::raw::c_void,
        ) -> lw_failure,
    >,
    pub measure_strings: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            stored: *const ::std::os::raw::c_void,
            kinds: *const lw_u8,
            count: lw_u64,
            in_bytes: lw_u32,
            offsets: *mut lw_u64,
            total: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub keep_strings: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            stored: *mut ::std::os::raw::c_void,
            count: lw_u64,
            offsets: *const lw_u64,
            arena: *mut lw_u64,
        ) -> lw_failure,
    >,
    pub unpack_strings: ::std::option::Option<
        unsafe extern "C" fn(
            arg1: *const lw_queue,
            stored: *const ::std::os::raw::c_void,
            count: lw_u64,
            offsets: *const lw_u64,
            bytes: *mut lw_u8,
        ) -> lw_failure,
    >,
}
unsafe extern "C" {
    pub fn lw_btree_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_btree_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_btree_wide_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_btree_wide_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_btree_strings_cpu(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_btree_strings_cuda(key_bytes: lw_u32, value_bytes: lw_u32) -> *const ::std::os::raw::c_void;
}
unsafe extern "C" {
    pub fn lw_keys_cpu() -> *const lw_key_functions;
}
unsafe extern "C" {
    pub fn lw_keys_cuda() -> *const lw_key_functions;
}

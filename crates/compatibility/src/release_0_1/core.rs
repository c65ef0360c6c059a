use lanework_core::*;
use lanework_core::{kernel::Argument as _, kernel::Output as _, kernel::Headers as _, kernel::Kernels as _, kernel::DeviceRef as _, kernel::Lend as _, kernel::ReadRef as _, kernel::WriteRef as _, kernel::Scope as _, kernel::Resident as _, Buffer as _, ByteStringBuffer as _, ByteStrings as _, ByteStringsRef as _, bytemuck as _, Entries as _, Mask as _, Pairs as _, Rows as _, Values as _, Device as _, Error as _, Result as _, Gate as _, Pass as _, Phase as _, Key as _, Value as _, Word as _, View as _, HEADERS as _};
#[cfg(feature = "cuda")]
use lanework_core::{kernel::compile as _, cudarc as _};

fn output_traits<'a, T>(it: kernel::Output<'a, T>) -> impl Send where T: Send { it }
fn output_traits_2<'a, T>(it: kernel::Output<'a, T>) -> impl Sync where T: Sync { it }
fn output_traits_3<T: lanework_core::bytemuck::Pod>(it: kernel::Output<'_, T>) -> impl kernel::Argument { it }
fn output_traits_4<'a, T: std::fmt::Debug>(it: kernel::Output<'a, T>) -> impl std::fmt::Debug { it }
#[cfg(feature = "cuda")]
fn output_traits_5<'a, T>(it: kernel::Output<'a, T>) -> impl From<&'a mut Buffer<T>> + From<&'a mut lanework_core::cudarc::driver::CudaSlice<T>> { it }

fn headers_files(it: kernel::Headers) { let _: &dyn Iterator<Item = (&'static str, &'static str)> = &kernel::Headers::files(it); }
fn headers_traits(it: kernel::Headers) -> impl Send + Sync + Clone + Copy + std::fmt::Debug { it }

fn kernels_traits<T>(it: kernel::Kernels<T>) -> impl Send + Sync { it }
fn kernels_traits_2<T: std::fmt::Debug>(it: kernel::Kernels<T>) -> impl std::fmt::Debug { it }

#[cfg(feature = "cuda")]
fn call_compile(device: &Device, source: &str, headers: &[kernel::Headers]) { let _: Result<std::sync::Arc<lanework_core::cudarc::driver::CudaModule>> = kernel::compile(device, source, headers); }

fn device_ref_traits<S: kernel::Lend, const WRITES: bool>(it: kernel::DeviceRef<S, WRITES>) -> impl Send where S::Raw: Send { it }
fn device_ref_traits_2<S: kernel::Lend, const WRITES: bool>(it: kernel::DeviceRef<S, WRITES>) -> impl Sync where S::Raw: Sync { it }
#[cfg(feature = "cuda")]
fn device_ref_traits_3<S: kernel::Lend, const WRITES: bool>(it: kernel::DeviceRef<S, WRITES>) -> impl Clone + Copy + lanework_core::bytemuck::Zeroable + lanework_core::bytemuck::Pod + lanework_core::cudarc::driver::DeviceRepr + std::fmt::Debug { it }

fn scope_device<S: kernel::Lend, const WRITES: bool>(it: &kernel::Scope<kernel::DeviceRef<S, WRITES>>) { let _: &Device = <kernel::Scope<kernel::DeviceRef<S, WRITES>>>::device(it); }
fn scope_device_ref<S: kernel::Lend, const WRITES: bool>(it: &kernel::Scope<kernel::DeviceRef<S, WRITES>>) { let _: kernel::DeviceRef<S, WRITES> = <kernel::Scope<kernel::DeviceRef<S, WRITES>>>::device_ref(it); }
fn scope_traits<T>(it: kernel::Scope<T>) -> impl std::fmt::Debug { it }

fn resident_as_ptr<'a, T>(it: &kernel::Resident<'a, T>) { let _: *const T = <kernel::Resident<'a, T>>::as_ptr(it); }
fn resident_len<'a, T>(it: &kernel::Resident<'a, T>) { let _: usize = <kernel::Resident<'a, T>>::len(it); }
fn resident_is_empty<'a, T>(it: &kernel::Resident<'a, T>) { let _: bool = <kernel::Resident<'a, T>>::is_empty(it); }

fn buffer_uninitialized<T: lanework_core::bytemuck::Pod>(device: &Device, len: usize) { let _: Result<Buffer<T>> = unsafe { <Buffer<T>>::uninitialized(device, len) }; }
fn buffer_zeroed<T: lanework_core::bytemuck::Pod>(device: &Device, len: usize) { let _: Result<Buffer<T>> = <Buffer<T>>::zeroed(device, len); }
fn buffer_from_slice<T: lanework_core::bytemuck::Pod>(device: &Device, elements: &[T]) { let _: Result<Buffer<T>> = <Buffer<T>>::from_slice(device, elements); }
fn buffer_resized<T: lanework_core::bytemuck::Pod>(it: &Buffer<T>, device: &Device, len: usize) { let _: Result<Buffer<T>> = <Buffer<T>>::resized(it, device, len); }
fn buffer_to_vec<T: lanework_core::bytemuck::Pod>(it: &Buffer<T>) { let _: Result<Vec<T>> = <Buffer<T>>::to_vec(it); }
fn buffer_view<T: lanework_core::bytemuck::Pod>(it: &Buffer<T>) { let _: View<'_, T> = <Buffer<T>>::view(it); }
fn buffer_slice<T: lanework_core::bytemuck::Pod>(it: &Buffer<T>, range: impl std::ops::RangeBounds<usize>) { let _: View<'_, T> = <Buffer<T>>::slice(it, range); }
fn buffer_as_mut_ptr<T: lanework_core::bytemuck::Pod>(it: &mut Buffer<T>) { let _: Result<*mut T> = <Buffer<T>>::as_mut_ptr(it); }
fn buffer_len<T>(it: &Buffer<T>) { let _: usize = <Buffer<T>>::len(it); }
fn buffer_is_empty<T>(it: &Buffer<T>) { let _: bool = <Buffer<T>>::is_empty(it); }
fn buffer_device<T>(it: &Buffer<T>) { let _: &Device = <Buffer<T>>::device(it); }
fn buffer_as_ptr<T>(it: &Buffer<T>) { let _: *const T = <Buffer<T>>::as_ptr(it); }
fn buffer_traits<T>(it: Buffer<T>) -> impl Send where T: Send { it }
fn buffer_traits_2<T>(it: Buffer<T>) -> impl Sync where T: Sync { it }
fn buffer_traits_3<T>(it: Buffer<T>) -> impl std::fmt::Debug { it }
fn buffer_traits_4<'a, T>(it: kernel::Output<'a, T>) -> impl From<&'a mut Buffer<T>> { it }
fn buffer_traits_5<'a, T: lanework_core::bytemuck::Pod>(it: View<'a, T>) -> impl From<&'a Buffer<T>> { it }

fn byte_string_buffer_from_strings(device: &Device, strings: impl IntoIterator<Item = impl AsRef<[u8]>>) { let _: Result<ByteStringBuffer> = ByteStringBuffer::from_strings(device, strings); }
fn byte_string_buffer_offsets(it: &ByteStringBuffer) { let _: &Buffer<u64> = ByteStringBuffer::offsets(it); }
fn byte_string_buffer_bytes(it: &ByteStringBuffer) { let _: &Buffer<u8> = ByteStringBuffer::bytes(it); }
fn byte_string_buffer_to_vec(it: &ByteStringBuffer) { let _: Result<Vec<Vec<u8>>> = ByteStringBuffer::to_vec(it); }
fn byte_string_buffer_view(it: &ByteStringBuffer) { let _: ByteStrings<'_> = ByteStringBuffer::view(it); }
fn byte_string_buffer_traits(it: ByteStringBuffer) -> impl Send + Sync + std::fmt::Debug { it }

fn byte_strings_new<'a>(device: &Device, offsets: impl Into<View<'a, u64>>, bytes: impl Into<View<'a, u8>>) { let _: Result<ByteStrings<'a>> = <ByteStrings<'a>>::new(device, offsets, bytes); }
fn byte_strings_fixed<'a>(width: usize, bytes: impl Into<View<'a, u8>>) { let _: Result<ByteStrings<'a>> = <ByteStrings<'a>>::fixed(width, bytes); }
fn byte_strings_len<'a>(it: &ByteStrings<'a>) { let _: usize = <ByteStrings<'a>>::len(it); }
fn byte_strings_is_empty<'a>(it: &ByteStrings<'a>) { let _: bool = <ByteStrings<'a>>::is_empty(it); }
fn byte_strings_lend<'a, T>(it: &ByteStrings<'a>, device: &Device, launch: impl FnOnce(ByteStringsRef) -> Result<T>) { let _: Result<T> = <ByteStrings<'a>>::lend(it, device, launch); }
fn byte_strings_traits<'a>(it: ByteStrings<'a>) -> impl Send + Sync + std::fmt::Debug + Clone + Copy { it }

fn byte_strings_ref_traits(it: ByteStringsRef) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + lanework_core::bytemuck::Pod + lanework_core::bytemuck::Zeroable { it }
#[cfg(feature = "cuda")]
fn byte_strings_ref_traits_2(it: ByteStringsRef) -> impl lanework_core::cudarc::driver::DeviceRepr where ByteStringsRef: lanework_core::bytemuck::Pod { it }

fn entries_len<K: Value, V: Value>(it: &Entries<K, V>) { let _: usize = <Entries<K, V>>::len(it); }
fn entries_is_empty<K: Value, V: Value>(it: &Entries<K, V>) { let _: bool = <Entries<K, V>>::is_empty(it); }
fn entries_keys<K: Value, V: Value>(it: &Entries<K, V>) { let _: &Buffer<K> = <Entries<K, V>>::keys(it); }
fn entries_values<K: Value, V: Value>(it: &Entries<K, V>) { let _: &Values<V> = <Entries<K, V>>::values(it); }
fn entries_to_vec<K: Value, V: Value>(it: &Entries<K, V>) { let _: Result<Vec<Option<(K, V)>>> = <Entries<K, V>>::to_vec(it); }
fn entries_traits<K, V>(it: Entries<K, V>) -> impl Send where K: Send, V: Send { it }
fn entries_traits_2<K, V>(it: Entries<K, V>) -> impl Sync where K: Sync, V: Sync { it }
fn entries_traits_3<K: std::fmt::Debug, V: std::fmt::Debug>(it: Entries<K, V>) -> impl std::fmt::Debug { it }

fn mask_len(it: &Mask) { let _: usize = Mask::len(it); }
fn mask_is_empty(it: &Mask) { let _: bool = Mask::is_empty(it); }
fn mask_bits(it: &Mask) { let _: &Buffer<u8> = Mask::bits(it); }
fn mask_to_vec(it: &Mask) { let _: Result<Vec<bool>> = Mask::to_vec(it); }
fn mask_traits(it: Mask) -> impl Send + Sync + std::fmt::Debug { it }

fn pairs_len<K: Value, V: Value>(it: &Pairs<K, V>) { let _: usize = <Pairs<K, V>>::len(it); }
fn pairs_is_empty<K: Value, V: Value>(it: &Pairs<K, V>) { let _: bool = <Pairs<K, V>>::is_empty(it); }
fn pairs_keys<K: Value, V: Value>(it: &Pairs<K, V>) { let _: &Buffer<K> = <Pairs<K, V>>::keys(it); }
fn pairs_values<K: Value, V: Value>(it: &Pairs<K, V>) { let _: &Buffer<V> = <Pairs<K, V>>::values(it); }
fn pairs_to_vec<K: Value, V: Value>(it: &Pairs<K, V>) { let _: Result<Vec<(K, V)>> = <Pairs<K, V>>::to_vec(it); }
fn pairs_traits<K, V>(it: Pairs<K, V>) -> impl Send where K: Send, V: Send { it }
fn pairs_traits_2<K, V>(it: Pairs<K, V>) -> impl Sync where K: Sync, V: Sync { it }
fn pairs_traits_3<K: std::fmt::Debug, V: std::fmt::Debug>(it: Pairs<K, V>) -> impl std::fmt::Debug { it }

fn rows_len<K: Value, V: Value>(it: &Rows<K, V>) { let _: usize = <Rows<K, V>>::len(it); }
fn rows_is_empty<K: Value, V: Value>(it: &Rows<K, V>) { let _: bool = <Rows<K, V>>::is_empty(it); }
fn rows_offsets<K: Value, V: Value>(it: &Rows<K, V>) { let _: &Buffer<u64> = <Rows<K, V>>::offsets(it); }
fn rows_pairs<K: Value, V: Value>(it: &Rows<K, V>) { let _: &Pairs<K, V> = <Rows<K, V>>::pairs(it); }
fn rows_into_pairs<K: Value, V: Value>(it: Rows<K, V>) { let _: Pairs<K, V> = <Rows<K, V>>::into_pairs(it); }
fn rows_to_vec<K: Value, V: Value>(it: &Rows<K, V>) { let _: Result<Vec<Vec<(K, V)>>> = <Rows<K, V>>::to_vec(it); }
fn rows_traits<K, V>(it: Rows<K, V>) -> impl Send where K: Send, V: Send { it }
fn rows_traits_2<K, V>(it: Rows<K, V>) -> impl Sync where K: Sync, V: Sync { it }
fn rows_traits_3<K: std::fmt::Debug, V: std::fmt::Debug>(it: Rows<K, V>) -> impl std::fmt::Debug { it }

fn values_len<V: Value>(it: &Values<V>) { let _: usize = <Values<V>>::len(it); }
fn values_is_empty<V: Value>(it: &Values<V>) { let _: bool = <Values<V>>::is_empty(it); }
fn values_values<V: Value>(it: &Values<V>) { let _: &Buffer<V> = <Values<V>>::values(it); }
fn values_validity<V: Value>(it: &Values<V>) { let _: &Buffer<u8> = <Values<V>>::validity(it); }
fn values_into_mask<V: Value>(it: Values<V>) { let _: Mask = <Values<V>>::into_mask(it); }
fn values_to_vec<V: Value>(it: &Values<V>) { let _: Result<Vec<Option<V>>> = <Values<V>>::to_vec(it); }
fn values_traits<V>(it: Values<V>) -> impl Send where V: Send { it }
fn values_traits_2<V>(it: Values<V>) -> impl Sync where V: Sync { it }
fn values_traits_3<V: std::fmt::Debug>(it: Values<V>) -> impl std::fmt::Debug { it }

fn device_cpu() { let _: Device = Device::cpu(); }
fn device_cuda(ordinal: usize) { let _: Result<Device> = Device::cuda(ordinal); }
fn device_best() { let _: Result<Device> = Device::best(); }
fn device_why_not_gpu(it: &Device) { let _: Option<&Error> = Device::why_not_gpu(it); }
fn device_is_gpu(it: &Device) { let _: bool = Device::is_gpu(it); }
fn device_name(it: &Device) { let _: &str = Device::name(it); }
fn device_total_memory(it: &Device) { let _: u64 = Device::total_memory(it); }
fn device_new_stream(it: &Device) { let _: Result<Device> = Device::new_stream(it); }
fn device_synchronize(it: &Device) { let _: Result<()> = Device::synchronize(it); }
#[cfg(feature = "cuda")]
fn device_cuda_stream(it: &Device) { let _: Option<&std::sync::Arc<lanework_core::cudarc::driver::CudaStream>> = Device::cuda_stream(it); }
#[cfg(feature = "cuda")]
fn device_traits(it: Device) -> impl Send + Sync + Clone + TryFrom<std::sync::Arc<lanework_core::cudarc::driver::CudaStream>> + std::str::FromStr + std::fmt::Display + std::fmt::Debug { it }

fn error_parts(it: &Error) {
    match it {
        Error::NoDevice(_0) => { let _: &String = _0; }
        Error::InvalidInput(_0) => { let _: &String = _0; }
        Error::OutOfMemory { bytes } => { let _: &u64 = bytes; }
        Error::MemoryLimit { bytes } => { let _: &u64 = bytes; }
        Error::PartlyApplied { skipped, cause } => { let _: &Vec<u64> = skipped; let _: &Box<Error> = cause; }
        Error::Full { calls } => { let _: &u64 = calls; }
        Error::WouldDeadlock => {}
        Error::Compile(_0) => { let _: &String = _0; }
        Error::Corrupt(_0) => { let _: &String = _0; }
        Error::Device(_0) => { let _: &String = _0; }
        _ => {}
    }
}
fn error_is_lack_of_room(it: &Error) { let _: bool = Error::is_lack_of_room(it); }
#[cfg(feature = "cuda")]
fn error_traits(it: Error) -> impl Send + Sync + From<lanework_core::cudarc::driver::DriverError> + std::fmt::Debug + Clone + PartialEq + Eq + std::error::Error + std::fmt::Display { it }

fn gate_new() { let _: Gate = Gate::new(); }
fn gate_enter(it: &Gate, device: &Device, phase: Phase) { let _: Result<Pass<'_>> = Gate::enter(it, device, phase); }
fn gate_traits(it: Gate) -> impl Send + Sync + Default + std::fmt::Debug { it }

fn pass_traits<'a>(it: Pass<'a>) -> impl std::fmt::Debug { it }

fn phase_parts(it: &Phase) {
    match it {
        Phase::Read => {}
        Phase::Exclusive => {}
        Phase::Concurrent => {}
        _ => {}
    }
}
fn phase_traits(it: Phase) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq + Eq { it }

fn key_least_constant<It: Key>() { let _: It = <It as Key>::LEAST; }
fn key_greatest_constant<It: Key>() { let _: It = <It as Key>::GREATEST; }

fn word_max_constant<It: Word>() { let _: It = <It as Word>::MAX; }

fn view_from_raw_parts<'a, T: lanework_core::bytemuck::Pod>(elements: *const T, len: usize) { let _: View<'a, T> = unsafe { <View<'a, T>>::from_raw_parts(elements, len) }; }
fn view_len<'a, T: lanework_core::bytemuck::Pod>(it: &View<'a, T>) { let _: usize = <View<'a, T>>::len(it); }
fn view_is_empty<'a, T: lanework_core::bytemuck::Pod>(it: &View<'a, T>) { let _: bool = <View<'a, T>>::is_empty(it); }
fn view_slice<'a, T: lanework_core::bytemuck::Pod>(it: View<'a, T>, range: impl std::ops::RangeBounds<usize>) { let _: View<'a, T> = <View<'a, T>>::slice(it, range); }
fn view_to_vec<'a, T: lanework_core::bytemuck::Pod>(it: View<'a, T>, device: &Device) { let _: Result<Vec<T>> = <View<'a, T>>::to_vec(it, device); }
fn view_on_host<'a, T: lanework_core::bytemuck::Pod>(it: View<'a, T>, device: &Device) { let _: Result<std::borrow::Cow<'a, [T]>> = <View<'a, T>>::on_host(it, device); }
fn view_to_buffer<'a, T: lanework_core::bytemuck::Pod>(it: View<'a, T>, device: &Device) { let _: Result<Buffer<T>> = <View<'a, T>>::to_buffer(it, device); }
fn view_resident_on<'a: 'b, 'b, T: lanework_core::bytemuck::Pod>(it: View<'a, T>, device: &'b Device) { let _: Result<kernel::Resident<'b, T>> = <View<'a, T>>::resident_on(it, device); }
fn view_traits<'a, T>(it: View<'a, T>) -> impl Send + Sync where T: Sync { it }
#[cfg(feature = "cuda")]
fn view_traits_2<'a, T: lanework_core::bytemuck::Pod + Sync>(it: View<'a, T>) -> impl From<&'a lanework_core::cudarc::driver::CudaSlice<T>> + From<&'a lanework_core::cudarc::driver::CudaView<'a, T>> + From<&'a lanework_core::cudarc::driver::CudaViewMut<'a, T>> { it }
fn view_traits_3<T: lanework_core::bytemuck::Pod>(it: View<'_, T>) -> impl kernel::Argument { it }
fn view_traits_4<'a, T: Clone>(it: View<'a, T>) -> impl Clone { it }
fn view_traits_5<'a, T: Copy>(it: View<'a, T>) -> impl Copy { it }
fn view_traits_6<'a, T: lanework_core::bytemuck::Pod>(it: View<'a, T>) -> impl From<&'a [T]> + From<&'a Vec<T>> + From<&'a Buffer<T>> { it }
fn view_traits_7<'a, T: lanework_core::bytemuck::Pod, const N: usize>(it: View<'a, T>) -> impl From<&'a [T; N]> { it }
fn view_traits_8<T>(it: View<'_, T>) -> impl std::fmt::Debug { it }

const _: kernel::Headers = HEADERS;
fn output_traits_6<'a, T>(it: kernel::Output<'a, T>) -> impl From<&'a mut Buffer<T>> { it }
fn device_ref_traits_4<S: kernel::Lend, const WRITES: bool>(it: kernel::DeviceRef<S, WRITES>) -> impl Clone + Copy + lanework_core::bytemuck::Zeroable + lanework_core::bytemuck::Pod + std::fmt::Debug { it }
fn device_traits_2(it: Device) -> impl Send + Sync + Clone + std::str::FromStr + std::fmt::Display + std::fmt::Debug { it }
fn error_traits_2(it: Error) -> impl Send + Sync + std::fmt::Debug + Clone + PartialEq + Eq + std::error::Error + std::fmt::Display { it }

use lanework_vector::*;
use lanework_vector::{Batch as _, Receipt as _, Builder as _, Error as _, Result as _, Export as _, Repair as _, Warning as _, is_index as _, repair as _, Id as _, Stats as _, VectorIndex as _, Buffer as _, Device as _, DeviceError as _, View as _, Match as _, Matches as _, Element as _, Metric as _, Schema as _, Search as _, Vector as _, Vectors as _};

fn batch_upsert<'a, 'v>(it: &mut Batch<'a>, ids: impl IntoIterator<Item = impl Into<Id>>, vectors: impl Into<Vectors<'v>>) { let _: Result<()> = <Batch<'a>>::upsert(it, ids, vectors); }
fn batch_add<'a, 'v>(it: &mut Batch<'a>, vectors: impl Into<Vectors<'v>>) { let _: Result<()> = <Batch<'a>>::add(it, vectors); }
fn batch_write<'a, 'v>(it: &mut Batch<'a>, ids: impl IntoIterator<Item = Option<Id>>, vectors: impl Into<Vectors<'v>>) { let _: Result<()> = <Batch<'a>>::write(it, ids, vectors); }
fn batch_delete<'a>(it: &mut Batch<'a>, ids: impl IntoIterator<Item = impl Into<Id>>) { let _: Result<()> = <Batch<'a>>::delete(it, ids); }
fn batch_commit<'a>(it: Batch<'a>) { let _: Result<Receipt> = <Batch<'a>>::commit(it); }
fn batch_traits<'a>(it: Batch<'a>) -> impl Sync { it }
fn batch_traits_2(it: Batch<'_>) -> impl std::fmt::Debug { it }

fn receipt_written(it: &Receipt) { let _: u64 = Receipt::written(it); }
fn receipt_replaced(it: &Receipt) { let _: u64 = Receipt::replaced(it); }
fn receipt_deleted(it: &Receipt) { let _: u64 = Receipt::deleted(it); }
fn receipt_was_deleted(it: &Receipt) { let _: &[bool] = Receipt::was_deleted(it); }
fn receipt_automatic_ids(it: &Receipt) { let _: &dyn Iterator<Item = u64> = &Receipt::automatic_ids(it); }
fn receipt_traits(it: Receipt) -> impl Send + Sync + std::fmt::Debug + Clone + Default { it }

fn builder_memory_limit<'a>(it: Builder<'a>, bytes: u64) { let _: Builder<'a> = <Builder<'a>>::memory_limit(it, bytes); }
fn builder_metadata<'a>(it: Builder<'a>, key: impl Into<String>, value: impl Into<String>) { let _: Builder<'a> = <Builder<'a>>::metadata(it, key, value); }
fn builder_progress<'a>(it: Builder<'a>, report: impl FnMut(u64, u64) + 'a) { let _: Builder<'a> = <Builder<'a>>::progress(it, report); }
fn builder_build<'a>(it: Builder<'a>, device: &Device, schema: Schema) { let _: Result<VectorIndex> = <Builder<'a>>::build(it, device, schema); }
fn builder_create<'a>(it: Builder<'a>, device: &Device, path: impl AsRef<std::path::Path>, schema: Schema) { let _: Result<VectorIndex> = <Builder<'a>>::create(it, device, path, schema); }
fn builder_open<'a>(it: Builder<'a>, device: &Device, path: impl AsRef<std::path::Path>) { let _: Result<VectorIndex> = <Builder<'a>>::open(it, device, path); }
fn builder_open_read_only<'a>(it: Builder<'a>, device: &Device, path: impl AsRef<std::path::Path>) { let _: Result<VectorIndex> = <Builder<'a>>::open_read_only(it, device, path); }
fn builder_traits(it: Builder<'_>) -> impl Default + std::fmt::Debug { it }

fn error_parts(it: &Error) {
    match it {
        Error::InvalidInput(_0) => { let _: &String = _0; }
        Error::BadRow { row, cause } => { let _: &u64 = row; let _: &String = cause; }
        Error::Device(_0) => { let _: &DeviceError = _0; }
        Error::Io { path, cause } => { let _: &std::path::PathBuf = path; let _: &std::io::Error = cause; }
        Error::NotAnIndex { path } => { let _: &std::path::PathBuf = path; }
        Error::NewerFormat { path, cause } => { let _: &std::path::PathBuf = path; let _: &String = cause; }
        Error::Damaged { path, offset, cause } => { let _: &std::path::PathBuf = path; let _: &u64 = offset; let _: &String = cause; }
        Error::Locked { path } => { let _: &std::path::PathBuf = path; }
        Error::ReadOnly => {}
        Error::WouldDeadlock => {}
        _ => {}
    }
}
fn error_traits(it: Error) -> impl Send + Sync + std::fmt::Debug + std::error::Error + std::fmt::Display + From<DeviceError> { it }

fn export_traits(it: Export) -> impl Send + Sync + Iterator + std::fmt::Debug { it }

fn repair_parts(it: &Repair) {
    let _: &u64 = &it.offset;
    let _: &String = &it.cause;
    let _: &u64 = &it.kept_bytes;
    let _: &u64 = &it.cut_bytes;
    let _: &std::path::PathBuf = &it.saved_as;
}
fn repair_traits(it: Repair) -> impl Send + Sync + std::fmt::Debug + Clone + PartialEq + Eq { it }

fn warning_parts(it: &Warning) {
    match it {
        Warning::UnfinishedBatch { offset, bytes } => { let _: &u64 = offset; let _: &u64 = bytes; }
        _ => {}
    }
}
fn warning_traits(it: Warning) -> impl Send + Sync + std::fmt::Debug + Clone + PartialEq + Eq + std::fmt::Display { it }

fn call_is_index(path: impl AsRef<std::path::Path>) { let _: bool = is_index(path); }

fn call_repair(path: impl AsRef<std::path::Path>) { let _: Result<Option<Repair>> = repair(path); }

fn id_max_bytes_constant() { let _: usize = <Id>::MAX_BYTES; }
fn id_from_uuid(bytes: [u8; 16]) { let _: Id = Id::from_uuid(bytes); }
fn id_as_number(it: &Id) { let _: Option<u64> = Id::as_number(it); }
fn id_as_uuid(it: &Id) { let _: Option<[u8; 16]> = Id::as_uuid(it); }
fn id_traits<'a>(it: Id) -> impl Send + Sync + Clone + PartialEq + Eq + std::hash::Hash + From<u64> + From<&'a str> + From<String> + std::fmt::Display + std::fmt::Debug { it }
fn id_traits_2<'a, T: 'a + Clone + Into<Id>>(it: Id) -> impl From<&'a T> { it }

fn stats_parts(it: &Stats) {
    let _: &u64 = &it.len;
    let _: &u64 = &it.dead_rows;
    let _: &u64 = &it.device_bytes;
    let _: &u64 = &it.file_bytes;
}
fn stats_traits(it: Stats) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq + Eq { it }

fn vector_index_max_rows_constant() { let _: u64 = <VectorIndex>::MAX_ROWS; }
fn vector_index_new(device: &Device, schema: Schema) { let _: Result<VectorIndex> = VectorIndex::new(device, schema); }
fn vector_index_builder<'a>() { let _: Builder<'a> = VectorIndex::builder(); }
fn vector_index_device(it: &VectorIndex) { let _: &Device = VectorIndex::device(it); }
fn vector_index_schema(it: &VectorIndex) { let _: Schema = VectorIndex::schema(it); }
fn vector_index_metadata(it: &VectorIndex) { let _: &std::collections::BTreeMap<String, String> = VectorIndex::metadata(it); }
fn vector_index_warnings(it: &VectorIndex) { let _: &[Warning] = VectorIndex::warnings(it); }
fn vector_index_len(it: &VectorIndex) { let _: u64 = VectorIndex::len(it); }
fn vector_index_is_empty(it: &VectorIndex) { let _: bool = VectorIndex::is_empty(it); }
fn vector_index_stats(it: &VectorIndex) { let _: Stats = VectorIndex::stats(it); }
fn vector_index_search<'v>(it: &VectorIndex, queries: impl Into<Vectors<'v>>, search: &Search<'_>) { let _: Result<Matches> = VectorIndex::search(it, queries, search); }
fn vector_index_get(it: &VectorIndex, ids: impl IntoIterator<Item = impl Into<Id>>) { let _: Result<Vec<Option<Vector>>> = VectorIndex::get(it, ids); }
fn vector_index_export(it: &VectorIndex) { let _: Result<Export> = VectorIndex::export(it); }
fn vector_index_batch(it: &VectorIndex) { let _: Result<Batch<'_>> = VectorIndex::batch(it); }
fn vector_index_upsert<'v>(it: &VectorIndex, ids: impl IntoIterator<Item = impl Into<Id>>, vectors: impl Into<Vectors<'v>>) { let _: Result<Receipt> = VectorIndex::upsert(it, ids, vectors); }
fn vector_index_add<'v>(it: &VectorIndex, vectors: impl Into<Vectors<'v>>) { let _: Result<Receipt> = VectorIndex::add(it, vectors); }
fn vector_index_delete(it: &VectorIndex, ids: impl IntoIterator<Item = impl Into<Id>>) { let _: Result<Receipt> = VectorIndex::delete(it, ids); }
fn vector_index_compact(it: &VectorIndex) { let _: Result<()> = VectorIndex::compact(it); }
fn vector_index_traits(it: VectorIndex) -> impl Send + Sync + std::fmt::Debug { it }

fn match_parts(it: &Match) {
    let _: &Id = &it.id;
    let _: &f64 = &it.distance;
    let _: &Option<Vector> = &it.vector;
}
fn match_traits(it: Match) -> impl Send + Sync + std::fmt::Debug + Clone + PartialEq { it }

fn matches_len(it: &Matches) { let _: usize = Matches::len(it); }
fn matches_is_empty(it: &Matches) { let _: bool = Matches::is_empty(it); }
fn matches_offsets(it: &Matches) { let _: &Buffer<u64> = Matches::offsets(it); }
fn matches_distances(it: &Matches) { let _: &Buffer<f64> = Matches::distances(it); }
fn matches_to_vec(it: &Matches) { let _: Result<Vec<Vec<Match>>> = Matches::to_vec(it); }
fn matches_to_vec_with_vectors(it: &Matches) { let _: Result<Vec<Vec<Match>>> = Matches::to_vec_with_vectors(it); }
fn matches_traits(it: Matches) -> impl Send + Sync + std::fmt::Debug { it }

fn element_parts(it: &Element) {
    match it {
        Element::Bit => {}
        Element::F32 => {}
        Element::F16 => {}
        _ => {}
    }
}
fn element_traits(it: Element) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq + Eq + std::hash::Hash + std::fmt::Display { it }

fn metric_parts(it: &Metric) {
    match it {
        Metric::Hamming => {}
        Metric::Tanimoto => {}
        Metric::Cosine => {}
        Metric::L2 => {}
        Metric::Dot => {}
        _ => {}
    }
}
fn metric_radius_of_similarity(it: Metric, similarity: f64) { let _: Result<f64> = Metric::radius_of_similarity(it, similarity); }
fn metric_traits(it: Metric) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq + Eq + std::hash::Hash + std::fmt::Display + std::str::FromStr { it }

fn schema_max_width_constant() { let _: usize = <Schema>::MAX_WIDTH; }
fn schema_new(element: Element, width: usize, metric: Metric) { let _: Result<Schema> = Schema::new(element, width, metric); }
fn schema_bits(bits: usize, metric: Metric) { let _: Result<Schema> = Schema::bits(bits, metric); }
fn schema_f32(dimensions: usize, metric: Metric) { let _: Result<Schema> = Schema::f32(dimensions, metric); }
fn schema_f16(dimensions: usize, metric: Metric) { let _: Result<Schema> = Schema::f16(dimensions, metric); }
fn schema_element(it: Schema) { let _: Element = Schema::element(it); }
fn schema_width(it: Schema) { let _: usize = Schema::width(it); }
fn schema_metric(it: Schema) { let _: Metric = Schema::metric(it); }
fn schema_traits(it: Schema) -> impl Send + Sync + std::fmt::Debug + Clone + Copy + PartialEq + Eq + std::hash::Hash { it }

fn search_max_queries_constant<'a>() { let _: usize = <Search<'a>>::MAX_QUERIES; }
fn search_nearest<'a>(k: usize) { let _: Search<'a> = <Search<'a>>::nearest(k); }
fn search_within<'a>(radius: f64) { let _: Search<'a> = <Search<'a>>::within(radius); }
fn search_min_similarity<'a>(similarity: f64) { let _: Search<'a> = <Search<'a>>::min_similarity(similarity); }
fn search_at_most<'a>(it: Search<'a>, k: usize) { let _: Search<'a> = <Search<'a>>::at_most(it, k); }
fn search_among_ids<'a>(it: Search<'a>, ids: impl IntoIterator<Item = impl Into<Id>>) { let _: Search<'a> = <Search<'a>>::among_ids(it, ids); }
fn search_among_bitset<'a>(it: Search<'a>, bitset: impl Into<View<'a, u8>>) { let _: Search<'a> = <Search<'a>>::among_bitset(it, bitset); }
fn search_traits<'a>(it: Search<'a>) -> impl Send + Sync + std::fmt::Debug { it }

fn vector_parts(it: &Vector) {
    match it {
        Vector::Bits(_0) => { let _: &Vec<u8> = _0; }
        Vector::Floats(_0) => { let _: &Vec<f32> = _0; }
    }
}
fn vector_traits(it: Vector) -> impl Send + Sync + std::fmt::Debug + Clone + PartialEq { it }
fn vector_traits_2<'a>(it: Vectors<'a>) -> impl From<&'a Vector> { it }

fn vectors_bits<'a>(width: usize, bytes: impl Into<View<'a, u8>>) { let _: Vectors<'a> = <Vectors<'a>>::bits(width, bytes); }
fn vectors_floats<'a>(dimensions: usize, floats: impl Into<View<'a, f32>>) { let _: Vectors<'a> = <Vectors<'a>>::floats(dimensions, floats); }
fn vectors_bit_rows<'a, R: AsRef<[u8]> + ?Sized + 'a>(rows: impl IntoIterator<Item = &'a R>) { let _: Vectors<'a> = <Vectors<'a>>::bit_rows(rows); }
fn vectors_float_rows<'a, R: AsRef<[f32]> + ?Sized + 'a>(rows: impl IntoIterator<Item = &'a R>) { let _: Vectors<'a> = <Vectors<'a>>::float_rows(rows); }
fn vectors_of<'a>(vectors: impl IntoIterator<Item = &'a Vector>) { let _: Vectors<'a> = <Vectors<'a>>::of(vectors); }
fn vectors_traits<'a>(it: Vectors<'a>) -> impl Send + Sync + std::fmt::Debug + Clone + From<&'a Vector> { it }

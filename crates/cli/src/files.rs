//! Files as streams of bytes. `-` is standard input or output, and a name that ends in `.gz` is compressed.

use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use indicatif::ProgressBar;
use lanework_vector::is_index;

use crate::terminal::bar_of_bytes;

const BUFFER_BYTES: usize = 1 << 16;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";

pub type Input = Box<dyn BufRead>;

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

/// For messages.
pub fn input_name(path: &Path) -> String {
    if is_standard(path) { "standard input".into() } else { path.display().to_string() }
}

/// Importing an index would give nonsense, and writing over one would destroy it.
pub fn check_is_no_index(path: &Path) -> Result<()> {
    ensure!(!is_index(path), "{} is an index: give another file", path.display());
    Ok(())
}

pub fn remove_if_index(path: &Path) -> io::Result<()> {
    if is_index(path) { fs::remove_file(path) } else { Ok(()) }
}

/// With an `action`, a progress bar follows the reading.
pub fn open(path: &Path, action: Option<&'static str>) -> io::Result<Input> {
    let (bytes, len): (Box<dyn Read>, _) = if is_standard(path) {
        (Box::new(io::stdin()), None)
    } else {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        (Box::new(file), metadata.is_file().then_some(metadata.len()))
    };
    let bytes = action.map_or_else(ProgressBar::hidden, |action| bar_of_bytes(action, len)).wrap_read(bytes);
    let mut input = BufReader::with_capacity(BUFFER_BYTES, bytes);
    // Standard input has no name to say so.
    let is_compressed =
        if is_standard(path) { input.fill_buf()?.starts_with(GZIP_MAGIC) } else { is_compressed(path) };
    Ok(if is_compressed {
        Box::new(BufReader::with_capacity(BUFFER_BYTES, MultiGzDecoder::new(input)))
    } else {
        Box::new(input)
    })
}

/// Fills as much of `bytes` as the input has, and returns how much that is.
pub fn read_up_to(input: &mut Input, bytes: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < bytes.len() {
        match input.read(&mut bytes[filled..])? {
            0 => break,
            more => filled += more,
        }
    }
    Ok(filled)
}

/// A regular file appears whole or not at all, so a failure leaves any older one as it was.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    if is_standard(path) {
        return write_stream(io::stdout().lock(), false, fill);
    }
    check_is_no_index(path)?;
    let write_file = || {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return write_stream(File::create(path)?, is_compressed(path), fill);
        }
        let path: PathBuf = if old.is_some() { fs::canonicalize(path) } else { std::path::absolute(path) }?;
        let folder = path.parent().context("it can't name a file")?;
        fs::metadata(folder)?;
        let permissions = old.map_or(Permissions::from_mode(0o666), |old| old.permissions());
        // A signal leaves this behind, so its name says what it is.
        let new = tempfile::Builder::new()
            .prefix("lanework-")
            .suffix(".partial")
            .permissions(permissions)
            .tempfile_in(folder)?;
        write_stream(new.as_file(), is_compressed(&path), fill)?;
        new.as_file().sync_data()?;
        Ok(new.persist(path).map(drop)?)
    };
    write_file().with_context(|| format!("couldn't write {}", path.display()))
}

fn write_stream(
    stream: impl Write,
    is_compressed: bool,
    fill: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    fn buffered<W: Write>(stream: W, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<W> {
        let mut buffer = BufWriter::with_capacity(BUFFER_BYTES, stream);
        fill(&mut buffer)?;
        Ok(buffer.into_inner().map_err(io::IntoInnerError::into_error)?)
    }
    let mut stream = match is_compressed {
        true => buffered(GzEncoder::new(stream, Compression::fast()), fill)?.finish()?,
        false => buffered(stream, fill)?,
    };
    Ok(stream.flush()?)
}

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::panic::catch_unwind;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::CudaModule;
use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::{Ptx, sys};

use super::Headers;
use crate::{Device, Error, Result};

/// Compiles C++20 for this GPU with NVRTC, and loads it. The source may include these headers, and nothing else. Declare its
/// kernels `extern "C"`. Its other functions need no `__device__`.
///
/// # Errors
/// [`Error::Compile`] with the compiler's messages, or [`Error::NoDevice`] on the CPU or if NVRTC is missing.
/// cudarc reports the last with a panic, which this catches unless panics abort.
pub fn compile(device: &Device, source: &str, headers: &[Headers]) -> Result<Arc<CudaModule>> {
    let no_gpu = || {
        let reason = device.why_not_gpu().map_or_else(|| "this device is the CPU".into(), Error::to_string);
        Error::NoDevice(format!("NVRTC compiles only for a GPU, and {reason}"))
    };
    let context = device.cuda_stream().ok_or_else(no_gpu)?.context();
    let _bound = device.stream().bind()?;
    let (major, minor) = context.compute_capability()?;
    let files: BTreeMap<_, _> = headers.iter().flat_map(|headers| headers.files()).collect();
    let code = Program::new(source, &files)?.compile(10 * major + minor)?;
    Ok(context.load_module(code)?)
}

struct Program {
    raw: sys::nvrtcProgram,
    /// NVRTC doesn't promise to copy these.
    _texts: Vec<CString>,
}

fn failed(error: NvrtcError) -> Error {
    Error::Compile(format!("NVRTC failed with {:?}", error.0))
}

impl Program {
    fn new(source: &str, files: &BTreeMap<&str, &str>) -> Result<Self> {
        // cudarc panics if it can't load the library, and has a probe only under some features that a dependant may choose.
        // SAFETY: NVRTC writes two integers.
        catch_unwind(|| unsafe { sys::nvrtcVersion(&mut 0, &mut 0) }).map_err(|_| {
            Error::NoDevice(
                "libnvrtc was not found: add the CUDA toolkit's library folder to LD_LIBRARY_PATH".into(),
            )
        })?;
        let texts = [source]
            .into_iter()
            .chain(files.keys().copied())
            .chain(files.values().copied())
            .map(CString::new);
        let texts: Vec<_> = texts
            .collect::<Result<_, _>>()
            .map_err(|_| Error::Compile("the source has a NUL byte".into()))?;
        let pointers: Vec<*const c_char> = texts.iter().map(|text| text.as_ptr()).collect();
        let ((names, contents), mut raw) = (pointers[1..].split_at(files.len()), null_mut());
        // SAFETY: there are this many names and contents, and the program keeps all the strings.
        unsafe {
            sys::nvrtcCreateProgram(
                &mut raw,
                pointers[0],
                c"kernel.cu".as_ptr(),
                files.len() as i32,
                contents.as_ptr(),
                names.as_ptr(),
            )
        }
        .result()
        .map_err(failed)?;
        Ok(Self { raw, _texts: texts })
    }

    /// Prefers machine code, as a driver can't compile the PTX of a newer toolkit. A GPU that NVRTC doesn't know gets PTX.
    fn compile(&self, architecture: i32) -> Result<Ptx> {
        let known =
            known_architectures().map_err(failed)?.into_iter().filter(|&known| known <= architecture).max();
        let older = known.filter(|&known| known < architecture);
        let target = older.map_or(format!("--gpu-architecture=sm_{architecture}"), |older| {
            format!("--gpu-architecture=compute_{older}")
        });
        // SAFETY: the program is live, its log and its PTX end with a NUL, and the code's buffer has the size that NVRTC gave.
        unsafe {
            let text = |text: Vec<c_char>| CStr::from_ptr(text.as_ptr()).to_string_lossy().trim().to_owned();
            if result::compile_program(
                self.raw,
                &["--std=c++20", "--device-as-default-execution-space", &target],
            )
            .is_err()
            {
                return Err(Error::Compile(text(result::get_program_log(self.raw).map_err(failed)?)));
            }
            if older.is_some() {
                return Ok(Ptx::from_src(text(result::get_ptx(self.raw).map_err(failed)?)));
            }
            let mut size = 0;
            sys::nvrtcGetCUBINSize(self.raw, &mut size).result().map_err(failed)?;
            let mut code = vec![0u8; size];
            sys::nvrtcGetCUBIN(self.raw, code.as_mut_ptr().cast()).result().map_err(failed)?;
            Ok(Ptx::from_binary(code))
        }
    }
}

fn known_architectures() -> Result<Vec<i32>, NvrtcError> {
    let mut count = 0;
    // SAFETY: NVRTC writes one integer, and then that many.
    unsafe {
        sys::nvrtcGetNumSupportedArchs(&mut count).result()?;
        let mut known = vec![0; count as usize];
        sys::nvrtcGetSupportedArchs(known.as_mut_ptr()).result().map(|()| known)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is live, and isn't used again.
        let _ = unsafe { result::destroy_program(self.raw) };
    }
}

//! Checks that users can compile the device headers at run time, with no other headers at hand.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fs;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use libloading::Library;

use crate::cuda::Cuda;
use crate::shell::{include_flags, root};

type Program = *mut c_void;
type Strings = *const *const c_char;

/// Uses every device call, so that all templates are compiled.
const SOURCE: &str = "cuda/tests/every_device_call.cu";
const EXAMPLE: &str = "crates/examples/src/bin/kernel_in_a_string.rs";

pub fn check_headers(cuda: &Cuda) -> Result<()> {
    let files =
        cuda.library_folders.iter().flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
    let mut files: Vec<_> = files.map(|file| file.path()).collect();
    files.sort();
    let load = |prefix: &str| {
        let path = files
            .iter()
            .find(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix)));
        // SAFETY: loading NVIDIA's library runs only its own initialisers.
        anyhow::Ok(unsafe { Library::new(path.with_context(|| format!("the toolkit has no {prefix}"))?) }?)
    };
    // NVRTC looks for its built-ins by name, and finds them only if they are loaded or on the system's path.
    let (_builtins, nvrtc) = (load("libnvrtc-builtins.so")?, load("libnvrtc.so")?);
    let example = fs::read_to_string(root().join(EXAMPLE))?;
    let string = example.split_once("r#\"").and_then(|(_, rest)| rest.split_once("\"#"));
    // The example is compiled as `kernel::compile` does it. The headers must also do without that option.
    let checks = [
        (SOURCE, &*fs::read_to_string(root().join(SOURCE))?, "sm_75", None),
        (
            EXAMPLE,
            string.context("the example has no kernel")?.0,
            "sm_90",
            Some("--device-as-default-execution-space"),
        ),
    ];
    for (name, source, architecture, option) in checks {
        let mut options = include_flags(&root().join("cuda"))?;
        options.extend(["--std=c++20".into(), format!("--gpu-architecture={architecture}")]);
        options.extend(option.map(String::from));
        let log = compile(&nvrtc, &CString::new(source)?, &options)?;
        ensure!(log.is_empty(), "NVRTC objects to {name} for {architecture}:\n{log}");
        println!("NVRTC compiles {name} for {architecture}.");
    }
    Ok(())
}

/// Returns the errors and warnings.
fn compile(nvrtc: &Library, source: &CStr, options: &[String]) -> Result<String> {
    let options =
        options.iter().map(|option| CString::new(option.as_str())).collect::<Result<Vec<_>, _>>()?;
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    // SAFETY: the signatures are those of nvrtc.h, and every pointer outlives its call.
    unsafe {
        type Create =
            extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int;
        let create = nvrtc.get::<Create>("nvrtcCreateProgram")?;
        let compile = nvrtc.get::<extern "C" fn(Program, c_int, Strings) -> c_int>("nvrtcCompileProgram")?;
        let log_size = nvrtc.get::<extern "C" fn(Program, *mut usize) -> c_int>("nvrtcGetProgramLogSize")?;
        let read_log = nvrtc.get::<extern "C" fn(Program, *mut u8) -> c_int>("nvrtcGetProgramLog")?;

        let (mut program, mut size) = (null_mut(), 0);
        ensure!(create(&mut program, source.as_ptr(), null(), 0, null(), null()) == 0, "NVRTC didn't start");
        let status = compile(program, options.len() as c_int, options.as_ptr());
        log_size(program, &mut size);
        let mut log = vec![0; size + 1];
        read_log(program, log.as_mut_ptr());
        let log = CStr::from_bytes_until_nul(&log)?.to_string_lossy().trim().to_owned();
        Ok(if status != 0 && log.is_empty() { format!("status {status}") } else { log })
    }
}

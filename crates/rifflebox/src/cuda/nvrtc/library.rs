//! Finding NVRTC and compiling with it.
//!
//! cudarc's binding opens the library by a list of names fixed at build time. This one opens it by
//! path, because pip installs it outside the loader's search and its version must suit the driver.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, ptr};

use libloading::Library;

use super::Program;
use super::driver::{self, error};
use crate::Result;

/// The NVRTC library in use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NvrtcInfo {
    /// The major and minor version.
    pub version: (u32, u32),
    /// The file that was opened: a bare name if the system's loader found it.
    pub path: PathBuf,
}

static DIRECTORIES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Adds a directory to look for NVRTC in. It has no effect once NVRTC is loaded.
///
/// If the environment variable `RIFFLEBOX_NVRTC` is set, only the file that it names is tried.
/// Otherwise the search goes through these directories, the system's loader, and the toolkit under
/// `CUDA_HOME`, `CUDA_PATH` or `/usr/local/cuda`, for the newest major version that the driver runs.
pub fn add_nvrtc_directory(directory: impl AsRef<Path>) {
    DIRECTORIES.lock().unwrap_or_else(PoisonError::into_inner).push(directory.as_ref().into());
}

/// Loads NVRTC and describes it, or returns an error that says how to get it. It needs no GPU.
pub fn nvrtc_info() -> Result<NvrtcInfo> {
    Ok(loaded()?.info.clone())
}

/// Machine code. PTX would not do: drivers reject PTX from an NVRTC newer than they are.
#[derive(Debug, PartialEq)]
pub(super) struct Compiled {
    pub(super) cubin: Vec<u8>,
    /// The kernel's name in it.
    pub(super) symbol: CString,
}

/// Without a `kernel`, it compiles them all and gives no symbol.
pub(super) fn compile(
    program: &Program,
    kernel: Option<&CStr>,
    architecture: u32,
) -> Result<Compiled> {
    let Nvrtc { api, info, .. } = loaded()?;
    let headers = || program.headers.iter().copied().flatten();
    let texts = CStrings::new(headers().map(|header| header.text));
    let names = CStrings::new(headers().map(|header| header.name));
    let every_kernel = kernel.is_none().then(|| "-DEVERY_KERNEL".to_owned());
    let options = CStrings::new(program.options(architecture).into_iter().chain(every_kernel));
    let main = CStrings::new([program.main.text, program.main.name]);
    let instances = CStrings::new(kernel.map(|name| [name.to_bytes(), b"<>"].concat()));

    let mut handle = ptr::null_mut();
    // SAFETY: the strings outlive the calls, the counts match the arrays, and the program and its
    // symbol are used only between its creation and its destruction.
    let outcome = unsafe {
        (|| {
            let (text, name, count) = (main.pointers[0], main.pointers[1], texts.count());
            let (texts, names) = (texts.pointers.as_ptr(), names.pointers.as_ptr());
            succeeded((api.create)(&mut handle, text, name, count, texts, names))?;
            if let Some(&instance) = instances.pointers.first() {
                succeeded((api.ask_for)(handle, instance))?;
            }
            succeeded((api.compile)(handle, options.count(), options.pointers.as_ptr()))?;
            let mut symbol = c"".as_ptr();
            if let Some(&instance) = instances.pointers.first() {
                succeeded((api.symbol)(handle, instance, &mut symbol))?;
            }
            Ok(Compiled { cubin: api.cubin.read(handle)?, symbol: CStr::from_ptr(symbol).into() })
        })()
    };
    let outcome = outcome.map_err(|status| {
        // SAFETY: every status has a static description, and NVRTC refuses a null program.
        let (cause, log) =
            unsafe { (CStr::from_ptr((api.describe)(status)), api.log.read(handle)) };
        let log = log.unwrap_or_default();
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        let ((major, minor), name) = (info.version, program.main.name);
        error(format!(
            "NVRTC {major}.{minor} could not compile {name} for sm_{architecture} ({}): {log}",
            cause.to_string_lossy()
        ))
    });
    // SAFETY: the program is not used again.
    unsafe { (api.destroy)(&mut handle) };
    outcome
}

fn succeeded(status: c_int) -> Result<(), c_int> {
    if status == 0 { Ok(()) } else { Err(status) }
}

type Handle = *mut c_void;
type Text = *const c_char;

struct Nvrtc {
    api: Api,
    info: NvrtcInfo,
    _library: Library,
}

struct Api {
    create: unsafe extern "C" fn(*mut Handle, Text, Text, c_int, *const Text, *const Text) -> c_int,
    ask_for: unsafe extern "C" fn(Handle, Text) -> c_int,
    compile: unsafe extern "C" fn(Handle, c_int, *const Text) -> c_int,
    symbol: unsafe extern "C" fn(Handle, Text, *mut Text) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> Text,
    cubin: Product,
    log: Product,
}

/// The pair of calls that hands over one product of a compilation.
struct Product {
    size: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
    copy: unsafe extern "C" fn(Handle, *mut c_char) -> c_int,
}

impl Product {
    /// # Safety
    ///
    /// `handle` must be a live program, or null.
    unsafe fn read(&self, handle: Handle) -> Result<Vec<u8>, c_int> {
        let mut size = 0;
        // SAFETY: the buffer has the size that NVRTC asked for.
        unsafe {
            succeeded((self.size)(handle, &mut size))?;
            let mut bytes = vec![0u8; size];
            succeeded((self.copy)(handle, bytes.as_mut_ptr().cast())).map(|()| bytes)
        }
    }
}

struct CStrings {
    pointers: Vec<Text>,
    _owned: Vec<CString>,
}

impl CStrings {
    fn new(texts: impl IntoIterator<Item: Into<Vec<u8>>>) -> Self {
        let owned: Vec<_> =
            texts.into_iter().map(|text| CString::new(text).expect("source has no NUL")).collect();
        Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned }
    }

    fn count(&self) -> c_int {
        self.pointers.len() as c_int
    }
}

/// A failure is not remembered, so that adding a directory can still help.
fn loaded() -> Result<&'static Nvrtc> {
    static LOADED: OnceLock<Nvrtc> = OnceLock::new();
    if let Some(nvrtc) = LOADED.get() {
        return Ok(nvrtc);
    }
    let nvrtc = match env::var_os("RIFFLEBOX_NVRTC").filter(|path| !path.is_empty()) {
        Some(path) => open(path.as_ref()).map_err(|cause| {
            let path = path.display();
            error(format!("RIFFLEBOX_NVRTC names {path}, which is not a loadable NVRTC: {cause}"))
        }),
        None => search(),
    }?;
    Ok(LOADED.get_or_init(|| nvrtc))
}

fn search() -> Result<Nvrtc> {
    const NEWEST_MAJOR: u32 = 13;
    // Code from a major version newer than the driver's does not load.
    let newest = driver::start().map_or(NEWEST_MAJOR, |(major, _)| major);
    let mut directories = DIRECTORIES.lock().unwrap_or_else(PoisonError::into_inner).clone();
    directories.push(PathBuf::new());
    let toolkits = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os);
    for toolkit in toolkits.chain(["/usr/local/cuda".into()]) {
        directories.push(Path::new(&toolkit).join(if cfg!(windows) { "bin" } else { "lib64" }));
    }
    let found = (12..=newest).rev().find_map(|major| {
        let name = match cfg!(windows) {
            true => format!("nvrtc64_{major}0_0.dll"),
            false => format!("libnvrtc.so.{major}"),
        };
        directories.iter().find_map(|directory| open(&directory.join(&name)).ok())
    });
    found.ok_or_else(|| {
        let extra = if newest == 12 { "cuda12" } else { "cuda" };
        error(format!(
            "NVRTC (libnvrtc), which compiles the GPU kernels, was not found: for Python, \
             pip install 'rifflebox[{extra}]'; otherwise install the CUDA {newest} toolkit, or \
             set RIFFLEBOX_NVRTC to the library's path"
        ))
    })
}

fn open(path: &Path) -> Result<Nvrtc, libloading::Error> {
    // SAFETY: the file is NVRTC by its name or by the user's word, and these are the signatures in
    // nvrtc.h. The functions are kept together with the library.
    unsafe {
        let library = Library::new(path)?;
        let api = Api {
            create: *library.get("nvrtcCreateProgram")?,
            ask_for: *library.get("nvrtcAddNameExpression")?,
            compile: *library.get("nvrtcCompileProgram")?,
            symbol: *library.get("nvrtcGetLoweredName")?,
            destroy: *library.get("nvrtcDestroyProgram")?,
            describe: *library.get("nvrtcGetErrorString")?,
            cubin: Product {
                size: *library.get("nvrtcGetCUBINSize")?,
                copy: *library.get("nvrtcGetCUBIN")?,
            },
            log: Product {
                size: *library.get("nvrtcGetProgramLogSize")?,
                copy: *library.get("nvrtcGetProgramLog")?,
            },
        };
        let version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int =
            *library.get("nvrtcVersion")?;
        let (mut major, mut minor) = (0, 0);
        version(&mut major, &mut minor);
        let info = NvrtcInfo { version: (major as u32, minor as u32), path: path.into() };
        Ok(Nvrtc { api, info, _library: library })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::{PRELUDE, Source};

    const TEXT: &str = r#"#include "prelude.cuh"
        KERNEL(1, 1) wanted(u32* out) { *out = 1; }
        KERNEL(1, 1) unwanted(u32* out) { *out = 2; }"#;
    static PROGRAM: Program = Program {
        main: Source { name: "a.cu", text: TEXT },
        headers: &[&[PRELUDE]],
        constants: &[],
    };

    #[test]
    fn kernels_compile_one_by_one() {
        if !crate::testing::has_nvrtc() {
            return;
        }
        let has = |compiled: &Compiled, text: &[u8]| {
            compiled.cubin.windows(text.len()).any(|window| window == text)
        };
        let one = compile(&PROGRAM, Some(c"wanted"), 80).unwrap();
        assert!(one.symbol.to_str().unwrap().contains("wanted"));
        assert!(has(&one, one.symbol.to_bytes_with_nul()) && !has(&one, b"unwanted"));
        assert!(has(&compile(&PROGRAM, None, 80).unwrap(), b"unwanted"));
    }

    #[test]
    fn a_failure_names_the_file_the_gpu_and_the_cause() {
        if !crate::testing::has_nvrtc() {
            return;
        }
        let message = compile(&PROGRAM, Some(c"wanted"), 9990).unwrap_err().to_string();
        for part in ["a.cu", "sm_9990", "NVRTC_ERROR_INVALID_OPTION"] {
            assert!(message.contains(part), "{message}");
        }
    }
}

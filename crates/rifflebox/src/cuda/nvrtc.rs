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
/// `CUDA_HOME`, `CUDA_PATH` or `/usr/local/cuda`, for the newest version that the driver can run.
pub fn add_nvrtc_directory(directory: impl AsRef<Path>) {
    DIRECTORIES.lock().unwrap_or_else(PoisonError::into_inner).push(directory.as_ref().into());
}

/// Loads NVRTC and describes it, or returns an error that says how to get it. It needs no GPU.
pub fn nvrtc_info() -> Result<NvrtcInfo> {
    Ok(loaded()?.info.clone())
}

/// Compiles to machine code. PTX would not do: drivers reject PTX from an NVRTC newer than they are.
pub(super) fn compile(program: &Program, architecture: u32) -> Result<Vec<u8>> {
    let Nvrtc { api, info, .. } = loaded()?;
    let headers = || program.headers.iter().copied().flatten();
    let texts = CStrings::new(headers().map(|header| header.text));
    let names = CStrings::new(headers().map(|header| header.name));
    let options = CStrings::new(program.options(architecture));
    let main = CStrings::new([program.main.text, program.main.name]);

    // SAFETY: the strings outlive the calls, the counts match the arrays, and the program is used
    // only between its creation and its destruction.
    let outcome = unsafe {
        let mut handle = ptr::null_mut();
        let (text, name, count) = (main.pointers[0], main.pointers[1], texts.count());
        let (texts, names) = (texts.pointers.as_ptr(), names.pointers.as_ptr());
        if (api.create)(&mut handle, text, name, count, texts, names) != 0 {
            return Err(error("NVRTC could not start a compilation"));
        }
        let outcome = match (api.compile)(handle, options.count(), options.pointers.as_ptr()) {
            0 => api.cubin.read(handle).ok_or_else(Vec::new),
            _ => Err(api.log.read(handle).unwrap_or_default()),
        };
        (api.destroy)(&mut handle);
        outcome
    };
    outcome.map_err(|log| {
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        let ((major, minor), name) = (info.version, program.main.name);
        error(format!(
            "NVRTC {major}.{minor} could not compile {name} for sm_{architecture}: {log}"
        ))
    })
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
    compile: unsafe extern "C" fn(Handle, c_int, *const Text) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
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
    /// `handle` must be a live program.
    unsafe fn read(&self, handle: Handle) -> Option<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the buffer has the size that NVRTC asked for.
        unsafe {
            ((self.size)(handle, &mut size) == 0).then_some(())?;
            let mut bytes = vec![0u8; size];
            ((self.copy)(handle, bytes.as_mut_ptr().cast()) == 0).then_some(bytes)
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
            compile: *library.get("nvrtcCompileProgram")?,
            destroy: *library.get("nvrtcDestroyProgram")?,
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

//! One NVRTC library: opening it, and compiling with it.
//!
//! cudarc's binding opens the library by a list of names fixed at build time. This one opens it by
//! path, because pip installs it outside the loader's search and its version must suit the driver.

use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::{fmt, ptr};

use libloading::Library;

use super::{Compiled, NvrtcInfo};
use crate::Result;
use crate::cuda::Program;
use crate::cuda::driver::error;

pub(super) struct Nvrtc {
    pub(super) info: NvrtcInfo,
    /// Those that it compiles for.
    pub(super) architectures: Vec<u32>,
    api: Api,
    _library: Library,
    _builtins: Option<Library>,
}

pub(super) fn file_name(major: u32) -> String {
    match cfg!(windows) {
        true => format!("nvrtc64_{major}0_0.dll"),
        false => format!("libnvrtc.so.{major}"),
    }
}

impl Nvrtc {
    /// An error is the system's reason.
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        Self::bind(path).map_err(|failure| failure.source().unwrap_or(&failure).to_string())
    }

    fn bind(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the file is NVRTC by its name or by the user's word, and these are the signatures in
        // nvrtc.h. The list has the length that NVRTC gave. The functions are kept with the library.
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

            type WriteNumbers = unsafe extern "C" fn(*mut c_int) -> c_int;
            let mut count = 0;
            library.get::<WriteNumbers>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0u32; count as usize];
            library.get::<WriteNumbers>("nvrtcGetSupportedArchs")?(
                architectures.as_mut_ptr().cast(),
            );

            Ok(Self {
                _builtins: open_builtins(&info),
                info,
                architectures,
                api,
                _library: library,
            })
        }
    }

    /// As [`super::compile`].
    pub(super) fn compile(
        &self,
        program: &Program,
        kernel: Option<&CStr>,
        architecture: u32,
        options: &[&str],
    ) -> Result<Compiled> {
        let api = &self.api;
        let headers = || program.headers.iter().copied().flatten();
        let texts = CStrings::new(headers().map(|header| header.text));
        let names = CStrings::new(headers().map(|header| header.name));
        let usual = program.options(architecture);
        let options = options.iter().copied().chain(kernel.is_none().then_some("-DEVERY_KERNEL"));
        let options = CStrings::new(usual.iter().map(String::as_str).chain(options));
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
                Ok(Compiled {
                    cubin: api.cubin.read(handle)?,
                    symbol: CStr::from_ptr(symbol).into(),
                })
            })()
        };
        let outcome = outcome.map_err(|status| {
            // SAFETY: every status has a static description, and NVRTC refuses a null program.
            let (cause, log) =
                unsafe { (CStr::from_ptr((api.describe)(status)), api.log.read(handle)) };
            let log = log.unwrap_or_default();
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            let (name, cause, log) = (program.main.name, cause.to_string_lossy(), log.trim_end());
            error(format!("{self} could not compile {name} for sm_{architecture} ({cause}): {log}"))
        });
        // SAFETY: the program is not used again.
        unsafe { (api.destroy)(&mut handle) };
        outcome
    }
}

impl fmt::Display for Nvrtc {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let NvrtcInfo { version: (major, minor), path } = &self.info;
        write!(formatter, "NVRTC {major}.{minor} ({})", path.display())
    }
}

/// NVRTC asks the system's loader for this library by name when it compiles, and some versions do
/// not have it look beside them. Once the library is open, the loader answers with it.
fn open_builtins(NvrtcInfo { version: (major, minor), path }: &NvrtcInfo) -> Option<Library> {
    let name = match cfg!(windows) {
        true => format!("nvrtc-builtins64_{major}{minor}.dll"),
        false => format!("libnvrtc-builtins.so.{major}.{minor}"),
    };
    // SAFETY: the file is a part of NVRTC, by its name and its place.
    let open_beside = |path: &Path| unsafe { Library::new(path.with_file_name(&name)) }.ok();
    // NVRTC may have been reached through a link. A bare name is not that of a file here.
    let resolved = || path.canonicalize().ok().filter(|_| path.components().count() > 1);
    open_beside(path).or_else(|| open_beside(&resolved()?))
}

fn succeeded(status: c_int) -> Result<(), c_int> {
    if status == 0 { Ok(()) } else { Err(status) }
}

type Handle = *mut c_void;
type Text = *const c_char;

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

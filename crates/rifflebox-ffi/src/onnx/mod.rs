//! Custom operators for ONNX Runtime's CPU provider.
//!
//! Every operator has one list of inputs, one of outputs, and the attribute `arguments`, whose
//! [text](crate::text) says what each input is. Optional inputs would not do: a gap among them
//! crashes the runtime's shape inference.

mod api;
mod inference;
mod kernel;
mod threads;

use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::{Mutex, PoisonError};

use ort_sys::ONNXTensorElementDataType::ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED as ANY_TYPE;
use ort_sys::OrtCustomOpInputOutputCharacteristic::INPUT_OUTPUT_VARIADIC;
use ort_sys::*;
use rifflebox::registry::{OPERATORS, Operator};

use self::api::Api;
use crate::error::{Error, Result};

/// That of ONNX Runtime 1.17, the first with shape inference and threads for custom operators.
const API_VERSION: u32 = 17;
const DOMAIN: &CStr = c"rifflebox";
const ATTRIBUTE: &CStr = c"arguments";

#[repr(C)]
struct CustomOp {
    /// First, so that the runtime's pointer to it leads to the rest.
    table: OrtCustomOp,
    name: CString,
    operator: &'static Operator,
    api: Api,
}

/// What ONNX Runtime calls when it is given this library's path.
///
/// cbindgen:ignore
#[unsafe(no_mangle)]
unsafe extern "system" fn RegisterCustomOps(
    options: *mut OrtSessionOptions,
    base: *const OrtApiBase,
) -> OrtStatusPtr {
    // SAFETY: the runtime passes its own objects, and its tables last for as long as it is loaded.
    unsafe {
        let Some(api) = ((*base).GetApi)(API_VERSION).as_ref().map(Api) else {
            let oldest = Api(&*((*base).GetApi)(1));
            return oldest.status_of(|| Err(Error::value("rifflebox needs a newer ONNX Runtime")));
        };
        api.status_of(|| api.check((api.AddCustomOpDomain)(options, domain_of(api)?)))
    }
}

/// Nothing tells us when the last session has gone, so each runtime gets one domain, for good.
fn domain_of(api: Api) -> Result<*mut OrtCustomOpDomain> {
    struct Domain(Api, *mut OrtCustomOpDomain);
    // SAFETY: a finished domain is only read.
    unsafe impl Send for Domain {}
    static DOMAINS: Mutex<Vec<Domain>> = Mutex::new(Vec::new());

    let mut domains = DOMAINS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(domain) = domains.iter().find(|domain| ptr::eq(domain.0.0, api.0)) {
        return Ok(domain.1);
    }
    // SAFETY: the call writes the domain, and the operators are never freed.
    unsafe {
        let domain = api.fetch(|out| (api.CreateCustomOpDomain)(DOMAIN.as_ptr(), out))?;
        for operator in OPERATORS {
            let name = CString::new(operator.name).expect("a name has no zero");
            let op = Box::into_raw(Box::new(CustomOp { table: TABLE, name, operator, api }));
            api.check((api.CustomOpDomain_Add)(domain, op.cast()))?;
        }
        domains.push(Domain(api, domain));
        Ok(domain)
    }
}

impl CustomOp {
    /// # Safety
    ///
    /// `op` must be one that [`domain_of`] has made.
    unsafe fn at(op: *const OrtCustomOp) -> &'static Self {
        // SAFETY: the caller vouches for it.
        unsafe { &*op.cast() }
    }
}

unsafe extern "system" fn name(op: *const OrtCustomOp) -> *const std::ffi::c_char {
    // SAFETY: the runtime passes one of ours.
    unsafe { CustomOp::at(op) }.name.as_ptr()
}

/// A callback that gives the same for every operator.
macro_rules! always {
    ($($index:ty)? => $value:expr, $type:ty) => {{
        extern "system" fn answer(_: *const OrtCustomOp $(, _: $index)?) -> $type {
            $value
        }
        Some(answer)
    }};
}

const TABLE: OrtCustomOp = OrtCustomOp {
    version: API_VERSION,
    GetName: Some(name),
    GetExecutionProviderType: always!(=> c"CPUExecutionProvider".as_ptr(), *const std::ffi::c_char),
    GetStartVersion: always!(=> 1, i32),
    GetEndVersion: always!(=> crate::text::VERSION, i32),
    GetInputTypeCount: always!(=> 1, usize),
    GetInputType: always!(usize => ANY_TYPE, ONNXTensorElementDataType),
    GetInputCharacteristic: always!(usize => INPUT_OUTPUT_VARIADIC, OrtCustomOpInputOutputCharacteristic),
    GetInputMemoryType: always!(usize => OrtMemType::OrtMemTypeDefault, OrtMemType),
    GetVariadicInputMinArity: always!(=> 1, i32),
    GetVariadicInputHomogeneity: always!(=> 0, i32),
    GetOutputTypeCount: always!(=> 1, usize),
    GetOutputType: always!(usize => ANY_TYPE, ONNXTensorElementDataType),
    GetOutputCharacteristic: always!(usize => INPUT_OUTPUT_VARIADIC, OrtCustomOpInputOutputCharacteristic),
    GetVariadicOutputMinArity: always!(=> 1, i32),
    GetVariadicOutputHomogeneity: always!(=> 0, i32),
    InferOutputShapeFn: Some(inference::infer),
    CreateKernel: None,
    CreateKernelV2: Some(kernel::create),
    KernelCompute: None,
    KernelComputeV2: Some(kernel::compute),
    KernelDestroy: Some(kernel::destroy),
};

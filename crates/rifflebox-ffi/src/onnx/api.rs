//! ONNX Runtime's table of functions, with its statuses as results.

use std::ffi::CStr;
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::ops::Deref;

use ort_sys::ONNXTensorElementDataType::{self, *};
use ort_sys::{OrtApi, OrtErrorCode, OrtStatusPtr, OrtTensorTypeAndShapeInfo};
use rifflebox::{DType, ErrorKind};

use super::ATTRIBUTE;
use crate::call::PerAxis;
use crate::error::{Error, Result, guarded};

const DTYPES: [(ONNXTensorElementDataType, DType); 13] = [
    (ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, DType::F32),
    (ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, DType::I64),
    (ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL, DType::Bool),
    (ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, DType::U8),
    (ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16, DType::U16),
    (ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32, DType::U32),
    (ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64, DType::U64),
    (ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, DType::I8),
    (ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16, DType::I16),
    (ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32, DType::I32),
    (ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, DType::F16),
    (ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16, DType::BF16),
    (ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, DType::F64),
];

#[derive(Clone, Copy)]
pub(super) struct Api(pub(super) &'static OrtApi);

impl Deref for Api {
    type Target = OrtApi;

    fn deref(&self) -> &OrtApi {
        self.0
    }
}

impl Api {
    /// Runs what the runtime has called.
    pub(super) fn status_of(self, body: impl FnOnce() -> Result<()>) -> OrtStatusPtr {
        let Err(error) = guarded(body) else { return OrtStatusPtr::default() };
        let code = match error.kind {
            None | Some(ErrorKind::Memory) => OrtErrorCode::ORT_FAIL,
            Some(_) => OrtErrorCode::ORT_INVALID_ARGUMENT,
        };
        // SAFETY: the call copies the message.
        unsafe { (self.CreateStatus)(code, error.c_message().as_ptr()) }
    }

    /// # Safety
    ///
    /// `status` must be what one of these functions has just returned.
    pub(super) unsafe fn check(self, status: OrtStatusPtr) -> Result<()> {
        if status.0.is_null() {
            return Ok(());
        }
        // SAFETY: the status is ours to read and release.
        unsafe {
            let message = CStr::from_ptr((self.GetErrorMessage)(status.0));
            let error = Error::internal(message.to_string_lossy());
            (self.ReleaseStatus)(status.0);
            Err(error)
        }
    }

    /// # Safety
    ///
    /// `call` must be one of these functions, which writes its answer unless it fails.
    pub(super) unsafe fn fetch<T>(self, call: impl FnOnce(*mut T) -> OrtStatusPtr) -> Result<T> {
        let mut answer = MaybeUninit::uninit();
        // SAFETY: the caller vouches for the call.
        unsafe { self.check(call(answer.as_mut_ptr())).map(|()| answer.assume_init()) }
    }

    /// The text of a node's attribute.
    ///
    /// # Safety
    ///
    /// `read` must be one of these functions. It takes a buffer and its size, and sets that size to
    /// the text's, with or without a closing zero.
    pub(super) unsafe fn text(
        self,
        read: impl Fn(*mut u8, &mut usize) -> OrtStatusPtr,
    ) -> Result<String> {
        let mut size = 0;
        // SAFETY: the caller vouches for the call. Some versions fail when asked for the size.
        let mut text = unsafe {
            _ = self.check(read(std::ptr::null_mut(), &mut size));
            size += 1;
            let mut text = vec![0; size];
            self.check(read(text.as_mut_ptr(), &mut size)).map_err(|_| no_attribute())?;
            text
        };
        text.retain(|&byte| byte != 0);
        Ok(String::from_utf8_lossy(&text).into())
    }

    /// The type of the value `name`, and its lengths, which are negative for symbols.
    ///
    /// # Safety
    ///
    /// `info` must be alive.
    pub(super) unsafe fn describe(
        self,
        name: impl Display,
        info: *const OrtTensorTypeAndShapeInfo,
    ) -> Result<(DType, PerAxis<i64>)> {
        // SAFETY: the calls write what they are given room for. The type is read as an integer,
        // since a later runtime may have more of them than the enum.
        unsafe {
            let code = self.fetch(|out: *mut i32| (self.GetTensorElementType)(info, out.cast()))?;
            let Some(&(_, dtype)) = DTYPES.iter().find(|known| known.0 as i32 == code) else {
                return Err(Error::wrong_type(format!(
                    "{name} has ONNX's element type {code}, which is not supported"
                )));
            };
            let rank = self.fetch(|out| (self.GetDimensionsCount)(info, out))?;
            let mut lengths = PerAxis::from_elem(0, rank);
            self.check((self.GetDimensions)(info, lengths.as_mut_ptr(), rank))?;
            Ok((dtype, lengths))
        }
    }
}

pub(super) fn element_type(dtype: DType) -> ONNXTensorElementDataType {
    DTYPES.iter().find(|known| known.1 == dtype).expect("only an opaque input gives another").0
}

pub(super) fn no_attribute() -> Error {
    Error::value(format!("the node must have the string attribute {ATTRIBUTE:?}"))
}

//! DLPack's element types and devices, for C and for the Python binding.

use std::fmt::Display;

use dlpark::ffi::{DLDataType, DLDataTypeCode as Code, DLDevice, DLDeviceType};
use rifflebox::DType;

/// The number of a device's GPU, if it has one. Pinned memory is the CPU's, and managed memory its
/// GPU's. The outer `None` is for a device that operators cannot use.
#[inline]
pub fn gpu_of(device: DLDevice) -> Option<Option<usize>> {
    match device.device_type {
        DLDeviceType::CPU | DLDeviceType::CUDAHOST => Some(None),
        DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => {
            device.device_id.try_into().ok().map(Some)
        }
        _ => None,
    }
}

/// One of DLPack's types of whole bytes.
#[derive(Clone, Copy)]
pub struct Kind {
    /// As the libraries call it.
    pub name: &'static str,
    code: Code,
    dtype: DType,
}

const KINDS: [Kind; 24] = {
    use DType::*;
    const fn kind(name: &'static str, code: Code, dtype: DType) -> Kind {
        Kind { name, code, dtype }
    }
    [
        kind("bool", Code::BOOL, Bool),
        kind("uint8", Code::UINT, U8),
        kind("uint16", Code::UINT, U16),
        kind("uint32", Code::UINT, U32),
        kind("uint64", Code::UINT, U64),
        kind("int8", Code::INT, I8),
        kind("int16", Code::INT, I16),
        kind("int32", Code::INT, I32),
        kind("int64", Code::INT, I64),
        kind("float16", Code::FLOAT, F16),
        kind("bfloat16", Code::BFLOAT, BF16),
        kind("float32", Code::FLOAT, F32),
        kind("float64", Code::FLOAT, F64),
        kind("complex32", Code::COMPLEX, Opaque(4)),
        kind("complex64", Code::COMPLEX, Opaque(8)),
        kind("complex128", Code::COMPLEX, Opaque(16)),
        kind("float8_e3m4", Code::FLOAT8_E3M4, Opaque(1)),
        kind("float8_e4m3", Code::FLOAT8_E4M3, Opaque(1)),
        kind("float8_e4m3b11fnuz", Code::FLOAT8_E4M3B11FNUZ, Opaque(1)),
        kind("float8_e4m3fn", Code::FLOAT8_E4M3FN, Opaque(1)),
        kind("float8_e4m3fnuz", Code::FLOAT8_E4M3FNUZ, Opaque(1)),
        kind("float8_e5m2", Code::FLOAT8_E5M2, Opaque(1)),
        kind("float8_e5m2fnuz", Code::FLOAT8_E5M2FNUZ, Opaque(1)),
        kind("float8_e8m0fnu", Code::FLOAT8_E8M0FNU, Opaque(1)),
    ]
};

impl Kind {
    /// That of the argument `name`, or else why it is refused.
    pub fn exchanged_as(name: impl Display, dtype: DLDataType) -> Result<Self, String> {
        let DLDataType { code, bits, lanes } = dtype;
        let is_it = |kind: &Self| kind.code == code && kind.bits() == bits && lanes == 1;
        KINDS.into_iter().find(is_it).ok_or_else(|| {
            format!(
                "{name} has DLPack's type code {} with {bits} bits and {lanes} lanes, which is not \
                 supported",
                code.0
            )
        })
    }

    /// The one with this [name](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        KINDS.into_iter().find(|kind| kind.name == name)
    }

    /// `None` for an opaque type, whose size does not say what it is.
    pub fn of(dtype: DType) -> Option<Self> {
        let is_opaque = matches!(dtype, DType::Opaque(_));
        KINDS.into_iter().find(|kind| kind.dtype == dtype && !is_opaque)
    }

    /// As the core has it.
    pub fn dtype(self) -> DType {
        self.dtype
    }

    /// As DLPack has it.
    pub fn dlpack(self) -> DLDataType {
        DLDataType::scalar(self.code, self.bits())
    }

    fn bits(self) -> u8 {
        (self.dtype.size() * 8) as u8
    }
}

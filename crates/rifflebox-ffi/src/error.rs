//! Errors on their way to a host.

use std::any::Any;
use std::ffi::CString;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use rifflebox::ErrorKind;

use crate::floats::StandardFloats;

pub(crate) type Result<T> = std::result::Result<T, Error>;

pub(crate) struct Error {
    /// `None` for a fault that is not the caller's.
    pub(crate) kind: Option<ErrorKind>,
    message: String,
}

impl Error {
    pub(crate) fn wrong_type(message: impl Display) -> Self {
        Self { kind: Some(ErrorKind::Type), message: message.to_string() }
    }

    pub(crate) fn value(message: impl Display) -> Self {
        Self { kind: Some(ErrorKind::Value), message: message.to_string() }
    }

    pub(crate) fn internal(message: impl Display) -> Self {
        Self { kind: None, message: message.to_string() }
    }

    /// Puts the name of an operator or an argument first, unless the core has done so.
    pub(crate) fn about(self, name: impl Display) -> Self {
        let prefix = format!("{name}: ");
        let rest = self.message.strip_prefix(&prefix).unwrap_or(&self.message);
        Self { kind: self.kind, message: format!("{prefix}{rest}") }
    }

    pub(crate) fn c_message(&self) -> CString {
        CString::new(self.message.replace('\0', "\\0")).unwrap_or_default()
    }
}

impl From<rifflebox::Error> for Error {
    fn from(error: rifflebox::Error) -> Self {
        Self { kind: Some(error.kind()), message: error.to_string() }
    }
}

/// Runs what a host has called. No panic may reach it.
pub(crate) fn guarded<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let _floats = StandardFloats::enter();
    panic::catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|payload| Err(Error::internal(panic_message(&*payload))))
}

/// What users are told of a panic.
pub fn panic_message(payload: &(dyn Any + Send)) -> String {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let cause = formatted.or_else(|| payload.downcast_ref::<&str>().copied());
    format!("this is a bug in rifflebox: {}", cause.unwrap_or("a panic"))
}

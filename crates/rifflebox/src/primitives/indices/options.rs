//! The options of the operators that take indices along one axis.

/// The options of [`take`](crate::take) and [`take_backward`](crate::take_backward). The default is axis 0.
#[derive(Clone, Debug)]
#[must_use]
pub struct TakeOptions {
    pub(crate) axis: isize,
    pub(crate) check: bool,
}

impl TakeOptions {
    /// Indexes along `axis`. A negative one counts from the end.
    pub fn new(axis: isize) -> Self {
        Self { axis, check: true }
    }

    /// With `false`, an index that is out of range reads zeros or adds nothing instead of being
    /// an error, and a GPU call does not wait for its stream.
    pub fn check(mut self, check: bool) -> Self {
        self.check = check;
        self
    }
}

impl Default for TakeOptions {
    fn default() -> Self {
        Self::new(0)
    }
}
